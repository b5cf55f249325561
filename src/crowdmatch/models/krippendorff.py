"""Krippendorff's alpha: how far answers to one task agree, beyond what chance would give.

    alpha = 1 - (n - 1) * sum over tasks of D(task) / (m - 1) / D(all n answers)

D sums a distance over all pairs in a set of answers, and a task has m of them. The distance is 0
or 1 for labels (nominal), and the squared difference for numbers (interval). A task's only answer
is left out. D follows from counts or from a sum of squares, so no pair is ever visited.
"""

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import Problem
from crowdmatch.models.sums import task_means, totals


def krippendorff_alpha(problem: Problem) -> float | None:
    """None when no task has two answers, or all answers are the same."""
    sizes = np.diff(problem.starts)
    paired = sizes > 1
    if not paired.any():
        return None
    if isinstance(problem, LabelProblem):
        within, overall = _nominal(problem.starts, problem.label, problem.n_labels)
    else:
        assert isinstance(problem, NumberProblem)
        within, overall = _interval(problem, paired[problem.task])
    if overall == 0:
        return None
    observed = (within[paired] / (sizes[paired] - 1)).sum()
    return float(1 - (sizes[paired].sum() - 1) * observed / overall)


@kernel
def _nominal(starts: Counts, label: Codes, n_labels: int) -> tuple[Floats, float]:
    """D per task, and over all tasks: each answer against the earlier ones that differ from it."""
    within, overall, earlier = np.zeros(len(starts) - 1), 0.0, 0
    here, anywhere = np.zeros(n_labels, np.int64), np.zeros(n_labels, np.int64)
    for task in range(len(starts) - 1):
        first, end = starts[task], starts[task + 1]
        if end - first < 2:
            continue
        for answer in range(first, end):
            within[task] += answer - first - here[label[answer]]
            overall += earlier - anywhere[label[answer]]
            here[label[answer]] += 1
            anywhere[label[answer]] += 1
            earlier += 1
        for answer in range(first, end):
            here[label[answer]] = 0
    return within, overall


def _interval(problem: NumberProblem, counted: Mask) -> tuple[Floats, float]:
    """D per task, and over all tasks: the count times the sum of squares about the mean."""
    number = np.where(counted, problem.number, 0)
    # Alpha has no unit. On this scale squares stay finite, and equal answers sum exactly.
    number /= np.abs(number).max() or 1
    miss = number - task_means(problem, number, np.ones(len(number)))[problem.task]
    within = np.diff(problem.starts) * totals(problem.task, miss**2, problem.n_tasks)
    return within, float(counted.sum() ** 2 * number[counted].var())
