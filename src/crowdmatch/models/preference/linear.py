"""A logistic model that starts from common sense, so that a first night is already ranked well.

    P(take) = sigmoid(level + sum_f w_f * (x_f - typical_f)),  w_f ~ Normal(COMMON_SENSE[f], 1 / 10)

The weights are the most probable ones, given the platform's past.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.preference.dataset import CATEGORY, Columns, Singles

# By feature, or by the part of its name before the colon.
COMMON_SENSE = {
    f"lift:{CATEGORY}": 0.7,
    f"readiness:{CATEGORY}": 1.0,
    "lift": 0.5,
    "readiness": 0.7,
    "pay": 0.3,
    "distance": -0.7,
    "detour": -0.2,
    "age": -0.1,
    "usual_hours_open": 0.2,
    "similar_takers": 0.5,
    "takes_in_a_day": 0.0,
    "takes": 0.0,
    "take_odds": 0.0,
    "user_odds": 0.5,
}
# Where browsing is logged, what a user takes most is largely what they were shown most.
LIFT_BESIDE_BROWSING = 0.25
PRIOR_PRECISION = 10.0
LEVEL_PRECISION = 0.1


@dataclass(frozen=True)
class Linear:
    weights: Mapping[str, float]
    typical: Mapping[str, float]
    """Per feature, the value that adds nothing. One that is not known counts as typical."""
    level: float

    def term(self, name: str, values: Singles) -> Singles:
        return _centred(values, self.typical[name]) * np.float32(self.weights[name])

    def terms(self, columns: Columns) -> Singles:
        """What the given columns add to the log odds."""
        total = np.zeros(len(next(iter(columns.values()))), np.float32)
        for name in self.weights:
            if name in columns:
                total += self.term(name, columns[name])
        return total


def fit_linear(columns: Columns, taken: Mask, logs_browsing: bool) -> Linear:
    prior = _common_sense(columns, logs_browsing)
    typical = {name: _known_mean(columns[name]) for name in prior}
    centred = [_centred(columns[name], typical[name]) for name in prior]
    level, *weights = _most_probable(
        np.stack([np.ones(len(taken)), *centred]),
        taken,
        prior=np.array([0, *prior.values()]),
        precision=np.array([LEVEL_PRECISION] + [PRIOR_PRECISION] * len(prior)),
    ).tolist()
    return Linear(dict(zip(prior, weights, strict=True)), typical, level)


def _common_sense(columns: Columns, logs_browsing: bool) -> dict[str, float]:
    prior = {}
    for name in columns:
        family = name.partition(":")[0]
        weight = COMMON_SENSE.get(name, COMMON_SENSE.get(family))
        if weight is not None:
            shown = family == "lift" and logs_browsing
            prior[name] = weight * (LIFT_BESIDE_BROWSING if shown else 1)
    return prior


def _most_probable(design: Floats, taken: Mask, prior: Floats, precision: Floats) -> Floats:
    """Unlike a matrix product, `einsum` adds up alike on any number of threads."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds, shift = np.einsum("f,fn->n", weights, design), weights - prior
        slope = np.einsum("fn,n->f", design, expit(log_odds) - taken) + precision * shift
        misfit = np.logaddexp(0, np.where(taken, -log_odds, log_odds)).sum()
        return misfit + (precision * shift**2).sum() / 2, slope

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B", tol=1e-7).x)


def _centred(values: Singles, typical: float) -> Singles:
    return np.where(np.isnan(values), np.float32(0), values - np.float32(typical))


def _known_mean(values: Singles) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=np.float64)) if len(known) else 0.0
