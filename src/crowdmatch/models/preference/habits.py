"""What each user had lately seen and taken, at the moment of a visit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.preference.dataset import History, Singles, Visits, ranges, starts_of
from crowdmatch.models.preference.kernels import count_before

TASKS_REMEMBERED = 150
HALF_LIFE_DAYS = 30


@dataclass(frozen=True)
class Trail:
    """Past tasks, in order of visit and then of time."""

    visits: Visits
    visit: Codes
    task: Codes
    moment: Singles
    weight: Singles
    """Falls with the time from the row to the user's latest one."""

    @cached_property
    def starts(self) -> Counts:
        return starts_of(self.visit, len(self.visits))

    @cached_property
    def total_weight(self) -> Singles:
        return self.total(self.weight)

    @cached_property
    def days_ago(self) -> Singles:
        return self.visits.moment[self.visit] - self.moment

    def total(self, values: np.ndarray) -> Singles:
        return np.bincount(self.visit, values, len(self.visits)).astype(np.float32)

    def usual(self, values: Singles) -> Singles:
        """Per visit, the weighted mean of the values that are known, or NaN."""
        known = np.isfinite(values)
        weight = self.weight * known
        with np.errstate(invalid="ignore"):
            return self.total(weight * np.where(known, values, 0)) / self.total(weight)


@dataclass(frozen=True)
class Habits:
    looks: Trail
    takes: Trail
    last_seen: Singles
    """Per visit, when the user last came across a task, or NaN."""
    tasks_seen: Singles
    """Per visit, counting those that are no longer remembered."""

    @classmethod
    def at(cls, visits: Visits, history: History) -> Self:
        first = history.starts[visits.user]
        end = count_before(history.starts, history.seen, visits.user, visits.moment)
        visit, row = ranges(np.maximum(first, end - TASKS_REMEMBERED), end)
        task, seen, taken = history.task[row], history.seen[row], history.taken[row]
        last_seen = np.full(len(visits), np.nan, np.float32)
        last_seen[end > first] = history.seen[end[end > first] - 1]
        # A long tail, because old choices still say more than none.
        weight = 1 / (1 + (last_seen[visit] - seen) / HALF_LIFE_DAYS)
        took = np.flatnonzero(taken < visits.moment[visit])
        return cls(
            Trail(visits, visit, task, seen, weight),
            Trail(visits, visit[took], task[took], taken[took], weight[took]),
            last_seen,
            (end - first).astype(np.float32),
        )
