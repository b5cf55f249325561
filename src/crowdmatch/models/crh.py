"""CRH: one weight for each user over all categories and kinds.

Li and others, "Resolving Conflicts in Heterogeneous Data by Truth Discovery and Source
Reliability Estimation".

    loss[i] = the sum of a loss without a unit over i's answers
    w[i] = ln(sum(loss) / loss[i])

Gold plays no part in the weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.coordinate_descent import Descent, Loss, descend, even_weights
from crowdmatch.models.problem import Fit
from crowdmatch.settings import Settings


def shared_weights(losses: Sequence[Loss[Any]]) -> list[Floats]:
    """Per problem, a row for each user: the fields of `Descent`."""
    problems = [loss.problem for loss in losses]
    everyone = np.unique(np.concatenate([problem.platform_user for problem in problems]))
    members = [np.searchsorted(everyone, problem.platform_user) for problem in problems]

    def loss_under(weights: Floats) -> Floats:
        total = np.zeros(len(everyone))
        for loss, users in zip(losses, members, strict=True):
            total[users] += loss.per_user(loss.per_answer(weights[users], keep_gold=False))
        return total

    solved = np.column_stack(descend(loss_under, even_weights(len(everyone))))
    return [solved[users] for users in members]


def fit(loss: Loss[Any], settings: Settings) -> Fit:
    prior = loss.problem.prior
    descent = Descent(*(shared_weights([loss])[0] if prior is None else prior).T)
    return loss.result(descent, descent.weights, settings)
