"""What a review of each task is expected to achieve, in wrong results put right."""

from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_LABEL, Fit, LabelProblem, NumberProblem, Problem

# A review of a task on which the models differ shows which of them to trust on others like it.
MODEL_LESSON = 0.1
# The most that a lesson about users can add, as a share of the review's own gain.
USER_LESSON = 0.25
# What is known of a user before any check is worth this many checks.
PRIOR_CHECKS = 10.0


@dataclass(frozen=True)
class Gain:
    """Per task."""

    own: Floats
    """From putting this task right."""
    about_users: Floats
    about_model: Floats


def expected_gain(problem: Problem, fit: Fit, expert_accuracy: float) -> Gain:
    # A fallible expert spoils some right results, besides mending wrong ones.
    trust = 2 * expert_accuracy - 1
    has_gold, has_review = expert_masks(problem)
    checked = has_gold | has_review
    stake = _users_stake(problem.starts, problem.user, problem.n_users, fit.doubt, checked)
    own, unchecked = trust * fit.doubt, trust * ~checked
    return Gain(
        own=own,
        about_users=unchecked * fit.doubt * USER_LESSON * stake / (1 + stake),
        about_model=unchecked * MODEL_LESSON * (0.0 if fit.dissent is None else fit.dissent),
    )


def expert_masks(problem: Problem) -> tuple[Mask, Mask]:
    """Per task: it has gold, and it has a review."""
    if isinstance(problem, LabelProblem):
        return problem.gold != NO_LABEL, problem.review != NO_LABEL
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


@kernel
def _users_stake(starts: Counts, user: Codes, n_users: int, doubt: Floats, checked: Mask) -> Floats:
    """Per task, the doubt elsewhere that rests on its users, times what one more check adds.

    The variance of a user's accuracy falls as one over the checks, so each adds less than the last.
    """
    resting, checks = np.zeros(n_users), np.zeros(n_users)
    for task in range(len(doubt)):
        for answer in range(starts[task], starts[task + 1]):
            if checked[task]:
                checks[user[answer]] += 1
            else:
                resting[user[answer]] += doubt[task] / (starts[task + 1] - starts[task])
    stake = np.zeros(len(doubt))
    for task in range(len(doubt)):
        own = 0.0 if checked[task] else doubt[task] / max(starts[task + 1] - starts[task], 1)
        for answer in range(starts[task], starts[task + 1]):
            known = checks[user[answer]] + PRIOR_CHECKS
            stake[task] += max(resting[user[answer]] - own, 0.0) / (known * (known + 1))
    return stake
