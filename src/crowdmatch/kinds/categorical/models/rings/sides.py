"""How well a group of users, and the others, each agree where the two sides differ."""

from typing import NamedTuple

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates, TaskLabels
from crowdmatch.models.arrays import Counts, Floats, Mask
from crowdmatch.models.problem import Problem
from crowdmatch.models.sums import spans


class Kappa(NamedTuple):
    value: float
    tasks: int
    score: float
    """In standard errors above chance."""


class Sides:
    """The votes of the members and of the others, on some tasks."""

    def __init__(
        self,
        problem: Problem,
        candidates: Candidates,
        tasks: Counts,
        is_member: Mask,
        is_other: Mask,
    ) -> None:
        answers = problem.starts[tasks + 1] - problem.starts[tasks]
        _, rows = spans(problem.starts[tasks], answers)
        starts, items = spans(candidates.starts[tasks], candidates.sizes[tasks])
        self._tasks, self._label = TaskLabels(starts), candidates.label[items]
        self._is_open = np.repeat(candidates.is_open[tasks], self._tasks.sizes)
        self._is_expert = items == np.repeat(candidates.expert[tasks], self._tasks.sizes)
        shift = np.repeat(starts[:-1] - candidates.starts[tasks], answers)
        self.user, self.chosen = problem.user[rows], candidates.chosen[rows] + shift
        self.members, self.others = (
            np.bincount(self.chosen[side[self.user]], minlength=len(items)).astype(np.float64)
            for side in (is_member, is_other)
        )

    def against(self, reference: Floats) -> Mask:
        """Per candidate: the `reference` votes favour another."""
        favoured = self._tasks.plurality(reference)
        return np.asarray(self._tasks.in_task(favoured.astype(np.float64)) > favoured)

    def kappa(self, votes: Floats, reference: Floats | None) -> Kappa:
        """How far beyond chance a side's users repeat an answer that goes against `reference`."""
        counted = True if reference is None else self.against(reference)
        # Chance allows for a side that always reads one label as another.
        stratum = self._label if reference is None else self._mistakes(reference)
        size, votes = self._tasks.in_task(votes) * counted, votes * counted
        given, chances = (np.bincount(stratum, x)[stratum] - x for x in (votes, size))
        chances = np.where(self._is_open, self._tasks.highest(size).sum(), chances)
        pairs = votes * (size - 1)
        by_chance = pairs * given / (chances + 1)
        excess = self._tasks.totals(votes * (votes - 1) - by_chance)
        return Kappa(
            value=float(excess.sum() / max((pairs - by_chance).sum(), 1.0)),
            tasks=int(np.count_nonzero(self._tasks.totals(pairs))),
            score=float(excess.sum() / max(np.sqrt((excess**2).sum()), 1.0)),
        )

    def kappa_across(self) -> float:
        """How far beyond chance a member and another user agree."""
        others = np.bincount(self._label, self.others)[self._label] / max(
            float(self.others.sum()), 1
        )
        pairs = float(self._tasks.totals(self.members) @ self._tasks.totals(self.others))
        by_chance = pairs * float(self.members @ others) / max(float(self.members.sum()), 1)
        return float((self.members @ self.others - by_chance) / max(pairs - by_chance, 1.0))

    def disputes(self) -> tuple[int, int]:
        """Of the checked tasks on which the sides differ: those that the members won, and all."""
        disputed = self._tasks.plurality(self.members) & self.against(self.others)
        checked = disputed & (self._tasks.in_task(self._is_expert.astype(np.float64)) > 0)
        return int((checked & self._is_expert).sum()), int(checked.sum())

    def lean(self) -> float:
        """The share of disputes in which the members prefer the same label to the same other."""
        disputed = self._tasks.plurality(self.members) & self.against(self.others)
        counts = np.bincount(self._mistakes(self.others)[disputed], minlength=1)
        return float(counts.max() / max(counts.sum(), 1))

    def _mistakes(self, reference: Floats) -> Counts:
        """Per candidate, a number for its label together with the reference's."""
        favoured = self._tasks.in_task(np.where(self._tasks.plurality(reference), self._label, 0.0))
        pair = favoured * (self._label.max() + 1.0) + self._label
        return np.unique(np.where(self._is_open, -1.0 - self._label, pair), return_inverse=True)[1]
