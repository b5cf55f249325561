"""What one category's answers say about each of its users."""

from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_LABEL, Fit, LabelProblem, NumberProblem, Problem

# Closeness is graded, so it varies about half as much as right or wrong does.
WORTH_OF_A_NUMBER = 2.0


@dataclass(frozen=True)
class Evidence:
    """Per user of a problem."""

    answers: Counts
    share: Floats
    """The mean credit of the answers that could be checked."""
    trials: Floats
    """How many fresh answers, each known to be right or wrong, would say as much."""


def has_expert(problem: Problem) -> Mask:
    """Per task: it has gold or a review."""
    if isinstance(problem, LabelProblem):
        return np.asarray((problem.gold != NO_LABEL) | (problem.review != NO_LABEL))
    assert isinstance(problem, NumberProblem)
    return ~(np.isnan(problem.gold) & np.isnan(problem.review))


def gather_evidence(problem: Problem, fit: Fit) -> Evidence:
    # An answer that stands alone agrees with itself, which says nothing about its user.
    checked = has_expert(problem) | (np.diff(problem.starts) > 1)
    freshness = np.empty(0) if problem.freshness is None else problem.freshness
    sums = np.zeros((problem.n_users, 4))
    _tally(problem.task, problem.user, fit.credit, freshness, checked, sums)
    answers, weight, credit, certainty = sums.T
    return Evidence(
        answers=answers.astype(np.int64),
        share=np.divide(credit, weight, out=np.zeros(problem.n_users), where=weight > 0),
        trials=certainty if isinstance(problem, LabelProblem) else WORTH_OF_A_NUMBER * weight,
    )


@kernel
def _tally(
    task: Codes, user: Codes, credit: Floats, freshness: Floats, checked: Mask, sums: Floats
) -> None:
    for answer in range(len(task)):
        who = user[answer]
        sums[who, 0] += 1
        if checked[task[answer]]:
            weight = freshness[answer] if len(freshness) else 1.0
            sums[who, 1] += weight
            sums[who, 2] += weight * credit[answer]
            # A label that is as likely right as wrong is no trial at all.
            sums[who, 3] += weight * (2 * credit[answer] - 1) ** 2
