"""The loop that URP and CRH share: truths from weights, then weights from losses.

It minimises `sum(w[i] * loss[i])` subject to `sum(exp(-w[i])) = 1`, which gives
`w[i] = ln(sum(loss) / loss[i])`. Loss is squared error for numbers and 0 or 1 for labels.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import NO_SLOT, find_candidates
from crowdmatch.kinds.categorical.models.decode import verdict
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.numeric.models.averages import weighted_belief
from crowdmatch.kinds.numeric.models.posterior import conclude
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.models.arrays import Floats
from crowdmatch.models.sums import task_means, totals
from crowdmatch.settings import Settings

LOSS_FLOOR = 1e-6
"""No loss is below this share of the mean loss. As printed, a loss of 0 has infinite weight."""
LEAST_WEIGHT = 1e-12
"""As printed, a category's only user has weight 0, and no truth is defined."""
LARGEST_MISS = 1e140
"""Sums of squares stay finite below this."""
MAX_ROUNDS = 1000
TOLERANCE = 1e-6


def weights_from(loss: Floats) -> Floats:
    if not loss.any():
        return even_weights(len(loss))
    floored: Floats = np.maximum(loss / loss.mean(), LOSS_FLOOR)
    return np.asarray(np.maximum(np.log(floored.sum() / floored), LEAST_WEIGHT))


def even_weights(n_users: int) -> Floats:
    return np.full(n_users, max(np.log(max(n_users, 1)), LEAST_WEIGHT))


class Descent(NamedTuple):
    """Per user."""

    weights: Floats
    last_step: Floats

    @property
    def converged(self) -> bool:
        return bool(np.abs(self.last_step).max(initial=0) < TOLERANCE)


def descend(loss_under: Callable[[Floats], Floats], weights: Floats) -> Descent:
    """The users' weights once they settle, or after `MAX_ROUNDS`."""
    for _ in range(MAX_ROUNDS):
        previous, weights = weights, weights_from(loss_under(weights))
        descent = Descent(weights, weights - previous)
        if descent.converged:
            break
    return descent


class NumberLoss:
    """Truths are weighted means."""

    def __init__(self, problem: NumberProblem) -> None:
        self.problem = problem
        self.is_gold = ~np.isnan(problem.gold)

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        truth = self._means(weights)
        if keep_gold:
            truth = np.where(self.is_gold, self.problem.gold, truth)
        miss = self.problem.number - truth[self.problem.task]
        return np.asarray(np.minimum(np.abs(miss), LARGEST_MISS) ** 2)

    def result(self, descent: Descent, expertise: Floats, settings: Settings) -> NumberFit:
        weights = descent.weights
        belief = weighted_belief(self.problem, self._means(weights), weights[self.problem.user])
        fit = conclude(self.problem, belief, settings, expertise)
        return replace(fit, converged=descent.converged)

    def _means(self, weights: Floats) -> Floats:
        """Taken around one of the answers, so that equal answers have a loss of exactly 0."""
        problem = self.problem
        anchor = np.append(problem.number, 0)[problem.starts[:-1]]
        apart = problem.number - anchor[problem.task]
        return np.asarray(anchor + task_means(problem, apart, weights[problem.user]))


class LabelLoss:
    """Truths are weighted votes, and a tie goes to the first candidate."""

    def __init__(self, problem: LabelProblem) -> None:
        self.problem = problem
        self.candidates = find_candidates(problem)
        self.is_gold = self.candidates.gold != NO_SLOT

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        slots = self.candidates
        votes = slots.weighted_votes(weights[self.problem.user])
        truth = np.minimum.reduceat(
            np.where(slots.leads(votes), np.arange(len(votes)), len(votes)), slots.starts[:-1]
        )
        if keep_gold:
            truth = np.where(self.is_gold, slots.gold, truth)
        return np.not_equal(slots.chosen, truth[self.problem.task]).astype(np.float64)

    def result(self, descent: Descent, expertise: Floats, settings: Settings) -> LabelFit:
        """Confidence is the share of the vote, with one more user of mean weight split evenly."""
        weights = descent.weights
        slots, weight = self.candidates, weights[self.problem.user]
        usual = weights.mean() if len(weights) else 1.0
        chance = np.where(
            np.repeat(slots.has_expert, slots.sizes),
            slots.expert_evidence(settings.expert_accuracy),
            slots.normalised(slots.weighted_votes(weight) + slots.spread(usual / slots.sizes)),
        )
        fit = verdict(self.problem, slots, chance, weight, settings)
        return replace(fit, expertise=expertise, converged=descent.converged)


Loss = NumberLoss | LabelLoss


def per_user(loss: Loss, per_answer: Floats) -> Floats:
    return totals(loss.problem.user, per_answer, loss.problem.n_users)
