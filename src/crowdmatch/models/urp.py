"""URP's reliability, one category at a time, as printed.

Yang, Zheng, Tang, Wu and Chen, "Fine-Grained User Profiling for Personalized Task Matching in
Mobile Crowdsensing".

    loss[i] = sum over tasks without gold of L(answer, truth) + alpha * epsilon[i]
    w[i] = ln(sum(loss) / loss[i])
    q[i] = w[i] / (g[i] * ln(users)), where g[i] = 1 - ln(completion ratio)

`epsilon` is the user's summed loss on gold. BA has neither `g` nor gold, E1 adds `g`, and E2 adds
gold.
"""

from typing import Any

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.coordinate_descent import Loss, descend, even_weights, weights_from
from crowdmatch.models.problem import Fit
from crowdmatch.settings import Settings


def fit(loss: Loss[Any], settings: Settings) -> Fit:
    problem, uses_gold = loss.problem, settings.urp_variant == "E2"
    even = even_weights(problem.n_users)
    on_gold = (problem.has_gold[problem.task] & uses_gold).astype(np.float64)
    epsilon = loss.per_user(on_gold * loss.per_answer(even, uses_gold))

    def loss_under(weights: Floats) -> Floats:
        elsewhere = loss.per_user((1 - on_gold) * loss.per_answer(weights, keep_gold=False))
        return elsewhere + settings.urp_alpha * epsilon

    start, tested = even.copy(), loss.per_user(on_gold) > 0
    if tested.any():
        start[tested] = weights_from(epsilon[tested]) + np.log(problem.n_users / tested.sum())
    descent = descend(loss_under, start)
    penalty = 1.0 if settings.urp_variant == "BA" else 1 - np.log(problem.completion)
    return loss.result(descent, descent.weights / (penalty * even), settings)
