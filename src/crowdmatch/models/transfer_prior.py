"""What a user's work in other categories says about the same user in this one.

    skill[i] = sum of i's agreement scores elsewhere / (their number + PRIOR_ANSWERS)
    logit(prior accuracy of i) = logit(the crowd's) + LOG_ODDS_PER_SCORE * slope * skill[i]

A score is an answer's agreement, in standard deviations from its category's mean. `slope` is the
ridge regression of the scores here on `skill`, held between 0 and 1.
"""

from typing import Any

import numpy as np

from crowdmatch.models.arrays import Counts, Floats, Mask
from crowdmatch.models.similarity import Similarity

PRIOR_ANSWERS = 5.0
PRIOR_SLOPE, SLOPE_PENALTY = 0.6, 10.0
LOG_ODDS_PER_SCORE = 3.0
MOST_LOG_ODDS = 2.0
LEAST_SPREAD = 0.3
"""Where nearly everyone agrees, one slip must not look like many standard deviations."""


def transfer_prior(here: Floats, elsewhere: Floats) -> Floats | None:
    """Per user, log odds to add. Each argument is two rows: summed scores, and their number."""
    if not (elsewhere[1] > 1e-9).any():
        return None
    skill = elsewhere[0] / (elsewhere[1] + PRIOR_ANSWERS)
    slope = ((skill * here[0]).sum() + SLOPE_PENALTY * PRIOR_SLOPE) / (
        (skill**2 * here[1]).sum() + SLOPE_PENALTY
    )
    log_odds = LOG_ODDS_PER_SCORE * min(max(float(slope), 0.0), 1.0) * skill
    return np.asarray(np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS))


def weekly_agreement(similarity: Similarity[Any], week: Counts, is_new: Mask) -> dict[str, Any]:
    """Per user and week, the summed `score` of the new `answers` that could be compared.

    The mean and standard deviation are those up to that week, so later weeks change no score.
    """
    problem, (agreement, compared) = similarity.problem, similarity.peer_agreement()
    counted = (compared & is_new).astype(np.float64)
    weeks, week = np.unique(week, return_inverse=True)
    answers, sums, squares = (np.bincount(week, counted * agreement**k).cumsum() for k in range(3))
    mean = sums / np.maximum(answers, 1)
    spread = np.sqrt(np.maximum(squares / np.maximum(answers, 1) - mean**2, LEAST_SPREAD**2))
    cells, cell = np.unique(week * problem.n_users + problem.user, return_inverse=True)
    week, user = np.divmod(cells, problem.n_users)
    answers = np.bincount(cell, counted)
    score = (np.bincount(cell, counted * agreement) - answers * mean[week]) / spread[week]
    users = problem.platform_user[user]
    return {"user": users, "week": weeks[week], "score": score, "answers": answers}
