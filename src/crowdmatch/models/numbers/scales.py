"""How far answers usually disagree on a task of each size.

Tasks borrow from those nearest in value. That lets truths near 10 and near a million share a
category without logarithms, which would not survive a shift or a negative number.
"""

import numpy as np

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.problem import NumberProblem
from crowdmatch.models.sums import task_medians, totals

ROUNDING = 1e-13
# The geometric mean of a standard normal's size, and the variance of its logarithm.
GEOMETRIC_MEAN = 0.53
LOG_VARIANCE = 1.23
# How far a scale may lie below and above the task's own median deviation.
LEAST_OF_OWN, MOST_OF_OWN = 0.2, 30.0
UNSEEN_NOISE = 0.1
"""Where no answers disagree, this share of their range stands in for the scale."""
GROSS = 5.0
"""A miss of more scales than this is a blunder, whose size says nothing more."""
FARTHEST = 1e6


def differs(left: Floats, right: Floats) -> Mask:
    """Unequal by more than rounding. NaN differs from nothing."""
    return np.abs(left - right) > ROUNDING * np.abs(left)


def in_scales(distance: Floats, scale: Floats) -> Floats:
    """Cut off at a distance where nothing overflows and all weight is long gone."""
    return np.clip(distance, -FARTHEST * scale, FARTHEST * scale) / scale


def task_scales(problem: NumberProblem, centre: Floats) -> Floats:
    """Per task, always positive. For normal noise it is about one standard deviation."""
    number, usual = problem.number, centre[problem.task]
    disagrees = differs(number, usual)
    if not disagrees.any():
        return np.full(problem.n_tasks, _unseen_scale(number))
    distance = np.abs(number - usual) * disagrees
    # Three answers or more give a task's own say: against a typo, or neighbours of another size.
    own = task_medians(problem, distance) * (np.diff(problem.starts) > 2)
    least, most = LEAST_OF_OWN * own, np.where(own > 0, MOST_OF_OWN * own, np.inf)
    capped = np.where(disagrees, np.minimum(distance, most[problem.task]), 1)
    logs = totals(problem.task, np.log(capped), problem.n_tasks)
    counts = totals(problem.task, disagrees.astype(np.float64), problem.n_tasks)
    return np.asarray(np.clip(np.exp(_smooth(centre, logs, counts)) / GEOMETRIC_MEAN, least, most))


def _unseen_scale(number: Floats) -> float:
    extent = float(np.ptp(number) or abs(number[0])) if len(number) else 0.0
    return UNSEEN_NOISE * (extent or 1.0)


def _smooth(centre: Floats, logs: Floats, counts: Floats) -> Floats:
    """The mean log among each task's neighbours, or the overall one if they differ by chance."""
    seen = np.flatnonzero(counts)
    order = seen[np.argsort(centre[seen], kind="stable")]
    levels, place = np.unique(centre, return_inverse=True)
    first, end = _neighbourhoods(centre[order], levels)
    overall = logs.sum() / counts.sum()
    excess, size = (
        np.concatenate([[0], np.cumsum(values[order])])
        for values in (logs - overall * counts, counts)
    )
    pooled = (size[end] - size[first])[place]
    local = (excess[end] - excess[first])[place] / pooled
    # Answers to one task are not independent, hence twice the variance.
    by_chance = 2 * LOG_VARIANCE / pooled
    # Only a difference well beyond chance is believed.
    real = max(float(np.mean(local[seen] ** 2 - 2 * by_chance[seen])), 0.0)
    return np.asarray(overall + local * real / (real + by_chance))


def _neighbourhoods(ordered: Floats, levels: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Per level, the slice of `ordered` that holds its nearest values, with all their ties."""
    size = min(int(2 * np.sqrt(len(ordered))), (len(ordered) + 1) // 2)
    first = np.searchsorted(ordered[:-size] / 2 + ordered[size:] / 2, levels)
    radius = np.maximum(np.abs(levels - ordered[first]), np.abs(ordered[first + size - 1] - levels))
    radius = radius * (1 + 1e-6) + ROUNDING * np.abs(levels)
    return np.searchsorted(ordered, levels - radius), np.searchsorted(
        ordered, levels + radius, "right"
    )
