"""Numbers are as close as their difference is small. Copying shows in those that are equal."""

from functools import cached_property

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.similarity import LabelSimilarity
from crowdmatch.kinds.numeric.models.loss import NumberLoss, StandardisedLoss
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.spam_tests import spam_verdict
from crowdmatch.kinds.numeric.models.ties import Ties, find_ties
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.problem import NO_VALUE
from crowdmatch.models.similarity import Ring, Similarity, Verdict
from crowdmatch.models.sums import task_means, task_medians, totals
from crowdmatch.models.users.spam_detection import PeerComparison

# A number is close if it misses by no more than this many times its task's median miss.
CLOSE = 3.0
# Copiers of numbers repeat another user's this often, and this many times as often as the crowd
# does, unless repeats make up more than the last share anyway.
LEAST_REPEATS, UNUSUAL, COMMON_REPEATS = 8, 3.0, 0.03


class NumberSimilarity(Similarity[NumberProblem]):
    @cached_property
    def ties(self) -> Ties:
        return find_ties(self.problem)

    @property
    def given(self) -> Floats:
        return self.problem.number

    def shown(self, value: float) -> str:
        return f"{value:g}"

    def equal_answers(self) -> Codes:
        return self.ties.of_answer

    def rough_credit(self, expert_accuracy: float) -> Floats:
        problem = self.problem
        miss = self._misses(task_medians(problem, problem.number))
        return np.where(miss <= CLOSE * task_medians(problem, miss)[problem.task], 1.0, 0.0)

    def peer_agreement(self) -> tuple[Floats, Mask]:
        """Whether it is nearer than the task's average answer to the gold or the mean."""
        problem = self.problem
        miss = self._misses(task_means(problem, problem.number))
        is_near = miss <= task_means(problem, miss)[problem.task]
        # It takes two answers to compare them against gold, and three without it.
        enough = np.diff(problem.starts) + problem.has_expert > 2
        return is_near.astype(np.float64), enough[problem.task]

    def pair_distances(self) -> tuple[Floats, float]:
        """Squared differences: a set's count times its sum of squares about the mean."""
        problem, answers = self.problem, np.diff(self.problem.starts)
        counted = (answers > 1)[problem.task]
        number = np.where(counted, problem.number, 0)
        # No unit is needed. On this scale squares stay finite, and equal answers sum exactly.
        number /= np.abs(number).max(initial=0) or 1
        miss = number - task_means(problem, number)[problem.task]
        overall = counted.sum() ** 2 * number[counted].var() if counted.any() else 0
        return answers * totals(problem.task, miss**2, problem.n_tasks), float(overall)

    def disagreement(self) -> Floats:
        """The variance, mapped so that the category's mean variance gives one half."""
        variance = self.pair_distances()[0] / np.maximum(np.diff(self.problem.starts), 1) ** 2
        return np.asarray(variance / np.maximum(variance + variance.mean(), 1e-300))

    def rings(self) -> list[Ring]:
        problem = self.problem
        is_repeat = (self.ties.size > 1)[self.ties.of_answer]
        repeats = np.bincount(problem.user[is_repeat], minlength=problem.n_users)
        usual = is_repeat.mean() * (is_repeat.mean() < COMMON_REPEATS) * np.bincount(problem.user)
        may_copy = (repeats >= LEAST_REPEATS) & (repeats > UNUSUAL * usual)
        # Precise users repeat everyone by chance, but copiers repeat one another.
        rows = np.flatnonzero(is_repeat & may_copy[problem.user])
        tie = self.ties.of_answer[rows]
        among_them = problem.user[rows[np.bincount(tie)[tie] > 1]]
        may_copy &= np.bincount(among_them, minlength=problem.n_users) >= LEAST_REPEATS
        if may_copy.sum() < 2:
            return []
        tasks = np.flatnonzero(np.bincount(problem.task[may_copy[problem.user]]))
        return LabelSimilarity(self._as_labels()).rings(tasks)

    def spam_verdict(
        self, peers: PeerComparison, answers: Counts, expected: float
    ) -> Verdict | None:
        return spam_verdict(peers, answers)

    def loss(self) -> NumberLoss:
        return StandardisedLoss(self.problem)

    def _misses(self, centre: Floats) -> Floats:
        """Per answer, its distance from the expert's value, or else from its task's centre."""
        problem = self.problem
        truth = np.where(problem.has_expert, problem.expert, centre)
        return np.asarray(np.abs(problem.number - truth[problem.task]))

    def _as_labels(self) -> LabelProblem:
        """A number's label is its side of the task's most repeated number: below, on or above."""
        problem, ties, most = self.problem, self.ties, np.full(self.problem.n_tasks, 2)
        np.maximum.at(most, ties.task, ties.size)
        pivot, is_mode = task_medians(problem, problem.number), ties.size == most[ties.task]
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
