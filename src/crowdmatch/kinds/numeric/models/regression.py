"""Regress what the crowd missed by on features of each task.

    expert[j] - crowd[j] = features[j] . coefficients + sqrt(variance[j]) * Student's t

The misses have heavy tails, so a wrong review does little harm. Several forms of this regression
are fitted, and each counts by how well it predicts every expert's value from the others. One form
corrects nothing, so a crowd without bias is left alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import beta, softmax

from crowdmatch.kinds.numeric.models.posterior import COVERAGE, REACH, TAIL
from crowdmatch.kinds.numeric.models.scales import FARTHEST
from crowdmatch.models.arrays import Floats

MOST_ROUNDS = 1_000
TOLERANCE = 3e-3
LEAST_NOISE = 0.1
"""The least share of the crowd's own variance that is left in the corrected value."""
BLUNDER = 0.005
"""The chance of a blunder, on each side, for each factor of e in its size."""
FEW_TASKS = 5
"""Up to so many experts' tasks cannot narrow an interval below the default reach."""
WIDEST = 4.0
"""Among few reviews one wrong one sets the quantile, so it is held to this many defaults."""


@dataclass(frozen=True)
class Regression:
    features: Floats
    """A row per task. The last column is the crowd's value, so its coefficient is a slope."""
    prior_sd: Floats
    """Per feature, of its coefficient."""
    shared: float
    """The variance that the features are expected to leave, beside that of the crowd's value."""
    leeway: float
    """The prior standard deviation of the logarithm of the whole variance."""
    odds: float
    """Prior odds against no correction."""


@dataclass(frozen=True)
class Correction:
    correction: Floats
    variance: Floats
    """Per task, of the error that is left."""
    reach: float
    """Standard errors to each end of a 90% interval."""
    coefficients: list[Floats]
    """Per regression, times its weight."""
    converged: bool


@dataclass(frozen=True)
class _Prediction:
    """Per task. For an expert's task it is made without that task."""

    mean: Floats
    variance: Floats
    coefficients: Floats
    converged: bool = True


def calibrate(
    regressions: Sequence[Regression], miss: Floats, trust: Floats, variance: Floats
) -> Correction:
    """`miss` is the expert's value less the crowd's, and counts by `trust`."""
    seen = trust > 0
    fitted = [_Prediction(np.zeros(len(miss)), variance, np.zeros(0))]
    fitted += [_regress(regression, miss, trust, variance) for regression in regressions]
    means = np.stack([fit.mean for fit in fitted])
    variances = np.stack([fit.variance for fit in fitted])
    density = _log_density(miss[seen] - means[:, seen], variances[:, seen])
    # The variances were fitted to these tasks too, so one task's worth of their evidence is spent.
    evidence = (trust[seen] * density).sum(axis=1) * (1 - 1 / trust.sum())
    weight = softmax(evidence + np.log([1, *(regression.odds for regression in regressions)]))
    # A form that is all but ruled out may still be wild enough to move the average.
    weight[weight < 0.01] = 0
    weight /= weight.sum()
    correction = np.einsum("f,fj->j", weight, means)
    left = np.einsum("f,fj->j", weight, variances + (means - correction) ** 2)
    return Correction(
        correction,
        left,
        _reach(np.abs(miss - correction)[seen] / np.sqrt(left[seen])),
        [share * fit.coefficients for share, fit in zip(weight[1:], fitted[1:], strict=True)],
        all(fit.converged for fit in fitted),
    )


def _regress(regression: Regression, miss: Floats, trust: Floats, variance: Floats) -> _Prediction:
    """Variational EM for the coefficients, each task's weight and the variance that is left."""
    seen = trust > 0
    features = regression.features * regression.prior_sd
    x, y, counts, own = features[seen], miss[seen], trust[seen], variance[seen]
    typical = float(np.median(own))

    def left(own: Floats, log_total: float) -> Floats:
        """What exceeds a typical task's own variance is shared. Less than that scales it down."""
        total = np.exp(log_total)
        return np.asarray(own * min(total / typical, 1) + max(total - typical, 0))

    expected = log_total = np.log(typical + regression.shared)
    # Starting from the prior, a far value is an outlier until others bear it out.
    squared = y**2
    converged, before = False, np.zeros(len(y))
    for _ in range(MOST_ROUNDS):
        precision = counts * (TAIL + 1) / (TAIL * left(own, log_total) + squared)
        information = np.einsum("j,jk,jl->kl", precision, x, x)
        covariance = np.linalg.inv(information + np.diag(1 + 1e-12 * np.diag(information)))
        mean = np.einsum("kl,l->k", covariance, np.einsum("jk,j->k", x, precision * y))
        fit = np.einsum("jk,k->j", x, mean)
        squared = (y - fit) ** 2 + _quadratic(x, covariance)
        # A Newton step, damped so that it never exceeds a factor of e.
        observed, free = (precision * squared).sum() / 2, counts.sum() / 2
        slope = observed - free - (log_total - expected) / regression.leeway**2
        step = slope / (max(observed, free) + 1 / regression.leeway**2)
        # Most misses may be exactly 0, which does not make the crowd's noise vanish on the rest.
        least = LEAST_NOISE * typical * (1 + mean[-1] * regression.prior_sd[-1]) ** 2
        step = max(step, np.log(least + typical / FARTHEST**3) - log_total)
        log_total += step
        converged = step**2 + np.mean(precision * (fit - before) ** 2) < TOLERANCE**2
        if converged:
            break
        before = fit
    predicted, unsure = np.einsum("jk,k->j", features, mean), _quadratic(features, covariance)
    # Leaving a task out of a linear fit divides its residual by one less its leverage.
    rest = np.maximum(1 - precision * unsure[seen], 1e-9)
    predicted[seen] = y - (y - fit) / rest
    unsure[seen] /= rest
    return _Prediction(
        predicted, left(variance, log_total) + unsure, mean * regression.prior_sd, converged
    )


def _log_density(miss: Floats, variance: Floats) -> Floats:
    """Student's t, or a blunder by the expert or the crowd, which is of any order of magnitude."""
    error = np.sqrt(variance)
    ordinary = -(TAIL + 1) / 2 * np.log1p((miss / error) ** 2 / TAIL)
    ordinary -= np.log(error * np.sqrt(TAIL) * beta(1 / 2, TAIL / 2))
    return np.asarray(np.logaddexp(ordinary, np.log(BLUNDER / (np.abs(miss) + error))))


def _quadratic(inputs: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.einsum("jk,jk->j", np.einsum("jk,kl->jl", inputs, matrix), inputs))


def _reach(errors: Floats) -> float:
    """What covers the held-out standardised errors, held near the default when they are few."""
    found = np.quantile(errors, COVERAGE, method="median_unbiased")
    least = REACH * min(1, np.sqrt(FEW_TASKS / len(errors)))
    return float(np.clip(found, least, WIDEST * REACH))
