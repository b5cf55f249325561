"""What preference models are given. Moments are days from tonight, so the past is negative.

Places are points in space, in km, so that a distance needs no trigonometry. An array of them has
x, y and z along its first axis. An unknown place is NaN.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel, map_in_threads
from crowdmatch.models.sums import spans

Singles = NDArray[np.float32]
Columns = Mapping[str, Singles]

LONG_AGO = -1e6
"""The moment of a row without a time."""
CATEGORY = "category"
COLUMN = "column "
"""Starts the name of an attribute that is one of the platform's own columns."""
# With a smaller share of tasks passed over, the platform does not really log browsing.
MIN_PASSED_SHARE = 0.1
# About this many rows are sorted together, which keeps them in the processor's cache.
ROWS_SORTED = 50_000

EARTH_RADIUS_KM = 6371.0088


@dataclass(frozen=True)
class Attribute:
    """A task column that users may have a taste for. Except in `category`, 0 is "not known"."""

    code: Codes
    share: Singles
    """Per code, the share of all tasks that have it."""

    @classmethod
    def of(cls, code: Codes, n_codes: int = 0) -> Self:
        count = np.bincount(code, minlength=n_codes) + 0.5
        return cls(code, (count / count.sum()).astype(np.float32))


@dataclass(frozen=True)
class TaskFeatures:
    """Of every task, past or open. What is not known is NaN."""

    attributes: Mapping[str, Attribute]
    pay: Singles
    """On a log scale, where the median task is 0."""
    place: Singles
    opens: Singles
    closes: Singles
    needed: Singles

    @property
    def category(self) -> Attribute:
        """Its last code stands for any category that has no task here."""
        return self.attributes[CATEGORY]

    @cached_property
    def has_places(self) -> bool:
        return not np.isnan(self.place[0]).all()


@dataclass(frozen=True)
class Interactions:
    """The sparse matrix of users by tasks: by user, and its takes by task. Both oldest first."""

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
        cls,
        parts: Iterable[tuple[Codes, Codes, Singles, Singles]],
        rows_per_user: Counts,
        takers_per_task: Counts,
        threads: int,
    ) -> Self:
        """From columns of user, task, seen and taken, where a task's takers come oldest first."""
        starts, taker_starts = _starts(rows_per_user), _starts(takers_per_task)
        task, seen, taken = np.empty(starts[-1], np.int32), *np.empty((2, starts[-1]), np.float32)
        taker, moment = np.empty(taker_starts[-1], np.int32), np.empty(taker_starts[-1], np.float32)
        into = starts.copy(), task, seen, taken, taker_starts.copy(), taker, moment
        for part in parts:
            _scatter(*part, into)
        whole = cls(starts, task, seen, taken, taker_starts, taker, moment)
        cuts = np.searchsorted(starts, np.arange(0, starts[-1], ROWS_SORTED)).tolist()
        map_in_threads(whole._sort, pairwise([*cuts, whole.n_users]), threads)
        return whole

    def _sort(self, users: tuple[int, int]) -> None:
        """Rows arrive by category, so ties are shuffled to keep any run of them varied."""
        starts = self.starts[users[0] : users[1] + 1]
        rows = slice(starts[0], starts[-1])
        order = stable_order(time_key(self.seen[rows]), shuffled=True)
        order = order.take(stable_order(owners_of(starts).take(order)))
        for column in (self.task, self.seen, self.taken):
            column[rows] = column[rows].take(order)

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @property
    def n_tasks(self) -> int:
        return len(self.taker_starts) - 1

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
        first = np.full(self.n_tasks, np.inf, np.float32)
        taken = np.diff(self.taker_starts) > 0
        first[taken] = self.taker_moment[self.taker_starts[:-1][taken]]
        return first

    def only(self, kept: Mask) -> Self:
        rows = np.flatnonzero(kept)
        rows = rows[stable_order(time_key(self.taken[rows]))]
        user, task, taken = owners_of(self.starts)[rows], self.task[rows], self.taken[rows]
        per_user = np.bincount(user, minlength=self.n_users)
        per_task = np.bincount(task[np.isfinite(taken)], minlength=self.n_tasks)
        return self.of([(user, task, self.seen[rows], taken)], per_user, per_task, threads=1)


@dataclass(frozen=True)
class Visits:
    """Users at given moments. Nothing from the moment on may be used to score a visit."""

    user: Codes
    moment: Singles
    home: Singles
    """The user's stated place, or else their last reported position."""
    last_position: Singles

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Codes) -> "Visits":
        places = (place.take(rows, axis=1) for place in (self.home, self.last_position))
        return Visits(self.user[rows], self.moment[rows], *places)


def starts_of(owner: Codes, n_owners: int) -> Counts:
    """Where each owner's rows begin, for rows in order of owner."""
    return np.searchsorted(owner, np.arange(n_owners + 1, dtype=owner.dtype))


def owners_of(starts: Counts) -> Codes:
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def ranges(low: Counts, high: Counts) -> tuple[Codes, Counts]:
    """Every number of the ranges `low[i]:high[i]`, and before it the `i` that it came from."""
    starts, numbers = spans(low, high - low)
    return owners_of(starts), numbers


def time_key(moment: Singles) -> Codes:
    """Integers in the order of past moments: the bits of a positive float sort as it does."""
    return -np.abs(moment).view(np.int32)


def stable_order(keys: Codes, shuffled: bool = False) -> Codes:
    """An argsort. Sorting keys with their row numbers attached is several times faster.

    Ties keep their order, or are `shuffled` by a multiplication that can be undone.
    """
    factor = 2654435761 if shuffled else 1
    packed = keys.astype(np.int64) << 32
    packed |= np.arange(len(keys), dtype=np.uint32) * np.uint32(factor)
    packed.sort()
    return (packed.astype(np.uint32) * np.uint32(pow(factor, -1, 2**32))).view(np.int32)


def _starts(counts: Counts) -> Counts:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@kernel
def _scatter(
    user: Codes,
    task: Codes,
    seen: Singles,
    taken: Singles,
    into: tuple[Counts, Codes, Singles, Singles, Counts, Codes, Singles],
) -> None:
    """A counting sort. `into` is like the fields of `Interactions`, and its starts move up."""
    next_row, its_task, its_seen, its_taken, next_take, taker, taker_moment = into
    for i in range(len(user)):
        row = next_row[user[i]]
        its_task[row], its_seen[row], its_taken[row] = task[i], seen[i], taken[i]
        next_row[user[i]] += 1
        if taken[i] < np.inf:
            take = next_take[task[i]]
            taker[take], taker_moment[take] = user[i], taken[i]
            next_take[task[i]] += 1


def to_places(lat: Floats, lon: Floats) -> Singles:
    lat, lon = np.radians(lat), np.radians(lon)
    unit = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat) + 0 * lon]
    return np.asarray(EARTH_RADIUS_KM * np.stack(unit), np.float32)


def chord_km(here: Singles, there: Singles) -> Singles:
    """In a straight line, which is within 0.1% of the way over the ground up to 1,000 km."""
    squares: Singles = np.square(here[0] - there[0])
    for axis in (1, 2):
        squares += np.square(here[axis] - there[axis])
    return np.sqrt(squares)


def ground_km(here: Singles, there: Singles) -> Singles:
    diameter = 2 * EARTH_RADIUS_KM
    km: Singles = diameter * np.arcsin(np.minimum(chord_km(here, there) / diameter, 1))
    return km
