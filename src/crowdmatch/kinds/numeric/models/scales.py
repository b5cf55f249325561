"""How far answers usually disagree on a task of each size.

Tasks borrow from those nearest in value, so the noise may follow the value in any way.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.sums import task_medians, totals

Item = TypeVar("Item", bound=np.generic)

ROUNDING = 1e-13
# Of a standard normal's size: its median, its geometric mean, and the variance of its logarithm.
MEDIAN = 0.67
GEOMETRIC_MEAN = 0.53
LOG_VARIANCE = 1.23
TYPO = 20.0
"""No answer counts for more than this many times its own task's scale."""
FLUKE = 500.0
"""A task's own scale overrules its neighbours' when chance would give it once in this many."""
UNSEEN_NOISE = 0.1
"""Where no answers disagree, this share of their range stands in for the scale."""
GROSS = 5.0
"""A miss of more scales than this is a blunder, whose size says nothing more."""
FARTHEST = 1e6


def differs(left: Floats, right: Floats) -> Mask:
    """Unequal by more than rounding. NaN differs from nothing."""
    return np.abs(left - right) > ROUNDING * np.abs(left)


def sample(values: NDArray[Item]) -> NDArray[Item]:
    """Evenly spaced, and enough for a quantile or a test."""
    return values[:: 1 + len(values) // 50_000]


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
    # Three answers or more give a task its own scale: against a typo, or neighbours unlike it.
    answers = np.diff(problem.starts)
    own = task_medians(problem, distance) * (answers > 2) / MEDIAN
    leeway = 0.5 + FLUKE ** (1 / np.maximum(answers // 2, 1))
    capped = np.where(
        (own > 0)[problem.task], np.minimum(distance, TYPO * own[problem.task]), distance
    )
    logs = totals(problem.task, np.log(np.where(disagrees, capped, 1)), problem.n_tasks)
    counts = totals(problem.task, disagrees.astype(np.float64), problem.n_tasks)
    pooled = _pool(centre, logs, counts, answers > 1)
    return np.where(own > 0, np.clip(pooled, own / np.minimum(leeway, TYPO), own * leeway), pooled)


def _unseen_scale(number: Floats) -> float:
    extent = float(np.ptp(number) or abs(number[0])) if len(number) else 0.0
    return UNSEEN_NOISE * (extent or 1.0)


def _pool(centre: Floats, logs: Floats, counts: Floats, compared: Mask) -> Floats:
    """The scale among each task's neighbours, or the overall one if they differ by chance."""
    order = np.flatnonzero(compared)[np.argsort(centre[compared], kind="stable")]
    levels, place = np.unique(centre, return_inverse=True)
    first, end, radius = (part[place] for part in _neighbourhoods(centre[order], levels))
    overall = logs.sum() / counts.sum()
    excess, size = (
        np.concatenate([[0], np.cumsum(values[order])])
        for values in (logs - overall * counts, counts)
    )
    pooled = np.maximum(size[end] - size[first], 1)
    local = (excess[end] - excess[first]) / pooled
    # Answers to one task are not independent, hence twice the variance.
    by_chance = 2 * LOG_VARIANCE / pooled
    # Only a difference well beyond chance is believed.
    real = max(float(np.mean((local**2 - 2 * by_chance)[counts > 0])), 0.0)
    scale = np.exp(overall + local * real / (real + by_chance)) / GEOMETRIC_MEAN
    # Where nobody disagrees, the noise of far larger tasks must not reach.
    unseen = np.clip(UNSEEN_NOISE * radius, scale / FARTHEST, scale)
    return np.asarray(np.where(size[end] > size[first], scale, unseen))


def _neighbourhoods(ordered: Floats, levels: Floats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per level, the slice of `ordered` with its nearest values and their ties, and its radius."""
    size = min(int(2 * np.sqrt(len(ordered))), (len(ordered) + 1) // 2)
    start = np.searchsorted(ordered[:-size] / 2 + ordered[size:] / 2, levels)
    radius = np.maximum(np.abs(levels - ordered[start]), np.abs(ordered[start + size - 1] - levels))
    reach = radius * (1 + 1e-6) + ROUNDING * np.abs(levels)
    first = np.searchsorted(ordered, levels - reach)
    return first, np.searchsorted(ordered, levels + reach, "right"), radius
