"""Hold confidence back for the errors that users share.

With an intraclass correlation rho between errors, n answers say only as much as
n / (1 + (n - 1) rho) independent ones (Kish's design effect), so the winner's log odds are divided
by that. And a share rho of tasks is taken to be ambiguous: the truth is no surer than the users are
split.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from crowdmatch.kinds.categorical.models.auto.cvb import LabelPosterior
from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Floats
from crowdmatch.models.sums import totals

# The usual correlation, and the pairs of answers that this prior is worth.
USUAL_CORRELATION, CORRELATION_PRIOR = 0.04, 200.0
ENOUGH_ANSWERS = 3
# Errors are measured against inferred labels, which hide those that most users made.
HIDDEN_CORRELATION, MOST_CORRELATION = 0.07, 0.45
# The log odds that are spread over a task's labels before its weighted vote is counted.
SMOOTHING = 0.5
LEAST_DOUBT = 1e-12
# Log odds stop growing near here, so their divisor must too.
MOST_ANSWERS = 100


def error_correlation(problem: LabelProblem, candidates: Candidates, chance: Floats) -> float:
    """How far the count of right answers varies between tasks beyond what independence allows."""
    sizes, credit = np.diff(problem.starts), chance[candidates.chosen]
    right = totals(problem.user, credit, problem.n_users) + credit.sum() / max(len(credit), 1)
    accuracy = (right / (np.bincount(problem.user, minlength=problem.n_users) + 1))[problem.user]
    expected = totals(problem.task, accuracy, problem.n_tasks)
    variance = totals(problem.task, accuracy * (1 - accuracy), problem.n_tasks)
    surplus, enough = candidates.votes - candidates.spread(expected), sizes >= ENOUGH_ANSWERS
    excess = (candidates.totals(chance * surplus**2) - variance)[enough].sum()
    possible = (variance * (sizes - 1))[enough].sum()
    measured = (excess + CORRELATION_PRIOR * USUAL_CORRELATION) / (possible + CORRELATION_PRIOR)
    return float(np.clip(measured, 0, MOST_CORRELATION))


def temper(
    problem: LabelProblem, candidates: Candidates, posterior: LabelPosterior, correlation: float
) -> LabelPosterior:
    """No winner changes. What it loses goes to the other labels, in proportion."""
    chance = posterior.chance
    others_asked = np.clip(np.diff(problem.starts), 1, MOST_ANSWERS) - 1
    design_effect = 1 + others_asked * (HIDDEN_CORRELATION + correlation)
    wins = chance > 0.5
    others = ~wins * (chance + LEAST_DOUBT * candidates.votes)
    doubt = candidates.totals(others)
    is_won = (doubt > 0) & (doubt < 0.5)
    before = np.where(is_won, doubt, 0.5)
    after = expit(logit(before) / design_effect)
    others *= candidates.spread(after / before)
    return replace(
        posterior, chance=np.where(wins, chance - candidates.spread(after - before), others)
    )


def hedge(candidates: Candidates, posterior: LabelPosterior, correlation: float) -> LabelPosterior:
    """Mix in each label's share of a vote that is weighted by the answers' log odds."""
    votes = candidates.weighted_votes(np.maximum(posterior.log_odds, 0))
    shares = candidates.normalised(votes + candidates.spread(SMOOTHING / candidates.sizes))
    ambiguous = HIDDEN_CORRELATION + correlation
    return replace(posterior, chance=(1 - ambiguous) * posterior.chance + ambiguous * shares)
