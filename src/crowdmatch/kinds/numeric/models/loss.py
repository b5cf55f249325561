"""CRH and URP for numbers: the loss is the squared error."""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.numeric.models.averages import weighted_posterior
from crowdmatch.kinds.numeric.models.posterior import conclude
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.models import crh, urp
from crowdmatch.models.arrays import Floats
from crowdmatch.models.coordinate_descent import Descent, Loss
from crowdmatch.models.problem import Fit
from crowdmatch.models.sums import ratio, task_means
from crowdmatch.settings import Settings

LARGEST_MISS = 1e140
"""Sums of squares stay finite below this."""


class NumberLoss(Loss[NumberProblem]):
    """Truths are weighted means."""

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        truth = self._means(weights)
        if keep_gold:
            truth = np.where(self.problem.has_gold, self.problem.gold, truth)
        miss = self.problem.number - truth[self.problem.task]
        return np.asarray(np.minimum(np.abs(miss), LARGEST_MISS) ** 2)

    def result(self, descent: Descent, expertise: Floats, settings: Settings) -> NumberFit:
        weights = descent.weights
        belief = weighted_posterior(self.problem, self._means(weights), weights[self.problem.user])
        fit = conclude(self.problem, belief, settings, expertise)
        return replace(fit, converged=descent.converged)

    def _means(self, weights: Floats) -> Floats:
        """Taken around one of the answers, so that equal answers have a loss of exactly 0."""
        problem = self.problem
        anchor = np.append(problem.number, 0)[problem.starts[:-1]]
        apart = problem.number - anchor[problem.task]
        return np.asarray(anchor + task_means(problem, apart, weights[problem.user]))


class StandardisedLoss(NumberLoss):
    """CRH divides the miss by the standard deviation of its task's answers, so no unit is left."""

    def __init__(self, problem: NumberProblem) -> None:
        super().__init__(problem)
        about_mean = super().per_answer(np.ones(problem.n_users), keep_gold=False)
        self._variance = task_means(problem, about_mean)[problem.task]

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        return ratio(super().per_answer(weights, keep_gold), self._variance)


def fit_crh(problem: NumberProblem, settings: Settings) -> Fit:
    return crh.fit(StandardisedLoss(problem), settings)


def fit_urp(problem: NumberProblem, settings: Settings) -> Fit:
    return urp.fit(NumberLoss(problem), settings)
