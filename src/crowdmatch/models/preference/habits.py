"""What each user had lately seen and taken, at the moment of a visit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.preference.dataset import (
    Columns,
    Interactions,
    Singles,
    TaskFeatures,
    Visits,
    ranges,
    starts_of,
)
from crowdmatch.models.preference.kernels import count_before, tally, weighted_means

TASKS_REMEMBERED = 150
# A row this much older than the user's latest has half the weight.
HALF_WEIGHT_DAYS = 30
# How many tasks' worth of the platform's habits each user starts with.
PRIOR_TASKS = 3
LEAST_RATE = 1e-3


@dataclass(frozen=True)
class Recent:
    """Past tasks, in order of visit and then of time."""

    starts: Counts
    visit: Codes
    task: Codes
    moment: Singles
    weight: Singles
    codes: dict[str, Codes]
    """Those of the tasks' attributes."""

    @cached_property
    def total_weight(self) -> Singles:
        return self.total(self.weight)

    def total(self, values: np.ndarray) -> Singles:
        return np.bincount(self.visit, values, len(self.starts) - 1).astype(np.float32)

    def usual(self, values: Singles) -> Singles:
        """Per visit, the weighted mean of the values that are known, or NaN."""
        return weighted_means(self.starts, self.weight, values)


@dataclass(frozen=True)
class Habits:
    interactions: Interactions
    tasks: TaskFeatures
    visits: Visits
    looks: Recent
    takes: Recent
    last_seen: Singles
    """Per visit, when the user last came across a task, or NaN."""
    tasks_seen: Singles
    """Per visit, counting those that are no longer remembered."""

    @classmethod
    def at(cls, visits: Visits, interactions: Interactions, tasks: TaskFeatures) -> Self:
        first = interactions.starts[visits.user]
        end = count_before(interactions.starts, interactions.seen, visits.user, visits.moment)
        visit, row = ranges(np.maximum(first, end - TASKS_REMEMBERED), end)
        task, seen, taken = interactions.task[row], interactions.seen[row], interactions.taken[row]
        last_seen = np.full(len(visits), np.nan, np.float32)
        last_seen[end > first] = interactions.seen[end[end > first] - 1]
        # A long tail, because old choices still tell more than none.
        weight = 1 / (1 + (last_seen.take(visit) - seen) / HALF_WEIGHT_DAYS)
        codes = {name: attribute.code.take(task) for name, attribute in tasks.attributes.items()}
        looks = Recent(starts_of(visit, len(visits)), visit, task, seen, weight, codes)
        took = np.flatnonzero(taken < visits.moment.take(visit))
        columns = visit[took], task[took], taken[took], weight[took]
        codes = {name: code[took] for name, code in codes.items()}
        takes = Recent(np.searchsorted(took, looks.starts), *columns, codes)
        seen_ever = (end - first).astype(np.float32)
        return cls(interactions, tasks, visits, looks, takes, last_seen, seen_ever)

    @cached_property
    def take_rate(self) -> Singles:
        taken, seen = self.takes.total_weight, self.looks.total_weight
        rate = (taken + PRIOR_TASKS * self.interactions.take_rate) / (seen + PRIOR_TASKS)
        return rate.clip(LEAST_RATE, 1 - LEAST_RATE)

    @cached_property
    def base(self) -> Singles:
        """Where each user sets out from: home, or else the middle of the tasks that they took."""
        home, takes = self.visits.home, self.takes
        if not np.isnan(home[0]).any():
            return home
        middle = np.stack([takes.usual(axis.take(takes.task)) for axis in self.tasks.place])
        return np.where(np.isnan(home), middle, home)

    def taste(self, name: str, starts: Counts, code: Codes) -> Columns:
        """For each of a visit's codes of an attribute, `code[starts[i]:starts[i + 1]]`:

            lift      = log((t + k s) / (T + k) / s)
            readiness = logit((t + k r) / (t + p + k)) - logit(r)

        The user took t tasks with the code and passed over p, took T in all, and takes a share r
        of what they see. A share s of all tasks has the code, and k is `PRIOR_TASKS`.
        """
        shares, sizes = self.tasks.attributes[name].share, np.diff(starts)

        def alike(past: Recent) -> Singles:
            return tally(past.starts, past.codes[name], past.weight, starts, code, len(shares))

        taken, usual = alike(self.takes), shares.take(code)
        share = (taken + PRIOR_TASKS * usual) / (self.takes.total_weight + PRIOR_TASKS).repeat(
            sizes
        )
        columns = {f"lift:{name}": np.log(share / usual), f"taken:{name}": taken}
        if self.interactions.passes:
            passed, rate = np.maximum(alike(self.looks) - taken, 0), self.take_rate.repeat(sizes)
            odds = (taken + PRIOR_TASKS * rate) / (passed + PRIOR_TASKS * (1 - rate))
            columns[f"readiness:{name}"] = np.log(odds * (1 - rate) / rate)
            columns[f"passed:{name}"] = passed
        return columns

    def taste_for_all(self, name: str, code: Codes) -> Columns:
        """`taste` for the same codes at every visit."""
        count = len(self.visits)
        return self.taste(name, len(code) * np.arange(count + 1), np.tile(code, count))
