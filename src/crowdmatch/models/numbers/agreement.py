"""Categories with exact answers, such as arithmetic, where an answer is right or badly wrong.

No average of 511, 511 and 447 is as good as 511. Such a category shows itself by answers that
coincide far more often than they come close, and there the numbers are put to a weighted vote.
"""

from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.numbers.scales import differs
from crowdmatch.models.problem import NumberProblem
from crowdmatch.models.sums import freshness, task_order, totals

LEAST_KAPPA = 0.25
"""Agreement beyond chance. Users who are right half the time reach this."""
SPIKE = 1.5
"""Rounded noise gives about as many neighbouring answers as equal ones."""
WRONG_ANSWERS = 10.0
"""Two wrong answers coincide about once in this many times."""
PRIOR_ANSWERS = 3.0
ROUNDS = 6


@dataclass(frozen=True)
class Ties:
    """A tie is one number in one task, given by one user or more. They are in order of both."""

    of_answer: Codes
    task: Codes
    number: Floats
    size: Counts


def find_ties(problem: NumberProblem) -> Ties:
    order = task_order(problem, problem.number)
    number = problem.number[order]
    is_first = np.ones(len(number), np.bool_)
    is_first[1:] = (number[1:] != number[:-1]) | (problem.task[1:] != problem.task[:-1])
    of_answer = np.empty(len(number), np.int32)
    of_answer[order] = np.cumsum(is_first) - 1
    return Ties(of_answer, problem.task[is_first], number[is_first], np.bincount(of_answer))


def chance_agreement(problem: NumberProblem, ties: Ties) -> float:
    """How often two answers to different tasks are equal."""
    overall = np.unique(problem.number, return_counts=True)[1]
    pairs = len(problem.number) ** 2 - (np.diff(problem.starts) ** 2).sum()
    return float(((overall**2).sum() - (ties.size**2).sum()) / max(pairs, 1))


def is_exact(problem: NumberProblem, ties: Ties, chance: float, known: Floats) -> bool:
    """`known` is each task's gold or review. Those that match no answer speak against it."""
    answers = np.diff(problem.starts)
    # Every answer counts alike, however many others its task has.
    per_pair = 1 / np.maximum(answers - 1, 1)[ties.task]
    equal = (per_pair * ties.size * (ties.size - 1)).sum()
    compared = answers[answers > 1].sum()
    if not equal or equal < compared * (chance + LEAST_KAPPA * (1 - chance)):
        return False
    checked = ~np.isnan(known) & (answers > 0)
    return bool(
        equal >= SPIKE * _neighbouring(ties, per_pair)
        and 2 * (_matches(ties, known).sum() + 1) > checked.sum()
    )


def _neighbouring(ties: Ties, per_pair: Floats) -> float:
    """The weight of the pairs of answers that lie one step apart on the category's grid."""
    levels = np.unique(ties.number)
    if len(levels) < 3:
        return 0.0
    step = np.median(np.diff(levels))
    gap = np.diff(ties.number)
    close = (np.diff(ties.task) == 0) & (gap < 1.51 * step)
    return float(2 * (per_pair[1:] * ties.size[1:] * ties.size[:-1])[close].sum())


def _matches(ties: Ties, known: Floats) -> Mask:
    return ~np.isnan(known[ties.task]) & ~differs(ties.number, known[ties.task])


def vote(problem: NumberProblem, ties: Ties, known: Floats) -> tuple[Floats, Floats]:
    """Per task, the likeliest number given and the chance that it is exactly right.

    The number is NaN where it is one doubtful user's word, or where two are level.
    """
    answers = np.diff(problem.starts)
    is_known = ~np.isnan(known)
    counted = freshness(problem) * (is_known | (answers > 1))[problem.task]
    trials = totals(problem.user, counted, problem.n_users)
    matches, tie_is_known = _matches(ties, known), is_known[ties.task]
    accuracy = np.full(problem.n_users, 2 / 3)
    chance = _chances(problem, ties, accuracy)
    for _ in range(ROUNDS):
        credit = np.where(tie_is_known, matches, chance)[ties.of_answer]
        right = totals(problem.user, counted * credit, problem.n_users)
        usual = (right.sum() + 2) / (trials.sum() + 3)
        accuracy = (right + PRIOR_ANSWERS * usual) / (trials + PRIOR_ANSWERS)
        chance = _chances(problem, ties, accuracy)
    return _winners(problem, ties, chance)


def _winners(problem: NumberProblem, ties: Ties, chance: Floats) -> tuple[Floats, Floats]:
    best, number = np.zeros(problem.n_tasks), np.full(problem.n_tasks, np.nan)
    np.maximum.at(best, ties.task, chance)
    leads = chance > best[ties.task] - 1e-9
    leaders = np.bincount(ties.task[leads], minlength=problem.n_tasks)
    wins = leads & (leaders[ties.task] == 1) & ((ties.size > 1) | (chance > 0.5))
    number[ties.task[wins]] = ties.number[wins]
    return number, best


def _chances(problem: NumberProblem, ties: Ties, accuracy: Floats) -> Floats:
    """Per tie, the chance that it is the truth. It may also be that nobody is right."""
    say = np.log1p(WRONG_ANSWERS * accuracy / (1 - accuracy + 1e-3))
    score = totals(ties.of_answer, say[problem.user], len(ties.task)) - np.log(WRONG_ANSWERS)
    highest = np.zeros(problem.n_tasks)
    np.maximum.at(highest, ties.task, score)
    odds = np.exp(score - highest[ties.task])
    total = totals(ties.task, odds, problem.n_tasks) + np.exp(-highest)
    return np.asarray(odds / total[ties.task])
