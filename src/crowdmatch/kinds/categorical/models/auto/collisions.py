"""Among how many wrong labels users seem to choose."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.models.arrays import Floats, Mask


class Collisions:
    """Counts pairs of wrong answers on the chosen tasks, for each label that could be true."""

    def __init__(self, candidates: Candidates, tasks: Mask) -> None:
        self.tasks, votes = tasks, candidates.votes
        wrong = candidates.in_task(votes) - votes
        alike = votes * (votes - 1) / 2
        counts = candidates.spread(tasks.astype(np.float64))
        self._pairs = counts * wrong * (wrong - 1) / 2
        self._alike = counts * (candidates.in_task(alike) - alike)
        named = candidates.count(votes > 0)[tasks].astype(np.int64)
        self._at_least = np.cumsum(np.bincount(named)[:0:-1])[::-1]

    def log_namings(self, rivals: float) -> float:
        """The ways to name the labels given. With it, a likelihood is that of who agrees with whom,
        which does not rise merely because fewer labels are thought possible."""
        choices = np.maximum(rivals + 1 - np.arange(len(self._at_least)), 1)
        return float((self._at_least * np.log(choices)).sum())

    def rivals(self, belief: Floats) -> float:
        """One over the chance that two wrong answers to a task are the same.

        `belief` is per candidate, or per candidate and level.
        """
        chance = np.einsum("sl->s", belief.reshape(len(self._pairs), -1))
        return float(((chance * self._pairs).sum() + 1) / ((chance * self._alike).sum() + 1))
