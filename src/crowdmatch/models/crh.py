"""CRH: one weight for each user over all categories, labels and numbers alike.

Li and others, "Resolving Conflicts in Heterogeneous Data by Truth Discovery and Source
Reliability Estimation".

    loss[i] = wrong labels + sum over numbers of ((answer - truth) / spread[task]) ** 2
    w[i] = ln(sum(loss) / loss[i])

A task's spread is the standard deviation of its answers. It divides the miss before that is
squared, so that no unit is left in the loss. Gold plays no part in the weights.
"""

from collections.abc import Sequence

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.models.arrays import Floats
from crowdmatch.models.coordinate_descent import (
    Descent,
    LabelLoss,
    Loss,
    NumberLoss,
    descend,
    even_weights,
    per_user,
)
from crowdmatch.models.problem import Problem
from crowdmatch.models.sums import ratio, task_means
from crowdmatch.settings import Settings


class _NormalisedLoss(NumberLoss):
    def __init__(self, problem: NumberProblem) -> None:
        super().__init__(problem)
        about_mean = super().per_answer(np.ones(problem.n_users), keep_gold=False)
        self._variance = task_means(problem, about_mean, np.ones(len(about_mean)))[problem.task]

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        return ratio(super().per_answer(weights, keep_gold), self._variance)


def shared_weights(problems: Sequence[Problem]) -> list[Floats]:
    """Per problem, a row for each user: the fields of `Descent`."""
    everyone = np.unique(np.concatenate([problem.platform_user for problem in problems]))
    members = [np.searchsorted(everyone, problem.platform_user) for problem in problems]
    losses = [_loss(problem) for problem in problems]

    def loss_under(weights: Floats) -> Floats:
        total = np.zeros(len(everyone))
        for loss, users in zip(losses, members, strict=True):
            total[users] += per_user(loss, loss.per_answer(weights[users], keep_gold=False))
        return total

    record = np.column_stack(descend(loss_under, even_weights(len(everyone))))
    return [record[users] for users in members]


def fit_labels(problem: LabelProblem, settings: Settings) -> LabelFit:
    descent = _descent(problem)
    return LabelLoss(problem).result(descent, descent.weights, settings)


def fit_numbers(problem: NumberProblem, settings: Settings) -> NumberFit:
    descent = _descent(problem)
    return NumberLoss(problem).result(descent, descent.weights, settings)


def _descent(problem: Problem) -> Descent:
    record = shared_weights([problem])[0] if problem.record is None else problem.record
    return Descent(*record.T)


def _loss(problem: Problem) -> Loss:
    if isinstance(problem, LabelProblem):
        return LabelLoss(problem)
    assert isinstance(problem, NumberProblem)
    return _NormalisedLoss(problem)
