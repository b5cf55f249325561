"""What a user's work in other categories says about the same user in this one.

    skill[i] = sum of i's agreement scores elsewhere / (their number + PRIOR_ANSWERS)
    logit(prior accuracy of i) = logit(the crowd's) + LOG_ODDS_PER_SCORE * slope * skill[i]

A score is an answer's agreement, in standard deviations from its category's mean. `slope` is the
ridge regression of the scores here on `skill`, held between 0 and 1.
"""

from typing import Any

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import NO_SLOT, find_candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Counts, Floats, Mask
from crowdmatch.models.problem import Problem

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


def weekly_agreement(problem: Problem, week: Counts, is_new: Mask) -> dict[str, Any]:
    """Per user and week, the summed `score` of the new `answers` that could be compared.

    The mean and standard deviation are those up to that week, so later weeks change no score.
    """
    if isinstance(problem, LabelProblem):
        agreement, compared = _label_agreement(problem)
    else:
        assert isinstance(problem, NumberProblem)
        agreement, compared = _number_agreement(problem)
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


def _label_agreement(problem: LabelProblem) -> tuple[Floats, Mask]:
    """Per answer: agreement with the expert, or else the share of the others who agree."""
    candidates = find_candidates(problem)
    others = np.diff(problem.starts)[problem.task] - 1
    expert = candidates.expert[problem.task]
    by_crowd = (candidates.votes[candidates.chosen] - 1) / np.maximum(others, 1)
    has_expert = expert != NO_SLOT
    return np.where(has_expert, candidates.chosen == expert, by_crowd), has_expert | (others > 0)


def _number_agreement(problem: NumberProblem) -> tuple[Floats, Mask]:
    """Per answer: whether it is nearer than the task's average answer to the gold or the mean."""
    sizes = np.diff(problem.starts)

    def task_mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(problem.task, values)[problem.task] / sizes[problem.task])

    expert = np.fmax(problem.gold, problem.review)[problem.task]
    has_expert = ~np.isnan(expert)
    miss = np.abs(problem.number - np.where(has_expert, expert, task_mean(problem.number)))
    # It takes two answers to compare them against gold, and three without it.
    return (miss <= task_mean(miss)).astype(np.float64), sizes[problem.task] + has_expert > 2
