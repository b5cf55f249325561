"""Rating scales have ends and steps. In both functions `known` is each task's gold or review."""

from dataclasses import replace

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.problem import NumberFit, NumberProblem

PILE = 0.15
"""When this share of answers is the lowest or the highest, that is the end of a rating scale."""
MOST_STEPS = 20
LEAST_KNOWN = 5
"""So many expert values on the steps show that truths lie on them too."""


def within_ends(problem: NumberProblem, estimate: Floats, known: Floats) -> Floats:
    """Removing a bias must not carry an estimate off the end of the scale."""
    values = np.concatenate([problem.number, known[~np.isnan(known)]])
    low, high = (
        end if np.sum(problem.number == end) > PILE * len(problem.number) else None
        for end in (values.min(), values.max())
    )
    return np.clip(estimate, low, high)


def onto_steps(problem: NumberProblem, fit: NumberFit, known: Floats) -> NumberFit:
    """Where experts only ever give the few values that users do, so does the estimate."""
    known = known[~np.isnan(known)]
    if len(known) < LEAST_KNOWN:
        return fit
    steps = np.unique(problem.number)
    if (
        len(steps) > min(MOST_STEPS, len(problem.number) / MOST_STEPS)
        or not np.isin(known, steps).all()
    ):
        return fit
    estimate = steps[np.searchsorted(steps[:-1] / 2 + steps[1:] / 2, fit.estimate)]
    low, high = np.minimum(fit.low, estimate), np.maximum(fit.high, estimate)
    return replace(fit, estimate=estimate, low=low, high=high)
