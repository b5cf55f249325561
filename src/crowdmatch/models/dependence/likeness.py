"""What the searches for rings and changes need to know of labels, and of numbers."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import find_candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.rings.search import Ring, find_rings
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.ties import find_ties
from crowdmatch.models.arrays import Floats
from crowdmatch.models.problem import NO_VALUE, Problem
from crowdmatch.models.sums import task_medians

# The log odds that a vote adds to its label, before anything is known of the users.
VOTE_LOG_ODDS = 1.5
# A number is close if it misses by no more than this many times its task's median miss.
CLOSE = 3.0
# Copiers of numbers repeat another user's this often, and this many times as often as the crowd
# does, unless repeats make up more than the last share anyway.
LEAST_REPEATS, UNUSUAL, COMMON_REPEATS = 8, 3.0, 0.03


class LabelLikeness:
    def __init__(self, problem: LabelProblem) -> None:
        self._problem, self._candidates = problem, find_candidates(problem)
        self.value = self._candidates.chosen
        """Per answer, a number that it shares with exactly the equal answers to its task."""

    def credit(self, expert_accuracy: float) -> Floats:
        """Per answer, a rough chance that it is right."""
        slots = self._candidates
        chance = slots.softmax(VOTE_LOG_ODDS * slots.votes) * slots.expert_evidence(expert_accuracy)
        return slots.normalised(chance)[slots.chosen]

    def rings(self) -> list[Ring]:
        return find_rings(self._problem, self._candidates, np.arange(self._problem.n_tasks))


class NumberLikeness:
    def __init__(self, problem: NumberProblem) -> None:
        self._problem, self._ties = problem, find_ties(problem)
        self.value = self._ties.of_answer

    def credit(self, expert_accuracy: float) -> Floats:
        problem = self._problem
        expert = np.fmax(problem.gold, problem.review)
        truth = np.where(np.isnan(expert), self._medians(), expert)
        miss = np.abs(problem.number - truth[problem.task])
        return np.where(miss <= CLOSE * task_medians(problem, miss)[problem.task], 1.0, 0.0)

    def rings(self) -> list[Ring]:
        problem = self._problem
        is_repeat = (self._ties.size > 1)[self.value]
        repeats = np.bincount(problem.user[is_repeat], minlength=problem.n_users)
        usual = is_repeat.mean() * (is_repeat.mean() < COMMON_REPEATS) * np.bincount(problem.user)
        may_copy = (repeats >= LEAST_REPEATS) & (repeats > UNUSUAL * usual)
        if may_copy.sum() < 2:
            return []
        labels = self._as_labels()
        tasks = np.flatnonzero(np.bincount(problem.task[may_copy[problem.user]]))
        return find_rings(labels, find_candidates(labels), tasks)

    def _medians(self) -> Floats:
        low, high = self._ties.middles()
        return np.asarray(low / 2 + high / 2)

    def _as_labels(self) -> LabelProblem:
        """A number's label is its side of the task's most repeated number: below, on or above."""
        problem, ties, most = self._problem, self._ties, np.full(self._problem.n_tasks, 2)
        np.maximum.at(most, ties.task, ties.size)
        pivot, is_mode = self._medians(), ties.size == most[ties.task]
        pivot[ties.task[is_mode]] = np.inf
        np.minimum.at(pivot, ties.task[is_mode], ties.number[is_mode])
        # The labels take turns, or users who always agree would seem to say one thing only.
        label = (np.sign(problem.number - pivot[problem.task]) + problem.task) % 3
        gold = (np.sign(problem.gold - pivot) + np.arange(problem.n_tasks)) % 3
        return problem.extended(
            LabelProblem,
            label=label.astype(np.int32),
            label_names="012",
            option_starts=3 * np.arange(problem.n_tasks + 1),
            options=np.tile(np.arange(3, dtype=np.int32), problem.n_tasks),
            gold=np.nan_to_num(gold, nan=NO_VALUE).astype(np.int32),
            review=np.full(problem.n_tasks, NO_VALUE, np.int32),
        )


def likeness(problem: Problem) -> LabelLikeness | NumberLikeness:
    if isinstance(problem, LabelProblem):
        return LabelLikeness(problem)
    assert isinstance(problem, NumberProblem)
    return NumberLikeness(problem)
