"""What preference models are given. Moments are days from tonight, so the past is negative."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts, Mask

Singles = NDArray[np.float32]
Columns = Mapping[str, Singles]

LONG_AGO = -1e6
"""The moment of a row without a time."""
CATEGORY = "category"
COLUMN = "column "
"""Starts the name of a trait that is one of the platform's own columns."""
# With a smaller share of tasks passed over, the platform does not really log browsing.
MIN_PASSED_SHARE = 0.1


@dataclass(frozen=True)
class Trait:
    """A task column that users may have a taste for. Code 0 of an attribute is "not known"."""

    code: Codes
    share: Singles
    """Per code, the share of all tasks that have it."""

    @classmethod
    def of(cls, code: Codes, n_codes: int = 0) -> Self:
        count = np.bincount(code, minlength=n_codes) + 0.5
        return cls(code, (count / count.sum()).astype(np.float32))


@dataclass(frozen=True)
class Catalogue:
    """Every task, past or open. What is not known is NaN."""

    traits: Mapping[str, Trait]
    pay: Singles
    """On a log scale, where the median task is 0."""
    place: Singles
    opens: Singles
    closes: Singles
    needed: Singles

    @property
    def category(self) -> Trait:
        return self.traits[CATEGORY]

    @property
    def category_starts(self) -> Counts:
        """Task codes follow categories: category c has `starts[c]:starts[c + 1]`."""
        return starts_of(self.category.code, len(self.category.share))

    @cached_property
    def has_places(self) -> bool:
        return not np.isnan(self.place[0]).all()


@dataclass(frozen=True)
class History:
    """The tasks that each user has seen and the users who took each task, both oldest first."""

    starts: Counts
    """User i's rows are `starts[i]:starts[i + 1]`."""
    task: Codes
    seen: Singles
    taken: Singles
    """Infinite where the task was passed over."""
    taker_starts: Counts
    """Task j's takers are `taker_starts[j]:taker_starts[j + 1]`."""
    taker: Codes
    taker_moment: Singles

    @classmethod
    def of(
        cls, user: Codes, task: Codes, seen: Singles, taken: Singles, n_users: int, n_tasks: int
    ) -> Self:
        """From rows in order of user and `seen`."""
        takes = np.flatnonzero(np.isfinite(taken)).astype(np.int32)
        # The bits of a positive float sort as its value does.
        age = np.abs(taken[takes]).view(np.int32)
        takes = takes[stable_order(-age)]
        takes = takes[stable_order(task[takes])]
        return cls(
            starts_of(user, n_users),
            task,
            seen,
            taken,
            starts_of(task[takes], n_tasks),
            user[takes],
            taken[takes],
        )

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @property
    def take_rate(self) -> float:
        return (len(self.taker) + 1) / (len(self.task) + 2)

    @property
    def passes(self) -> int:
        return len(self.task) - len(self.taker)

    @property
    def logs_browsing(self) -> bool:
        return self.passes > MIN_PASSED_SHARE * len(self.task)

    def first_takes(self) -> Singles:
        """Per task, when it was first taken, or infinity."""
        first = np.full(len(self.taker_starts) - 1, np.inf, np.float32)
        taken = np.diff(self.taker_starts) > 0
        first[taken] = self.taker_moment[self.taker_starts[:-1][taken]]
        return first

    def only(self, rows: Mask) -> Self:
        user, task = owners_of(self.starts)[rows], self.task[rows]
        sizes = self.n_users, len(self.taker_starts) - 1
        return self.of(user, task, self.seen[rows], self.taken[rows], *sizes)


@dataclass(frozen=True)
class Visits:
    """Users at given moments. Nothing from the moment on may be used to judge a visit."""

    user: Codes
    moment: Singles
    home: Singles
    """The user's stated place, or else their last reported position."""
    last_position: Singles

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Codes) -> "Visits":
        return Visits(
            self.user[rows], self.moment[rows], self.home[:, rows], self.last_position[:, rows]
        )


@dataclass(frozen=True)
class Slates:
    """The tasks to judge at each visit, in order of visit."""

    visits: Visits
    visit: Codes
    task: Codes

    @cached_property
    def starts(self) -> Counts:
        return starts_of(self.visit, len(self.visits))

    @classmethod
    def crossing(cls, visits: Visits, tasks: Codes) -> Self:
        visit = np.repeat(np.arange(len(visits), dtype=np.int32), len(tasks))
        return cls(visits, visit, np.tile(tasks, len(visits)))


def starts_of(owner: Codes, n_owners: int) -> Counts:
    """Where each owner's rows begin, for rows in order of owner."""
    return np.searchsorted(owner, np.arange(n_owners + 1, dtype=owner.dtype))


def owners_of(starts: Counts) -> Codes:
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def ranges(low: Counts, high: Counts) -> tuple[Codes, Counts]:
    """Every number of the ranges `low[i]:high[i]`, and before it the `i` that it came from."""
    starts = np.concatenate([[0], np.cumsum(high - low)])
    owner = owners_of(starts)
    return owner, np.arange(starts[-1]) + (low - starts[:-1])[owner]


def stable_order(keys: Codes) -> Codes:
    """A stable argsort. Sorting keys with their row numbers attached is several times faster."""
    packed = keys.astype(np.int64) << 32
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    return packed.astype(np.int32)
