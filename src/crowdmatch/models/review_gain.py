"""What a review of each task is expected to achieve, in wrong results put right."""

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.problem import NO_VALUE, Fit, Problem


def expected_gain(fit: Fit, expert_accuracy: float) -> Floats:
    """Per task. A fallible expert spoils some right results, besides mending wrong ones."""
    return (2 * expert_accuracy - 1) * fit.doubt


def expert_masks(problem: Problem) -> tuple[Mask, Mask]:
    """Per task: it has gold, and it has a review."""
    if isinstance(problem, LabelProblem):
        return problem.gold != NO_VALUE, problem.review != NO_VALUE
    assert isinstance(problem, NumberProblem)
    return ~np.isnan(problem.gold), ~np.isnan(problem.review)


def disagreement(problem: Problem) -> Floats:
    """Per task, from 0 to 1: the chance that two labels differ, or the variance of the numbers.

    A variance is mapped so that the category's mean variance gives one half.
    """
    task, sizes = problem.task, np.maximum(np.diff(problem.starts), 1)
    if isinstance(problem, LabelProblem):
        pair = task.astype(np.int64) * problem.n_labels + problem.label
        pairs, votes = np.unique(pair, return_counts=True)
        alike = np.bincount(pairs // problem.n_labels, votes**2, problem.n_tasks)
        return np.where(alike > 0, 1 - alike / sizes**2, 0.0)
    assert isinstance(problem, NumberProblem)
    number = problem.number / max(np.abs(problem.number).max(initial=0), 1e-300)
    mean = np.bincount(task, number, problem.n_tasks) / sizes
    variance = np.bincount(task, (number - mean[task]) ** 2, problem.n_tasks) / sizes
    return np.asarray(variance / np.maximum(variance + variance.mean(), 1e-300))
