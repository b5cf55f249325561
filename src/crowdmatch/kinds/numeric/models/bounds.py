"""What keeps a value near its answers, whatever is learnt about the users."""

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.scales import in_scales, sample
from crowdmatch.models.arrays import Floats

FENCE = 3.0
"""An answer is implausible this many interdecile ranges beyond the category's deciles."""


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
