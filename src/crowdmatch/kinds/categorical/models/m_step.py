"""The M step that confusion models share: count what each user says when each label is true.

A user has a confusion matrix for each of the category's common menus, and one accuracy for all
other tasks. So memory never grows with the square of the labels.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.chunks import Chunks
from crowdmatch.kinds.categorical.models.prefetch import ANSWERS_AHEAD, prefetch
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_VALUE

NO_MATRIX = -1
COMMON_MENU_SHARE = 0.05
# Confusion matrices may take this many cells in all, or two for each answer if that is more.
FREE_CELLS = 2**21
# EM stops sooner on a very large category, where the last steps cost seconds and change little.
LARGE_ANSWERS, LOOSEST = (1e5, 5e6), 1e-2

Indices = NDArray[np.uint32]


class Layout(NamedTuple):
    """A problem as kernels read it. Unsigned indices spare them a test for negative ones."""

    starts: Indices
    label_starts: Indices
    label: Indices
    """Per candidate."""
    matrix: Codes
    """Per task, which of a user's matrices applies, or `NO_MATRIX`."""
    user: Indices
    chosen: Indices
    row: Indices
    """Per answer, its row in the stack of all matrices: by user, matrix and label given."""
    counted: NDArray[np.float32]
    """Per answer, how much it counts as evidence about its user."""


@dataclass(frozen=True)
class ExpectedCounts:
    """Expected counts. A state is a true label at one of the model's levels of difficulty."""

    cells: Floats
    """By row and state."""
    right: Floats
    """Per user."""
    wins: Floats
    """Tasks, by true label and level."""


class MStep:
    """A problem laid out for kernels, and the expected counts that they make of it."""

    def __init__(
        self,
        problem: LabelProblem,
        candidates: Candidates,
        counted: Floats | None,
        threads: int,
        levels: int = 1,
        confusion: bool = True,
    ) -> None:
        self._problem, self._levels = problem, levels
        matrix, self._menu_sizes = _common_menus(problem, candidates, confusion)
        self.n_menus, self.width = len(self._menu_sizes), int(self._menu_sizes.max(initial=0))
        cells = problem.n_users * self.n_menus * self.width**2 * levels
        self.chunks = Chunks(problem, cells, threads)
        self.layout = Layout(
            problem.starts.astype(np.uint32),
            candidates.starts.astype(np.uint32),
            candidates.label.view(np.uint32),
            matrix,
            problem.user.view(np.uint32),
            candidates.chosen.view(np.uint32),
            row=np.zeros(len(problem.user), np.uint32),
            counted=np.ones(len(problem.user), np.float32),
        )
        if counted is not None:
            self.layout.counted[:] = counted
        self.answered, self.even_wins = np.zeros(problem.n_users), np.zeros(problem.n_labels + 1)
        _prepare(self.layout, self.n_menus, self.width, self.answered, self.even_wins)

    def nothing(self) -> ExpectedCounts:
        rows = self._problem.n_users * self.n_menus * self.width
        return ExpectedCounts(
            cells=np.zeros((rows, self.width * self._levels)),
            right=np.zeros(self._problem.n_users),
            wins=np.zeros((len(self.even_wins), self._levels)),
        )

    def count(self, belief: Floats) -> ExpectedCounts:
        """`belief` is the chance of each state, by candidate times levels plus level."""

        def count_chunk(low: int, high: int) -> ExpectedCounts:
            counts = self.nothing()
            _count(self.layout, belief, counts.cells, counts.right, counts.wins, low, high)
            return counts

        total, *others = self.chunks.sweep(count_chunk)
        for other in others:
            total.cells[...] += other.cells
            total.right[...] += other.right
            total.wins[...] += other.wins
        return total

    def margins(self, counts: ExpectedCounts) -> Floats:
        """By user and menu: the tasks in each state, then for each label the times that it was
        given wrongly, then the times that it could have been."""
        sheets = self._problem.n_users * self.n_menus
        margins = np.zeros((sheets, self.width * (self._levels + 2)))
        _sum_margins(counts.cells, self.width, self._levels, margins)
        return margins

    def confusion(
        self, counts: ExpectedCounts, accuracy: Floats | float, strength: float
    ) -> Floats:
        """By row and true label, the chance of the row's label, whatever the level.

        Each true label starts with `strength` answers of the user's `accuracy`.
        """
        shape = (self._problem.n_users, self.n_menus, self.width, self.width)
        size, right = self._menu_sizes[:, None, None], np.reshape(accuracy, (-1, 1, 1, 1))
        on_menu = np.arange(self.width)[:, None] < size
        prior = np.where(np.eye(self.width), right, (1 - right) / (size - 1)) * on_menu
        cells = np.einsum("umgtl->umgt", counts.cells.reshape(*shape, self._levels))
        cells += strength * prior
        cells /= np.einsum("umgt->umt", cells)[:, :, None, :]
        return np.reshape(cells, (len(counts.cells), self.width))

    def log_odds(self, confusion: Floats, accuracy: Floats, rivals: Floats) -> Floats:
        """Per answer, the log odds that it adds to its own label. `rivals` is per task."""
        odds = np.empty(len(self._problem.user))
        self.chunks.sweep(partial(_odds, self.layout, confusion, accuracy, rivals, odds))
        return np.log(odds, out=odds)


def tolerance(problem: LabelProblem, usual: float) -> float:
    """EM stops when the tasks' chances move by less than this in all. `usual` is per task."""
    return float(np.interp(len(problem.user), LARGE_ANSWERS, (usual, LOOSEST))) * problem.n_tasks


def _common_menus(
    problem: LabelProblem, candidates: Candidates, wanted: bool
) -> tuple[Codes, Counts]:
    """Per task the number of its menu among the common ones, and the size of each of those."""
    menu = candidates.menu - NO_VALUE  # Place 0 collects the tasks without a menu.
    uses = np.bincount(menu, minlength=1)
    common = uses >= max(2, COMMON_MENU_SHARE * problem.n_tasks)
    common[0] = False
    sizes = np.zeros_like(uses)
    sizes[menu] = candidates.sizes
    cells = problem.n_users * common.sum() * sizes[common].max(initial=0) ** 2
    common &= wanted and cells <= max(FREE_CELLS, 2 * len(problem.user))
    return np.where(common, np.cumsum(common) - 1, NO_MATRIX).astype(np.int32)[menu], sizes[common]


@kernel
def _prepare(layout: Layout, n_menus: int, width: int, answered: Floats, even_wins: Floats) -> None:
    """Fill in the rows, each user's answers, and each label's wins if all were as likely."""
    starts, label_starts, label, matrix, user, chosen, row, counted = layout
    for task in range(len(matrix)):
        first, last = label_starts[task], label_starts[task + 1]
        for candidate in range(first, last):
            even_wins[label[candidate]] += 1 / (last - first)
        for answer in range(starts[task], starts[task + 1]):
            answered[user[answer]] += counted[answer]
            if matrix[task] != NO_MATRIX:
                row[answer] = (user[answer] * n_menus + matrix[task]) * width
                row[answer] += chosen[answer] - first


@kernel
def _count(
    layout: Layout, belief: Floats, cells: Floats, right: Floats, wins: Floats, low: int, high: int
) -> None:
    starts, label_starts, label, matrix, user, chosen, row, counted = layout
    levels = np.uint32(wins.shape[1])
    for task in range(low, high):
        first, last = label_starts[task], label_starts[task + 1]
        for level in range(levels):
            for candidate in range(first, last):
                wins[label[candidate], level] += belief[candidate * levels + np.uint32(level)]
            for answer in range(starts[task], starts[task + 1]):
                credit = belief[chosen[answer] * levels + np.uint32(level)]
                right[user[answer]] += counted[answer] * credit
        if matrix[task] != NO_MATRIX:
            for answer in range(starts[task], starts[task + 1]):
                prefetch(cells, row[min(answer + ANSWERS_AHEAD, len(row) - 1)])
                given, amount = row[answer], counted[answer]
                for state in range((last - first) * levels):
                    cells[given, state] += amount * belief[first * levels + state]


@kernel
def _sum_margins(cells: Floats, width: int, levels: int, margins: Floats) -> None:
    wrong, could = width * levels, width * (levels + 1)
    for sheet in range(len(margins)):
        answers = 0.0
        for given in range(width):
            for true in range(width):
                count = 0.0
                for state in range(true * levels, (true + 1) * levels):
                    margins[sheet, state] += cells[sheet * width + given, state]
                    count += cells[sheet * width + given, state]
                margins[sheet, wrong + given] += count * (given != true)
                margins[sheet, could + true] -= count
                answers += count
        for true in range(width):
            margins[sheet, could + true] += answers


@kernel
def _odds(
    layout: Layout,
    confusion: Floats,
    accuracy: Floats,
    rivals: Floats,
    odds: Floats,
    low: int,
    high: int,
) -> None:
    """How much likelier each answer is if it is right than if it is wrong."""
    starts, label_starts, _, matrix, user, chosen, row, _ = layout
    for task in range(low, high):
        first, size = label_starts[task], label_starts[task + 1] - label_starts[task]
        for answer in range(starts[task], starts[task + 1]):
            if matrix[task] == NO_MATRIX:
                if_right, if_wrong = accuracy[user[answer]], 1 - accuracy[user[answer]]
            else:
                prefetch(confusion, row[min(answer + ANSWERS_AHEAD, len(row) - 1)])
                if_right = confusion[row[answer], chosen[answer] - first]
                if_wrong = -if_right
                for option in range(size):
                    if_wrong += confusion[row[answer], option]
            odds[answer] = if_right * rivals[task] / if_wrong
