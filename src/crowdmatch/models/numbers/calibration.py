"""The error that a whole crowd shares, which only gold and reviews can show.

What the crowd missed by is regressed on a few features of each task, with heavy tails on both
sides: on the misses, so that a wrong review does little harm, and on the coefficients, so that a
crowd without bias is left alone while a large bias is taken out in full.
"""

from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.numbers.belief import COVERAGE, REACH, SHARED_ERROR, TAIL

PRIOR_TASKS = 5.0
"""More than `TAIL`, so that one task alone, however far off, is an outlier and not a bias."""
COEFFICIENT_TAIL = 2.0
ROUNDS = 20
WIDEST = 4.0
"""Among few reviews one wrong one sets the quantile, so it is held to this many defaults."""


@dataclass(frozen=True)
class Calibration:
    coefficients: Floats
    correction: Floats
    """Per task."""
    shared: Floats
    """Per task, the variance of the error that is left and that more answers would not remove."""
    reach: float
    """Standard errors to each end of a 90% interval."""


@dataclass(frozen=True)
class Feature:
    values: Floats
    """Per task."""
    most: float
    """The largest prior standard deviation that makes sense for its coefficient."""


def calibrate(
    features: list[Feature], miss: Floats, trust: Floats, variance: Floats, noise: float
) -> Calibration:
    """`miss` is the expert's value less the crowd's, and counts where `trust` is above 0."""
    inputs = np.stack([feature.values for feature in features], axis=1)
    sizes = np.mean(inputs**2, axis=0) + 1e-12
    most = np.array([feature.most for feature in features]) ** 2
    seen = trust > 0
    x, y, counts, own = inputs[seen], miss[seen], trust[seen], variance[seen]

    shared, typical = SHARED_ERROR * noise, float(np.median(own))
    mean, covariance = np.zeros(len(features)), np.zeros((len(features), len(features)))
    for _ in range(ROUNDS):
        squared = (y - np.einsum("jk,k->j", x, mean)) ** 2 + _quadratic(x, covariance)
        precision = counts * (TAIL + 1) / (TAIL * (own + shared) + squared)
        observed = (typical + shared) * (precision * squared).sum()
        assumed = PRIOR_TASKS * (typical + SHARED_ERROR * noise)
        shared = max((observed + assumed) / (counts.sum() + PRIOR_TASKS) - typical, 0.0)
        # A feature is expected to explain about as much as is left unexplained.
        expected = np.minimum((typical + shared) / sizes, most)
        prior = (COEFFICIENT_TAIL * expected + mean**2 + np.diag(covariance)) / (
            COEFFICIENT_TAIL + 1
        )
        information = np.einsum("j,jk,jl->kl", precision, x, x)
        covariance = np.linalg.inv(information + np.diag(1 / prior + 1e-9 * np.diag(information)))
        mean = np.einsum("kl,jl,j->k", covariance, x, precision * y)

    correction, unsure = np.einsum("jk,k->j", inputs, mean), _quadratic(inputs, covariance)
    # What each expert's task would have missed by, had it been left out of the fit.
    left_out = (y - correction[seen]) / np.maximum(1 - precision * unsure[seen], 0.05)
    reach = _reach(np.abs(left_out) / np.sqrt(own + shared + unsure[seen]))
    return Calibration(mean, correction, shared + unsure, reach)


def _quadratic(inputs: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.einsum("jk,jk->j", np.einsum("jk,kl->jl", inputs, matrix), inputs))


def _reach(errors: Floats) -> float:
    """The conformal quantile of standardised errors, held near the default when they are few."""
    place = COVERAGE * (len(errors) + 1)
    found = np.interp(place, np.arange(1, len(errors) + 1), np.sort(errors))
    least = REACH * min(1, np.sqrt(PRIOR_TASKS / len(errors)))
    return float(np.clip(found, least, WIDEST * REACH))
