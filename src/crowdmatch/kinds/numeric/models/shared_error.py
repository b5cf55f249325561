"""The error that a whole crowd shares: assumed without gold, and learnt from gold and reviews.

Estimates and scales here are on the transformed axis.
"""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.numeric.models.gold_weights import second_opinion
from crowdmatch.kinds.numeric.models.posterior import TAIL, Posterior
from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.regression import Regression, calibrate
from crowdmatch.kinds.numeric.models.scales import FARTHEST, GROSS, in_scales
from crowdmatch.kinds.numeric.models.student_t import StudentFit
from crowdmatch.kinds.numeric.models.transform import IDENTITY, Transform
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.sums import freshness, task_means, totals
from crowdmatch.settings import Settings

SHARED_ERROR = 0.75
"""The variance that a task's answers are assumed to share, over the variance among them."""
UNEXPLAINED = 1 / 3
"""The part of that which no correction is expected to remove."""
OFFSET = 1.75
"""The prior standard deviation of the crowd's offset, over that of its answers."""
BLEND = 0.4
"""The prior standard deviation of how far toward another opinion the truth lies."""
OTHER_UNIT = 0.003
"""The prior odds that the experts measure in another unit."""
ENOUGH_TASKS = 10
"""Fewer experts' tasks often miss to one side by luck, so a correction needs more from each."""
OVERTURNED = 2.0
"""A typical correction of this many standard deviations of the answers needs a look."""


def assume(crowd: StudentFit, centre: Floats, scale: Floats, transform: Transform) -> Posterior:
    """People who differ this much among themselves are, as a whole, about as far from the truth."""
    shared = SHARED_ERROR * crowd.spread
    return Posterior(
        estimate=centre + scale * crowd.value,
        scale=scale,
        variance=crowd.variance,
        shared=shared,
        assumed=shared,
        noise=crowd.noise,
        weight=crowd.weight,
        transform=transform,
        converged=crowd.converged,
    )


def expert_trust(problem: NumberProblem, settings: Settings) -> Floats:
    """Per task, how much it says about the crowd's error. It is 0 without an expert's value."""
    expert = problem.has_gold + settings.expert_accuracy * problem.has_review
    if not expert.any():
        return np.zeros(problem.n_tasks)
    trust = expert * task_means(problem, freshness(problem))
    # Student's t can discard one task in TAIL + 1. If the rest are one value, so is every truth.
    _, value = np.unique(problem.expert[expert > 0], return_inverse=True)
    same = np.bincount(value, trust[expert > 0])
    allowed = np.maximum((TAIL - 1) * (same.sum() - same), 1)
    trust[expert > 0] *= (allowed / np.maximum(same, allowed))[value]
    return np.asarray(trust)


def correct(
    problem: NumberProblem,
    posterior: Posterior,
    crowd: StudentFit,
    score: Floats,
    prior: Floats,
    truth: Floats,
    trust: Floats,
) -> Posterior:
    """`score` and `truth` are the answers' and the experts' distances from each task's median."""
    opinion, opinion_weight = second_opinion(problem, score, prior, crowd, truth, trust)
    mean = task_means(problem, np.clip(score, -GROSS, GROSS), prior)
    regressions = _regressions(
        problem, posterior, crowd, trust > 0, [opinion - crowd.value, mean - crowd.value]
    )
    found = calibrate(regressions, truth - crowd.value, trust, crowd.variance)
    estimate = posterior.estimate + posterior.scale * found.correction
    variance = np.minimum(posterior.variance, found.variance)
    part = np.clip(found.coefficients[0][0], 0, 1)
    return replace(
        posterior,
        estimate=estimate,
        variance=variance,
        shared=found.variance - variance,
        reach=found.reach,
        weight=(1 - part) * _shares(problem, crowd.weight)
        + part * _shares(problem, opinion_weight),
        converged=posterior.converged and found.converged,
        warnings=_warnings(problem, posterior, found.correction / np.sqrt(crowd.spread), estimate),
    )


def _regressions(
    problem: NumberProblem,
    posterior: Posterior,
    crowd: StudentFit,
    seen: Mask,
    opinions: list[Floats],
) -> list[Regression]:
    """A bias about as large as the answers' spread, and a change of unit of any size."""
    answered = np.diff(problem.starts) > 0
    scale, estimate = posterior.scale, posterior.estimate
    unit = answered * scale[answered].min() / scale
    usual = np.clip(estimate, *np.quantile(estimate[answered], [0.01, 0.99], method="nearest"))
    middle = np.average(usual, weights=unit**2)
    # Holding tasks out does not test a slope far beyond them, so it stops one range of them away.
    low, high = usual[seen].min(), usual[seen].max()
    level = answered * in_scales(
        np.clip(usual, low - (high - low), high + (high - low)) - middle, scale
    )
    offset = OFFSET * np.sqrt(crowd.spread)
    # The slope moves a typical task no more than the offset does.
    slope = offset / max(offset, np.sqrt(np.mean(level[answered] ** 2)))
    unexplained = UNEXPLAINED * posterior.assumed
    doubt = min(float(seen.sum()) / ENOUGH_TASKS, 1.0) ** 2
    bias = Regression(
        features=np.stack([*opinions, np.ones(len(level)), level], axis=1),
        prior_sd=np.array([BLEND, BLEND, offset, slope]),
        shared=unexplained,
        leeway=1.2,
        odds=doubt,
    )
    # A line through two values cannot be checked.
    if len(np.unique(problem.expert[seen])) < 3:
        return [bias]
    # Among logarithms a unit is an offset, and a slope would only magnify the crowd's blunders.
    line = estimate if posterior.transform is IDENTITY else usual
    other_unit = Regression(
        features=np.stack([unit, in_scales(line - middle, scale)], axis=1),
        prior_sd=np.full(2, FARTHEST),
        shared=unexplained,
        leeway=3.0,
        odds=OTHER_UNIT * doubt,
    )
    return [bias, other_unit]


def _warnings(
    problem: NumberProblem, before: Posterior, moved: Floats, estimate: Floats
) -> tuple[str, ...]:
    """`moved` is each task's correction, in standard deviations of the answers."""
    tasks = np.flatnonzero(np.diff(problem.starts))
    typical = tasks[np.argpartition(np.abs(moved[tasks]), len(tasks) // 2)[len(tasks) // 2]]
    if abs(moved[typical]) < OVERTURNED:
        return ()
    old, new = before.transform.inverse(np.array([before.estimate[typical], estimate[typical]]))
    return (
        f"Gold and reviews overturned the crowd's numbers: where the crowd says {old:.5g}, the "
        f"estimate is {new:.5g}. Check that they are right, and in the same unit as the answers.",
    )


def _shares(problem: NumberProblem, weight: Floats) -> Floats:
    return weight / totals(problem.task, weight, problem.n_tasks)[problem.task]
