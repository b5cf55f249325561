"""Sums, means and medians over each task's or each user's answers."""

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import Problem

# Up to this many are ranked sooner by comparing every pair than by a sort.
FEW_ANSWERS = 32


@kernel
def totals(codes: Codes | Counts, values: Floats | Mask, size: int) -> Floats:
    """The sum of the values under each code. `np.bincount` would first widen the codes."""
    sums = np.zeros(max(size, codes.max() + 1) if len(codes) else size)
    for item in range(len(codes)):
        sums[codes[item]] += values[item]
    return sums


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def task_means(problem: Problem, values: Floats, weight: Floats | None = None) -> Floats:
    """Per task, the weighted mean. It is 0 for a task without weight."""
    if weight is None:
        sizes = np.diff(problem.starts).astype(np.float64)
        return ratio(totals(problem.task, values, problem.n_tasks), sizes)
    sums = totals(problem.task, weight * values, problem.n_tasks)
    return ratio(sums, totals(problem.task, weight, problem.n_tasks))


@kernel
def task_order(starts: Counts, values: Floats) -> Counts:
    """The answers in order of task, then value. None is NaN."""
    order = np.empty(len(values), np.int64)
    for task in range(len(starts) - 1):
        first, end = starts[task], starts[task + 1]
        if end - first > FEW_ANSWERS:
            order[first:end] = first + np.argsort(values[first:end], kind="mergesort")
            continue
        for answer in range(first, end):
            place = first
            for other in range(first, end):
                place += (values[other] < values[answer]) | (
                    (values[other] == values[answer]) & (other < answer)
                )
            order[place] = answer
    return order


def task_medians(problem: Problem, values: Floats) -> Floats:
    """Per task, the median. It is 0 for a task without answers."""
    ordered = values[task_order(problem.starts, values)]
    first, end = problem.starts[:-1], problem.starts[1:]
    answered = end > first
    middle = (first + end - 1)[answered]
    medians = np.zeros(problem.n_tasks)
    medians[answered] = ordered[middle // 2] / 2 + ordered[(middle + 1) // 2] / 2
    return medians


def freshness(problem: Problem) -> Floats:
    return np.ones(len(problem.user)) if problem.freshness is None else problem.freshness


def user_means(problem: Problem, values: Floats, weight: Floats) -> Floats:
    """Per user, the weighted mean. It is 0 for a user without weight."""
    sums = totals(problem.user, weight * values, problem.n_users)
    return ratio(sums, totals(problem.user, weight, problem.n_users))


def spans(first: Counts, sizes: Counts) -> tuple[Counts, Counts]:
    """Runs of items laid end to end: where each now starts, and the items."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return starts, np.repeat(first - starts[:-1], sizes) + np.arange(starts[-1])
