"""From a method's estimates to all that a fit holds: intervals, doubt, and each user's error."""

from dataclasses import dataclass

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.models.scales import in_scales
from crowdmatch.kinds.numeric.models.transform import IDENTITY, Transform
from crowdmatch.models.arrays import Floats
from crowdmatch.models.sums import freshness, task_means, user_means
from crowdmatch.settings import Settings

TAIL = 4.0
"""Degrees of freedom of an estimate's error."""
COVERAGE = 0.9
REACH = 1.9
"""Standard errors to each end of a 90% interval, for errors somewhat heavier than normal."""
MATERIAL = 1.6
"""A result is materially off when it misses by this many times the error of a single answer."""
HALF_CREDIT = 2.0
"""An answer gets half credit when it misses by this many times the median miss."""
LEAST_DOUBT = 1e-6
BLUNDER = 0.1
"""The chance that a crowd of one is wildly wrong. That of n users is n times smaller."""
CONFIRMED = 10.0
"""How many times likelier a right review is than a wrong one to land on the estimate."""
OVERRULE = 0.9
"""The crowd overrules a review that is at least this likely to be wrong."""
TYPICAL = 6.0
"""In a user's typical error, no miss counts for more than this many times their usual one."""


@dataclass(frozen=True)
class Posterior:
    """What a method makes of each task's answers. Variances are in squared scales."""

    estimate: Floats
    scale: Floats
    variance: Floats
    """The part of the error that more answers would remove."""
    shared: Floats | float
    """The part that they would not."""
    assumed: float
    """What `shared` is taken to be until experts show otherwise."""
    noise: float
    """Of a typical answer, around the crowd's value."""
    weight: Floats
    reach: float = REACH
    exactness: Floats | None = None
    """Where answers are exact, the chance that the estimate is."""
    rounded: bool = False
    """Whether the truth may lie between exact answers, which then leave the interval open."""
    transform: Transform = IDENTITY
    """Under which the error is symmetric."""
    converged: bool = True
    warnings: tuple[str, ...] = ()


def conclude(
    problem: NumberProblem,
    posterior: Posterior,
    settings: Settings,
    expertise: Floats | None = None,
) -> NumberFit:
    error = np.sqrt(posterior.variance + posterior.shared)
    shown = np.maximum(posterior.shared - posterior.assumed, 0)
    if posterior.exactness is None:
        doubt = _beyond(MATERIAL * np.sqrt(posterior.noise + posterior.shared), error)
        curable = _beyond(MATERIAL * np.sqrt(posterior.noise + shown), np.sqrt(posterior.variance))
    else:
        doubt = curable = 1 - posterior.exactness
        # Once the number itself is 90% sure, the interval closes in on it.
        if not posterior.rounded:
            error = error * np.minimum(doubt / (1 - COVERAGE) + LEAST_DOUBT, 1)
    low, high = _interval(posterior, posterior.reach * error)

    known = problem.expert
    wrong = _chance_wrong(problem, posterior, error, settings.expert_accuracy)
    has_expert = problem.has_expert
    follows = has_expert & (wrong < OVERRULE)
    # Where the expert and the crowd are at odds, the interval holds both and the doubt stays high.
    trusted = has_expert & (wrong <= 1 - COVERAGE)
    estimate = np.where(follows, known, posterior.estimate)
    # Users are charged with a shared error only as far as experts have shown it.
    variance = np.where(follows, 0, np.minimum(error**2, posterior.variance + shown))
    credit, bias, typical, difficulty = _score_answers(problem, posterior, estimate, variance)
    return NumberFit(
        estimate=estimate,
        low=np.where(trusted, known, np.fmin(low, known)),
        high=np.where(trusted, known, np.fmax(high, known)),
        doubt=np.where(has_expert, np.minimum(wrong, 0.5), np.maximum(doubt, LEAST_DOUBT)),
        settled=np.where(has_expert, wrong, curable) <= 1 - settings.settled_confidence + 1e-9,
        difficulty=difficulty,
        weight=posterior.weight,
        credit=credit,
        bias=bias,
        error=typical,
        expertise=expertise,
        converged=posterior.converged,
        warnings=posterior.warnings,
    )


def _interval(posterior: Posterior, reach: Floats) -> tuple[Floats, Floats]:
    estimate, transform = posterior.estimate, posterior.transform
    middle, reach = (
        transform.forward(estimate),
        reach * (posterior.scale / transform.unit(estimate)),
    )
    low, high = transform.inverse(middle - reach), transform.inverse(middle + reach)
    return np.minimum(low, estimate), np.maximum(high, estimate)


def _beyond(distance: Floats, error: Floats) -> Floats:
    """The chance of missing by more than `distance`. For this `TAIL` it has a closed form."""
    sine = distance / np.hypot(distance, 2 * np.maximum(error, LEAST_DOUBT * distance))
    return np.asarray((1 - sine) ** 2 * (2 + sine) / 2)


def _chance_wrong(
    problem: NumberProblem, posterior: Posterior, error: Floats, accuracy: float
) -> Floats:
    """Per task, that its review is wrong. It is 0 without one."""
    wrong = np.zeros(problem.n_tasks)
    tasks = np.flatnonzero(problem.has_review)
    answers = np.diff(problem.starts)[tasks]
    distance = in_scales(problem.review[tasks] - posterior.estimate[tasks], posterior.scale[tasks])
    # How much likelier this distance is from a right review than from one that is wildly off.
    near = CONFIRMED / (1 + (distance / (posterior.reach * error[tasks] + LEAST_DOUBT)) ** 2) ** 1.5
    support = np.where(answers > 0, near + BLUNDER / np.maximum(answers, 1), 1)
    wrong[tasks] = (1 - accuracy) / (1 - accuracy + accuracy * support)
    return wrong


def _score_answers(
    problem: NumberProblem, posterior: Posterior, estimate: Floats, variance: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each answer's credit, each user's bias and error, and each task's difficulty."""
    scale, fresh = posterior.scale[problem.task], freshness(problem) + 1e-100
    miss = problem.number - estimate[problem.task]
    # The estimate's own variance is added, since it leans toward the answers that made it.
    squared = in_scales(miss, scale) ** 2 + variance[problem.task]
    usual = max(float(np.median(squared)) if len(squared) else 0, 1e-6)
    credit = 1 / (1 + squared / (HALF_CREDIT**2 * usual))
    size = np.sqrt(squared) * scale
    most = TYPICAL * np.exp(user_means(problem, np.log(size + 1e-3 * scale), fresh))
    error = user_means(problem, np.minimum(size, most[problem.user]), fresh)
    bias = user_means(problem, miss, fresh * posterior.weight)
    return credit, bias, error, task_means(problem, 1 - credit)
