"""Whether a category's errors are additive or multiplicative.

Guesses of a count or a price miss by a factor, and are combined as logarithms. The form is the one
under which the answers are likelier, given each task's median (as in Box and Cox, 1964).
"""

from dataclasses import dataclass

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.scales import differs, sample
from crowdmatch.models.arrays import Floats

STRAY = 0.05
"""The share of answers that may be 0 or of the other sign, where errors are multiplicative."""
CLEAR = 3.0
"""Standard errors by which logarithms must fit better (Vuong's test)."""
LARGEST = 1e200
"""Intervals that are a multiple of a larger value could overflow."""


@dataclass(frozen=True)
class Transform:
    """`asinh(x / knee)`, a logarithm that passes through 0. Without a knee, `x` as it is."""

    knee: float | None = None

    def forward(self, x: Floats) -> Floats:
        if self.knee is None:
            return x
        # The quotient itself could overflow.
        size = np.log(np.abs(x) / 2 + self.unit(x) / 2) - np.log(self.knee / 2)
        return np.asarray(np.sign(x) * size)

    def inverse(self, y: Floats) -> Floats:
        if self.knee is None:
            return y
        size = np.exp(np.minimum(np.abs(y) + np.log(self.knee / 2), np.log(LARGEST)))
        return np.asarray(np.sign(y) * size * -np.expm1(-2 * np.abs(y)))

    def unit(self, x: Floats) -> Floats:
        """The derivative of `x` by its transform."""
        return np.ones(len(x)) if self.knee is None else np.hypot(x, self.knee)


IDENTITY = Transform()


def choose_transform(problem: NumberProblem, median: Floats, known: Floats) -> Transform:
    """`known` is each task's gold or review."""
    number, usual = sample(problem.number), median[sample(problem.task)]
    informative = differs(number, usual)
    if not informative.any() or max(np.mean(number > 0), np.mean(number < 0)) < 1 - STRAY:
        return IDENTITY
    if np.abs(median).max() > LARGEST:
        return IDENTITY
    # The knee lies below nearly every value, the experts' too, since their unit may be another.
    small = np.quantile(np.abs(number[number != 0]), 0.01)
    logarithm = Transform(float(np.abs(known[np.abs(known) > 0]).min(initial=small)) / 4)
    number, usual = number[informative], usual[informative]
    gain = _log_density(logarithm, number, usual) - _log_density(IDENTITY, number, usual)
    return logarithm if gain.sum() > CLEAR * np.sqrt((gain**2).sum()) else IDENTITY


def _log_density(transform: Transform, number: Floats, usual: Floats) -> Floats:
    """Under Cauchy noise of one scale, so that typos do not decide."""
    miss = np.abs(transform.forward(number) - transform.forward(usual)) + 1e-300
    scale = np.median(miss)
    density = np.log(scale) - 2 * np.log(np.hypot(scale, miss))
    return np.asarray(density - np.log(transform.unit(number)))
