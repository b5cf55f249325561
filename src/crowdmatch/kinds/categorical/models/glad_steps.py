"""The E and M steps of GLAD and EFusion."""

import math
from typing import NamedTuple

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_VALUE

# Alpha and beta move at once, so each goes only part of the way that would suit it alone.
STEP_SIZE = 0.7
# As shares of beta itself, and of its prior mean.
LONGEST_BETA_STEP, LEAST_BETA = 0.25, 1e-3


class GladData(NamedTuple):
    starts: Counts
    user: Codes
    chosen: Codes
    label_starts: Counts
    log_rivals: Floats
    """Per task."""
    log_prior: Floats
    """Per candidate."""
    review: Codes
    """Per task, the candidate that the expert chose."""
    expert_alpha: float


@kernel
def expect(
    tasks: GladData, alpha: Floats, beta: Floats, chance: Floats, low: int, high: int
) -> float:
    """The E step, into `chance`. Gives how far the chances moved."""
    starts, user, chosen, label_starts, log_rivals, log_prior, review, expert_alpha = tasks
    score, moved = np.empty(label_starts[high] - label_starts[low]), 0.0
    for task in range(low, high):
        first, size = label_starts[task], label_starts[task + 1] - label_starts[task]
        ease, rivals = 1 / beta[task], log_rivals[task]
        for option in range(size):
            score[option] = log_prior[first + option]
        for answer in range(starts[task], starts[task + 1]):
            score[chosen[answer] - first] += alpha[user[answer]] * ease + rivals
        if review[task] != NO_VALUE:
            score[review[task] - first] += expert_alpha * ease + rivals
        highest, total = score[:size].max(), 0.0
        for option in range(size):
            score[option] = math.exp(score[option] - highest)
            total += score[option]
        for option in range(size):
            moved += abs(score[option] / total - chance[first + option])
            chance[first + option] = score[option] / total
    return moved


@kernel
def climb(
    tasks: GladData,
    alpha: Floats,
    beta: Floats,
    chance: Floats,
    beta_mean: float,
    beta_precision: float,
    next_beta: Floats,
    low: int,
    high: int,
) -> tuple[Floats, Floats]:
    """The M step: up the gradient, scaled by Fisher information.

    Beta's step goes into `next_beta`. Gives alpha's slope and curvature, without its prior.
    """
    starts, user, chosen, _, _, _, review, expert_alpha = tasks
    slope, curvature = np.zeros(len(alpha)), np.zeros(len(alpha))
    for task in range(low, high):
        ease = 1 / beta[task]
        beta_slope, beta_curvature = (beta_mean - beta[task]) * beta_precision, beta_precision
        for answer in range(starts[task], starts[task + 1] + (review[task] != NO_VALUE)):
            by_expert = answer == starts[task + 1]
            logit = ease * (expert_alpha if by_expert else alpha[user[answer]])
            right = 1 / (1 + math.exp(-logit))
            surprise = chance[review[task] if by_expert else chosen[answer]] - right
            information = right * (1 - right) * ease**2
            beta_slope -= surprise * logit * ease
            beta_curvature += information * logit**2
            if not by_expert:
                slope[user[answer]] += surprise * ease
                curvature[user[answer]] += information
        longest = LONGEST_BETA_STEP * beta[task]
        step = min(max(STEP_SIZE * beta_slope / beta_curvature, -longest), longest)
        next_beta[task] = max(beta[task] + step, LEAST_BETA * beta_mean)
    return slope, curvature
