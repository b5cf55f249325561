"""Categories with exact answers, such as arithmetic, where an answer is right or badly wrong.

No average of 511, 511 and 447 is as good as 511. Such a category shows itself by answers that
coincide far more often than they come close, and there the numbers are put to a weighted vote.

    odds(x is right) = product over its users of (1 + K a / (1 - a)) / K

Here a is a user's accuracy, and K is `WRONG_ANSWERS`.
"""

import numpy as np

from crowdmatch.kinds.numeric.models.bounds import LEAST_KNOWN, scale_ends
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.scales import differs
from crowdmatch.kinds.numeric.models.ties import Ties
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.sums import freshness, totals

LEAST_KAPPA = 0.25
"""Agreement beyond chance. Users who are right half the time reach this."""
SPIKE = 1.5
"""Rounded noise gives about as many neighbouring answers as equal ones."""
WRONG_ANSWERS = 10.0
"""Two wrong answers coincide about once in this many times."""
PRIOR_ANSWERS = 3.0
ROUNDS = 6


def chance_agreement(problem: NumberProblem, ties: Ties, kept: Mask) -> float:
    """How often two of the kept answers to different tasks are equal."""
    overall = np.unique(problem.number[kept], return_counts=True)[1]
    pairs = kept.sum() ** 2 - (np.bincount(problem.task[kept]) ** 2).sum()
    equal = (overall**2).sum() - (np.bincount(ties.of_answer[kept]) ** 2).sum()
    return float(equal / max(pairs, 1))


def is_exact(ties: Ties, chance: float, known: Floats) -> bool:
    """`known` is each task's gold or review. Those that match no answer speak against it."""
    answers = _answers(ties)
    # Answers pile up at the ends of a scale without being exact.
    inside = ties.weight * ~np.isin(ties.number, scale_ends(ties, known))
    equal = (inside * np.maximum(ties.weight - 1, 0) * _per_pair(answers)).sum()
    compared = (inside * np.clip(answers - 1, 0, 1)).sum()
    if equal < 0.5 or equal < compared * (chance + LEAST_KAPPA * (1 - chance)):
        return False
    checked = ~np.isnan(known) & (np.diff(ties.starts) > 0)
    return bool(
        equal >= SPIKE * _neighbouring(ties, answers)
        and 2 * (_matches(ties, known).sum() + 1) > checked.sum()
    )


def is_rounded(ties: Ties, known: Floats) -> bool:
    """Whether much disagreement is by one step, and experts have not shown whole truths.

    The answers may then agree because their grid is coarse, with the truth between its steps.
    """
    answers = _answers(ties)
    unequal = (ties.weight * (answers - ties.weight) * _per_pair(answers)).sum()
    by_one_step = _neighbouring(ties, answers) > unequal / 3
    return bool(by_one_step and _matches(ties, known).sum() < LEAST_KNOWN)


def _answers(ties: Ties) -> Floats:
    """Per tie, the weight of all its task's answers."""
    return totals(ties.task, ties.weight, len(ties.starts))[ties.task]


def _per_pair(answers: Floats) -> Floats:
    """Every answer counts alike, however many others its task has."""
    return 1 / np.maximum(answers - 1, 1)


def _neighbouring(ties: Ties, answers: Floats) -> float:
    """The weight of the pairs of answers that lie one step apart on the category's grid."""
    levels = np.unique(ties.number)
    if len(levels) < 3:
        return 0.0
    step = np.median(np.diff(levels))
    close = (np.diff(ties.task) == 0) & (np.diff(ties.number) < 1.51 * step)
    return float(2 * (_per_pair(answers)[1:] * ties.weight[1:] * ties.weight[:-1])[close].sum())


def _matches(ties: Ties, known: Floats) -> Mask:
    return ~np.isnan(known[ties.task]) & ~differs(ties.number, known[ties.task])


def vote(problem: NumberProblem, ties: Ties, prior: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Per task, the likeliest number given and the chance that it is exactly right.

    The number is NaN where it is one doubtful user's word, or where two are level.
    """
    answers = np.diff(problem.starts)
    is_known = ~np.isnan(known)
    counted = prior * freshness(problem) * (is_known | (answers > 1))[problem.task]
    trials = totals(problem.user, counted, problem.n_users)
    matches, tie_is_known = _matches(ties, known), is_known[ties.task]
    accuracy = np.full(problem.n_users, 2 / 3)
    chance = _chances(problem, ties, prior, accuracy)
    for _ in range(ROUNDS):
        credit = np.where(tie_is_known, matches, chance)[ties.of_answer]
        right = totals(problem.user, counted * credit, problem.n_users)
        usual = (right.sum() + 2) / (trials.sum() + 3)
        accuracy = (right + PRIOR_ANSWERS * usual) / (trials + PRIOR_ANSWERS)
        chance = _chances(problem, ties, prior, accuracy)
    return _winners(problem, ties, chance)


def _winners(problem: NumberProblem, ties: Ties, chance: Floats) -> tuple[Floats, Floats]:
    best, number = np.zeros(problem.n_tasks), np.full(problem.n_tasks, np.nan)
    np.maximum.at(best, ties.task, chance)
    leads = chance > best[ties.task] - 1e-9
    leaders = np.bincount(ties.task[leads], minlength=problem.n_tasks)
    wins = leads & (leaders[ties.task] == 1) & ((ties.size > 1) | (chance > 0.5))
    number[ties.task[wins]] = ties.number[wins]
    return number, best


def _chances(problem: NumberProblem, ties: Ties, prior: Floats, accuracy: Floats) -> Floats:
    """Per tie, the chance that it is the truth. It may also be that nobody is right."""
    log_odds = np.log1p(WRONG_ANSWERS * accuracy / (1 - accuracy + 1e-3))
    score = totals(ties.of_answer, prior * log_odds[problem.user], len(ties.task)) - np.log(
        WRONG_ANSWERS
    )
    highest = np.zeros(problem.n_tasks)
    np.maximum.at(highest, ties.task, score)
    odds = np.exp(score - highest[ties.task])
    total = totals(ties.task, odds, problem.n_tasks) + np.exp(-highest)
    return np.asarray(odds / total[ties.task])
