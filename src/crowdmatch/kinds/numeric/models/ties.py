"""Each task's distinct answers in order, which give its median and who agrees with whom."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.sums import task_order, totals


@dataclass(frozen=True)
class Ties:
    """A tie is one number in one task, given by one user or more. They are in order of both."""

    of_answer: Codes
    task: Codes
    number: Floats
    size: Counts
    weight: Floats
    """The sum of its answers' prior weights."""
    starts: Counts
    """Task j's ties are `starts[j]:starts[j + 1]`."""

    def weighted(self, prior: Floats) -> "Ties":
        return replace(self, weight=totals(self.of_answer, prior, len(self.task)))

    def middles(self) -> Floats:
        """Two rows: each task's lower and upper weighted median, or 0 if it has no answers."""
        below = np.concatenate([[0], np.cumsum(self.weight)])
        answered = np.diff(self.starts) > 0
        first, end = self.starts[:-1][answered], self.starts[1:][answered]
        # The slack is for rounding in the running sum.
        half = (below[first] + below[end]) / 2 + np.array([[-1e-5], [1e-5]])
        middles = np.zeros((2, len(answered)))
        middles[:, answered] = self.number[
            np.clip(np.searchsorted(below, half) - 1, first, end - 1)
        ]
        return middles


def find_ties(problem: NumberProblem) -> Ties:
    order = task_order(problem.starts, problem.number)
    number = problem.number[order]
    is_first = np.ones(len(number), np.bool_)
    is_first[1:] = (number[1:] != number[:-1]) | (problem.task[1:] != problem.task[:-1])
    before = np.concatenate([[0], np.cumsum(is_first)])
    of_answer = np.empty(len(number), np.int32)
    of_answer[order] = before[1:] - 1
    task, size = problem.task[is_first], np.bincount(of_answer)
    return Ties(
        of_answer, task, number[is_first], size, size.astype(np.float64), before[problem.starts]
    )
