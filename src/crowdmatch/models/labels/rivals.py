"""Among how many wrong labels users seem to choose."""

import numpy as np

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.labels.candidates import Candidates


class Collisions:
    """Counts pairs of wrong answers on the chosen tasks, for each label that could be true."""

    def __init__(self, candidates: Candidates, tasks: Mask) -> None:
        votes = candidates.votes
        wrong = candidates.spread(candidates.totals(votes)) - votes
        alike = votes * (votes - 1) / 2
        counts = candidates.spread(tasks.astype(np.float64))
        self._pairs = counts * wrong * (wrong - 1) / 2
        self._alike = counts * (candidates.spread(candidates.totals(alike)) - alike)

    def rivals(self, belief: Floats) -> float:
        """One over the chance that two wrong answers to a task are the same.

        `belief` is per slot, or per slot and level.
        """
        chance = np.einsum("sl->s", belief.reshape(len(self._pairs), -1))
        return float(((chance * self._pairs).sum() + 1) / ((chance * self._alike).sum() + 1))
