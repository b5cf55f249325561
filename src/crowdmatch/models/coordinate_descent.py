"""The loop that URP and CRH share: truths from weights, then weights from losses.

It minimises `sum(w[i] * loss[i])` subject to `sum(exp(-w[i])) = 1`, which gives
`w[i] = ln(sum(loss) / loss[i])`. Each kind of answer has its own loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.problem import Fit, Problem
from crowdmatch.models.sums import totals
from crowdmatch.settings import Settings

LOSS_FLOOR = 1e-6
"""No loss is below this share of the mean loss. As printed, a loss of 0 has infinite weight."""
LEAST_WEIGHT = 1e-12
"""As printed, a category's only user has weight 0, and no truth is defined."""
MAX_ROUNDS = 1000
TOLERANCE = 1e-6

Given = TypeVar("Given", bound=Problem)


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


class Loss(ABC, Generic[Given]):
    def __init__(self, problem: Given) -> None:
        self.problem = problem

    @abstractmethod
    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        """Against the truths that follow from the users' `weights`."""

    @abstractmethod
    def result(self, descent: Descent, expertise: Floats, settings: Settings) -> Fit: ...

    def per_user(self, per_answer: Floats) -> Floats:
        return totals(self.problem.user, per_answer, self.problem.n_users)
