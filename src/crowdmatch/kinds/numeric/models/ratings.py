"""Rating scales have ends and steps. Throughout, `known` is each task's gold or review."""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.models.ties import Ties
from crowdmatch.models.arrays import Floats

PILE = 0.05
"""When this share of answers is the lowest or the highest, that is the end of a rating scale."""
MOST_STEPS = 20
LEAST_KNOWN = 5
"""So many tasks show an end, or by their experts' values that truths lie on the steps."""


def scale_ends(ties: Ties, known: Floats) -> tuple[float, float]:
    """The lowest and highest value where answers pile up on them, and otherwise infinite."""
    values = np.concatenate([ties.number, known[~np.isnan(known)]])
    bottom, top = values.min(), values.max()

    def is_end(value: float) -> bool:
        pile = ties.size[ties.number == value]
        return bool(
            bottom < top and len(pile) >= LEAST_KNOWN and pile.sum() > PILE * ties.size.sum()
        )

    return bottom if is_end(bottom) else -np.inf, top if is_end(top) else np.inf


def within_ends(ties: Ties, fit: NumberFit, known: Floats) -> NumberFit:
    """Neither an estimate nor its interval runs off the end of the scale."""
    ends = scale_ends(ties, known)
    estimate, low, high = (np.clip(part, *ends) for part in (fit.estimate, fit.low, fit.high))
    return replace(fit, estimate=estimate, low=low, high=high)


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
