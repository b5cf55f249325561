"""Sums, means and medians over each task's or each user's answers."""

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.problem import Problem


def totals(codes: Codes, values: Floats, size: int) -> Floats:
    """The sum of the values under each code."""
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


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


def task_order(problem: Problem, values: Floats) -> Counts:
    """The answers in order of task, then value."""
    counts = np.diff(problem.starts)
    order = np.arange(len(values))
    # Tasks of one size sort together as the rows of a matrix, far faster than one big sort.
    for count in np.unique(counts[counts > 1]):
        rows = problem.starts[:-1][counts == count, None]
        order_in_row = np.argsort(values[rows + np.arange(count)], axis=1, kind="stable")
        order[rows + np.arange(count)] = rows + order_in_row
    return order


def task_medians(problem: Problem, values: Floats) -> Floats:
    """Per task, the median. It is 0 for a task without answers."""
    ordered = values[task_order(problem, values)]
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
