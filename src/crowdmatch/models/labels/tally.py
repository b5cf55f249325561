"""The M step that confusion models share: count what each user says when each label is true.

Only labels of the category's common menus get rows and columns in a user's confusion matrix. For
other tasks the user has one accuracy, so memory never grows with the square of the labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel, map_in_threads
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.problem import NO_LABEL, LabelProblem

NO_COLUMN = -1
COMMON_MENU_SHARE = 0.05
# Confusion matrices may take this many cells in all, or two for each answer if that is more.
FREE_CELLS = 2**21
LEAST_CHUNK = 2**17
MOST_CHUNKS = 16

Result = TypeVar("Result")


@dataclass(frozen=True)
class Tally:
    """Expected counts. A state is a true label at one of the model's levels of difficulty."""

    cells: Floats
    """By user, column of the label given, and column of the true label times levels plus level."""
    right: Floats
    """Per user."""
    wins: Floats
    """Tasks, by true label and level."""


class Counter:
    """Sweeps over a problem's tasks in chunks that do not depend on the number of threads."""

    def __init__(
        self,
        problem: LabelProblem,
        candidates: Candidates,
        counted: Floats,
        threads: int,
        levels: int = 1,
        confusion: bool = True,
    ) -> None:
        """`counted` says how much each answer counts as evidence about its user."""
        self._problem, self._candidates, self._counted = problem, candidates, counted
        self._threads, self._levels = threads, levels
        self.column, self.menu_sizes = _columns(problem, candidates, confusion)
        self.n_columns = int(self.menu_sizes.sum())
        self._chunks = _chunks(problem, problem.n_users * self.n_columns**2 * levels)

    def sweep(self, work: Callable[[int, int], Result]) -> list[Result]:
        """Call `work(first task, end)` for each chunk."""
        return map_in_threads(lambda chunk: work(*chunk), self._chunks, self._threads)

    def count(self, belief: Floats) -> Tally:
        """`belief` is the chance of each state, by slot times levels plus level."""
        first, *others = self.sweep(lambda low, high: self._count_chunk(low, high, belief))
        for other in others:
            first.cells[...] += other.cells
            first.right[...] += other.right
            first.wins[...] += other.wins
        return first

    def _count_chunk(self, low: int, high: int, belief: Floats) -> Tally:
        problem, candidates = self._problem, self._candidates
        tally = Tally(
            cells=np.zeros((problem.n_users, self.n_columns, self.n_columns * self._levels)),
            right=np.zeros(problem.n_users),
            wins=np.zeros((candidates.unnamed + 1, self._levels)),
        )
        _count(
            low, high, problem.starts, problem.user, self._counted, candidates.chosen,
            candidates.starts, candidates.label, self.column, belief,
            tally.cells, tally.right, tally.wins,
        )  # fmt: skip
        return tally


def exposure(candidates: Candidates) -> Floats:
    """Per label, the tasks that it would win if every candidate were as likely as another."""
    even = candidates.spread(1 / candidates.sizes)
    return np.bincount(candidates.label, even, candidates.unnamed + 1).astype(np.float64)


def _columns(problem: LabelProblem, candidates: Candidates, wanted: bool) -> tuple[Codes, Counts]:
    """Per task the column of its first slot, or `NO_COLUMN`, and the size of each common menu."""
    menu = candidates.menu - NO_LABEL  # Place 0 collects the tasks without a menu.
    uses = np.bincount(menu, minlength=1)
    common = uses >= max(2, COMMON_MENU_SHARE * problem.n_tasks)
    common[0] = False
    sizes = np.zeros_like(uses)
    sizes[menu] = candidates.sizes
    room = max(FREE_CELLS, 2 * len(problem.user))
    common &= wanted and problem.n_users * sizes[common].sum() ** 2 <= room
    first = np.full(len(uses), NO_COLUMN, np.int32)
    first[common] = np.cumsum(sizes[common]) - sizes[common]
    return first[menu], sizes[common]


def _chunks(problem: LabelProblem, cells: int) -> list[tuple[int, int]]:
    """Each chunk fills its own tally, so it should hold more answers than a tally has cells."""
    answers, count = len(problem.user), 1
    while count < MOST_CHUNKS and 2 * count * max(LEAST_CHUNK, cells) <= answers:
        count *= 2
    cuts = np.searchsorted(problem.starts, np.arange(count) * answers // count)
    return list(pairwise([*cuts.tolist(), problem.n_tasks]))


@kernel
def _count(
    low: int,
    high: int,
    starts: Counts,
    user: Codes,
    counted: Floats,
    chosen: Codes,
    slot_starts: Counts,
    label: Codes,
    column: Codes,
    belief: Floats,
    cells: Floats,
    right: Floats,
    wins: Floats,
) -> None:
    levels = wins.shape[1]
    for task in range(low, high):
        first, last = slot_starts[task], slot_starts[task + 1]
        states, offset = belief[first * levels : last * levels], column[task] * levels
        for slot in range(first, last):
            for level in range(levels):
                wins[label[slot], level] += belief[slot * levels + level]
        for answer in range(starts[task], starts[task + 1]):
            who, given, amount = user[answer], chosen[answer] - first, counted[answer]
            for level in range(levels):
                right[who] += amount * states[given * levels + level]
            if column[task] != NO_COLUMN:
                row = cells[who, column[task] + given, offset:]
                for state in range(len(states)):
                    row[state] += amount * states[state]
