"""The crowd model behind `auto`, fitted by collapsed variational updates (CVB0).

Task j has a true label z and a level of difficulty d. User u gives a label l that is not the truth
at a rate g_u[l], a habit that is drawn toward even errors. The level scales the odds of the rest:

    m[l | z, d] is proportional to g_u[l] if l != z, and to ease_d (1 - sum of those) if l = z
    P(u says l | z, d) ~ Dirichlet(ROW_PRIOR * m[. | z, d])

So with few answers a user is one accuracy, with more a habit too, and with many a Dawid-Skene
matrix for each level. The one-coin variant keeps only the accuracy.

A task is inferred from counts that leave its own answers out. So no answer vouches for itself,
and the likelihood is that of held-out tasks, by which variants and starts can be compared.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from crowdmatch.kinds.categorical.models.auto.collisions import Collisions
from crowdmatch.kinds.categorical.models.auto.e_step import (
    ROW_PRIOR,
    Ease,
    TaskPriors,
    UserCounts,
    expect,
)
from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.m_step import (
    NO_MATRIX,
    ExpectedCounts,
    Layout,
    MStep,
    tolerance,
)
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.sums import freshness, totals

MAX_STEPS, TOLERANCE = 300, 2e-4
# What is assumed of a crowd before any evidence, and how many well-known users that is worth.
PRIOR_ACCURACY, PRIOR_USERS = 0.75, 2.0
# However badly others did, a newcomer is taken to know the answer this often.
LEAST_KNOWLEDGE = 0.1
# The strength, in answers, of the prior that draws a user's accuracy toward the crowd's.
USER_PRIOR = 10.0
# How firmly a task starts at the level whose typical share of the vote is nearest its own.
SHARE_SHARPNESS, HARDEST_SHARE = 10.0, 0.4


@dataclass(frozen=True)
class Variant:
    habit_prior: float | None = None
    """The strength, in answers, of the prior that a user's errors are even. None makes it so, and
    leaves out confusion matrices too."""
    class_prior: float = 1.0
    """The strength, in tasks for each state, of the prior that all labels are as common."""
    ease: Ease = (1.0,)
    least_gain: float = 1e-9
    """EM stops once a step adds less than this to the held-out likelihood, in nats an answer."""

    @property
    def detailed(self) -> bool:
        return self.habit_prior is not None


ONE_COIN = Variant(class_prior=20.0)
CONFUSION = Variant(habit_prior=10.0, class_prior=5.0)
# Left to run, levels drift away from their labels for the last scraps of likelihood.
LEVELS = Variant(habit_prior=50.0, ease=(1 / math.e, 1.0, math.e), least_gain=1e-4)


@dataclass(frozen=True)
class LabelPosterior:
    variant: Variant
    chance: Floats
    """Per candidate, from the crowd's answers alone."""
    log_odds: Floats
    """Per answer, what it adds to its own label."""
    likelihood: float
    """The log likelihood of each task's answers given the other tasks, summed."""
    converged: bool


class CrowdModel:
    def __init__(
        self,
        problem: LabelProblem,
        candidates: Candidates,
        varies: Mask,
        evidence: Floats,
        threads: int,
    ) -> None:
        """`varies` is, per answer, that its user is not constant. `evidence` is, per candidate, how
        likely the expert's label would be if that were true."""
        self._problem, self._candidates, self._evidence = problem, candidates, evidence
        # An answer says something about its user only when there is another to hold it against.
        informed = np.bincount(problem.task[varies], minlength=problem.n_tasks)
        is_held = (informed[problem.task] > varies) | candidates.has_expert[problem.task]
        self._counted, self._threads = np.where(is_held, freshness(problem), 0.0), threads
        # A prior must not overrule a task's only answer, and says nothing of labels on no menu.
        self._has_prior = ~candidates.is_open & (informed > 1)
        guessed = candidates.is_open & (candidates.declared == 0)
        self._collisions = Collisions(candidates, guessed) if guessed.any() else None

    def pooled(self) -> "CrowdModel":
        """The model in which one user gave every answer."""
        pooled: CrowdModel = copy(self)
        problem = self._problem
        user, platform_user = np.zeros_like(problem.user), problem.platform_user[:1]
        pooled._problem = replace(problem, user=user, platform_user=platform_user, prior=None)
        return pooled

    def fit(self, variant: Variant, start: Floats, steps: int | None = None) -> LabelPosterior:
        """`start` is a first guess at each candidate's chance."""
        problem, candidates, levels = self._problem, self._candidates, len(variant.ease)
        m_step = MStep(problem, candidates, self._counted, self._threads, levels, variant.detailed)
        repeats = _Repeats(problem, m_step.layout, variant)
        chance = candidates.normalised(start)
        belief = candidates.normalised(chance * self._evidence)
        belief = _split_into_levels(candidates, levels, belief)
        enough, likelihood = tolerance(problem, TOLERANCE), -math.inf
        for _ in range(steps or MAX_STEPS):
            counts, before = m_step.count(belief), likelihood
            users = UserCounts(
                right=counts.right + USER_PRIOR * self._expected_accuracy(m_step, counts),
                answered=m_step.answered + USER_PRIOR,
                cells=counts.cells,
                margins=m_step.margins(counts),
                repeats=repeats.count(belief),
                n_menus=m_step.n_menus,
                habit_prior=variant.habit_prior or 0.0,
            )
            tasks = self._tasks(variant, m_step, counts, belief)
            step = partial(expect, m_step.layout, users, tasks, variant.ease, belief, chance)
            moved, likelihood = map(sum, zip(*m_step.chunks.sweep(step), strict=True))
            if self._collisions:
                likelihood += self._collisions.log_namings(tasks.rivals[self._collisions.tasks][0])
            gain = (likelihood - before) / max(len(problem.user), 1)
            if converged := moved <= enough or gain < variant.least_gain:
                break
        accuracy = users.right / users.answered
        confusion = m_step.confusion(counts, accuracy, ROW_PRIOR)
        log_odds = m_step.log_odds(confusion, accuracy, tasks.rivals)
        return LabelPosterior(variant, chance, log_odds, likelihood, converged)

    def _tasks(
        self, variant: Variant, m_step: MStep, counts: ExpectedCounts, belief: Floats
    ) -> TaskPriors:
        candidates, rivals = self._candidates, self._candidates.rivals
        if self._collisions:  # A task without a menu does not say how many wrong labels there are.
            rivals = np.where(self._collisions.tasks, self._collisions.rivals(belief), rivals)
        wins = counts.wins + variant.class_prior
        even_wins = m_step.even_wins + variant.class_prior * len(variant.ease)
        priors = (wins, counts.wins.sum(axis=0) + 1, even_wins, self._has_prior)
        return TaskPriors(*priors, candidates.is_open, rivals, self._evidence)

    def _expected_accuracy(self, m_step: MStep, counts: ExpectedCounts) -> Floats | float:
        """What to expect of a user before any answer here: the crowd's mean, and their record."""
        # The mean is over users, so that a few who answer a great deal do not speak for newcomers.
        weight = 1 / (m_step.answered + USER_PRIOR)
        right = float((weight * counts.right).sum()) + PRIOR_USERS * PRIOR_ACCURACY
        mean = right / (float((weight * m_step.answered).sum()) + PRIOR_USERS)
        guessing, prior = self._candidates.guessing, self._problem.prior
        mean = max(mean, guessing + LEAST_KNOWLEDGE * (1 - guessing))
        return mean if prior is None else np.asarray(expit(logit(mean) + prior))


class _Repeats:
    """Habits on tasks without a matrix. An answer's row there is its pair of user and label."""

    def __init__(self, problem: LabelProblem, layout: Layout, variant: Variant) -> None:
        outside = np.repeat(
            variant.detailed & (layout.matrix == NO_MATRIX), np.diff(problem.starts)
        )
        pair = problem.user[outside] * np.int64(problem.n_labels) + problem.label[outside]
        layout.row[outside] = self._row = np.unique(pair, return_inverse=True)[1].astype(np.int32)
        self._chosen, self._counted = layout.chosen[outside], layout.counted[outside]
        self._levels = len(variant.ease)

    def count(self, belief: Floats) -> Floats:
        credit = belief.reshape(-1, self._levels)[self._chosen].sum(axis=1)
        return totals(self._row, self._counted * (1 - credit), 0)


def _split_into_levels(candidates: Candidates, levels: int, chance: Floats) -> Floats:
    if levels == 1:
        return chance
    votes = candidates.votes
    share = (votes + 0.5) / candidates.spread(candidates.totals(votes) + 1)
    typical = np.linspace(HARDEST_SHARE, 1, levels)
    nearness = [np.exp(-SHARE_SHARPNESS * (share - level) ** 2) for level in typical]
    scale = chance / sum(nearness)
    return np.column_stack([level * scale for level in nearness]).ravel()
