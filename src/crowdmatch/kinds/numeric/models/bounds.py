"""What keeps a value near its answers, and within the ends and on the steps of a rating scale.

Throughout, `known` is each task's gold or review.
"""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.models.scales import in_scales, sample
from crowdmatch.kinds.numeric.models.ties import Ties
from crowdmatch.models.arrays import Floats

FENCE = 3.0
"""An answer is implausible this many interdecile ranges beyond the category's deciles."""

PILE = 0.05
"""When this share of answers is the lowest or the highest, that is the end of a rating scale."""
MOST_STEPS = 20
LEAST_KNOWN = 5
"""So many tasks show an end, or by their experts' values that truths lie on the steps."""


def plausible_centres(middle: Floats, answers: Floats) -> Floats:
    """Between each task's two middle answers, unless only one of them is plausible."""
    low, high = np.quantile(sample(answers), [0.1, 0.9]) if len(answers) else (0, 0)
    fence = FENCE * (high - low)
    plausible = (low - fence <= middle) & (middle <= high + fence)
    lower, upper = np.where(plausible | ~plausible[::-1], middle, middle[::-1])
    return np.asarray(lower / 2 + upper / 2)


def among_answers(
    problem: NumberProblem, value: Floats, score: Floats, centre: Floats, scale: Floats
) -> Floats:
    """A value stays among its task's answers, and a lone answer among the category's medians.

    `value` and `score` are in scales from the task's centre.
    """
    counts = np.diff(problem.starts)
    answered = counts > 0
    if not answered.any():
        return value
    ends = []
    for extreme in (np.minimum, np.maximum):
        end = in_scales(extreme.reduce(centre[answered]) - centre, scale)
        end[counts > 1] = extreme.reduceat(score, problem.starts[:-1][answered])[
            counts[answered] > 1
        ]
        ends.append(end)
    return np.asarray(np.clip(value, *ends))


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
