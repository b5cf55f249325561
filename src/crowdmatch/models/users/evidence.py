"""What one category's answers say about each of its users."""

from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.problem import Fit, Problem
from crowdmatch.models.sums import freshness, ratio, totals

MOST_WORTH = 3.0
PRIOR_VARIANCE = 1.0
"""That of a few right or wrong answers, which holds the worth near 1 on little data."""


@dataclass(frozen=True)
class Evidence:
    """Per user of a problem."""

    answers: Floats
    checked: Floats
    """The answers that could be checked, each counted by its freshness."""
    share: Floats
    """Their mean credit."""
    trials: Floats
    """How many fresh answers, each right or wrong, would give a share as steady."""
    sure_trials: Floats
    """How many of them, each known to be right or wrong, would say as much about the user."""


def gather_evidence(problem: Problem, fit: Fit, credit_is_chance: bool) -> Evidence:
    # An answer that stands alone agrees with itself, which says nothing about its user.
    checked = problem.has_expert | (np.diff(problem.starts) > 1)
    counted = freshness(problem) * checked[problem.task]
    if fit.outdated is not None:
        counted[fit.outdated] = 0
    earned = counted * fit.credit
    answers, weight, credit, vagueness = (
        totals(problem.user, x, problem.n_users)
        for x in (np.ones(len(counted)), counted, earned, earned * (1 - fit.credit))
    )
    trials = weight * _worth(weight.sum(), credit.sum(), vagueness.sum())
    # An answer that is as likely right as wrong is no trial at all, but closeness is a fact.
    sure_trials = np.maximum(weight - 4 * vagueness, 0) if credit_is_chance else trials
    return Evidence(answers, weight, ratio(credit, weight), trials, sure_trials)


def _worth(answers: float, credit: float, vagueness: float) -> float:
    """Graded credit varies less than right or wrong does, so one answer is worth several."""
    if_right_or_wrong = credit * (1 - credit / max(answers, 1e-9)) + PRIOR_VARIANCE
    return min(if_right_or_wrong / (if_right_or_wrong - vagueness), MOST_WORTH)
