"""What the answers alone say: each task's value, and each user's bias and noise.

    answer[i, j] = value[j] + bias[i] + noise[i] * Student's t

All of it is in units of the task's scale. It is fitted by variational EM, so a user is never
rewarded for agreeing with a value that is mostly their own answer.
"""

from dataclasses import dataclass

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.sums import freshness, totals

MOST_ROUNDS = 200
TOLERANCE = 0.02
"""A round that moves the values by less, in standard errors, and the log noise too, is the last."""
TAIL = 4.0
"""Degrees of freedom of the noise."""
NOISE_PRIOR = 10.0
"""Answers after which a user's own noise counts as much as the crowd's."""
BIAS_PRIOR = 0.1
"""The variance of biases expected before any is seen, as a share of that of the noise."""
FAR_BIAS = 3.0
"""A bias of this many standard deviations is the user's fault, and does not move the centre."""
STEP = 0.8
"""All biases move at once, so two users who only meet each other would swap at a full step."""
LEAST_NOISE, MOST_NOISE = 1e-6, 3.0
"""Scales are robust, so a typical noise far above 1 would be the work of a few blunders."""


@dataclass(frozen=True)
class StudentFit:
    value: Floats
    variance: Floats
    """Per task, of `value`."""
    weight: Floats
    """Per answer."""
    noise: float
    """The variance of a typical user's answer."""
    spread: float
    """The variance among a task's answers: noise and biases."""
    converged: bool


@dataclass(frozen=True)
class _Biases:
    mean: Floats
    variance: Floats
    among_users: float


def fit_student_t(
    problem: NumberProblem, score: Floats, prior: Floats, least_noise: float
) -> StudentFit:
    """`score` is each answer's distance from its task's median, and `prior` its prior weight."""
    fresh, weight = freshness(problem), np.empty(len(score))
    value, variance = np.zeros(problem.n_tasks), np.zeros(problem.n_tasks)
    biases = _Biases(np.zeros(problem.n_users), np.zeros(problem.n_users), BIAS_PRIOR)
    noise, relative = 1.0, np.ones(problem.n_users)
    converged = False
    for _ in range(MOST_ROUNDS):
        users = np.stack([biases.mean, biases.variance, noise * relative], axis=1)
        sums = np.zeros((problem.n_users, 4))
        moved = _sweep(
            problem.starts, problem.user, score, prior, fresh, users, value, variance, weight, sums
        )
        answers, surprise, information, gradient = sums.T
        growth = (surprise.sum() + 1) / (answers.sum() + 1)
        relative = (NOISE_PRIOR + surprise * relative / growth) / (NOISE_PRIOR + answers)
        before, noise = noise, min(max(noise * growth, least_noise, LEAST_NOISE), MOST_NOISE)
        biases = _update_biases(biases, information, gradient, noise)
        converged = moved / problem.n_tasks + np.log(noise / before) ** 2 < TOLERANCE**2
        if converged:
            break
    miss = score - biases.mean[problem.user] - value[problem.task]
    spread = max(min(noise, before * growth), LEAST_NOISE) + biases.among_users
    return StudentFit(
        value, variance * _discord(problem, miss, weight), weight, noise, spread, converged
    )


def _discord(problem: NumberProblem, miss: Floats, weight: Floats) -> Floats:
    """Per task, how much more its answers disagree than these users' answers usually do."""
    surprise = totals(problem.task, weight * miss**2, problem.n_tasks)
    return (TAIL + surprise) / (TAIL - 1 + np.diff(problem.starts))


def _update_biases(old: _Biases, information: Floats, gradient: Floats, noise: float) -> _Biases:
    if not information.any():
        return old
    middling = np.sort(np.abs(old.mean))[len(old.mean) // 2]
    limit = FAR_BIAS * max(noise**0.5, middling / 2)
    ordinary = np.exp(-((old.mean / limit) ** 2) / 2)
    variance = 1 / (information + 1 / (old.among_users + (1 - ordinary) * old.mean**2))
    mean = old.mean + STEP * (variance * (gradient + information * old.mean) - old.mean)
    # Answers cannot tell a shift of all biases from a shift of all values, so centre them.
    learnt = variance * information
    counted = ordinary * learnt
    mean -= learnt * (counted * mean).sum() / ((counted * learnt).sum() + 1e-12)
    among_users = ((ordinary * mean**2).sum() + BIAS_PRIOR * noise) / (counted.sum() + 1)
    return _Biases(mean, variance, among_users)


@kernel
def _sweep(
    starts: Counts,
    user: Codes,
    score: Floats,
    prior: Floats,
    fresh: Floats,
    users: Floats,
    value: Floats,
    variance: Floats,
    weight: Floats,
    sums: Floats,
) -> float:
    """Reweigh each task's answers, move its value, and add up what that says about its users.

    A row of `users` is a bias, its variance and the noise. A row of `sums` is answers, their
    squared misses over the noise, and the curvature and slope of the likelihood in the bias.
    It returns the summed squares of the moves, in standard errors.
    """
    moved = 0.0
    for task in range(len(value)):
        first, end = starts[task], starts[task + 1]
        if first == end:
            continue
        total, moment = 0.0, 0.0
        for answer in range(first, end):
            who = user[answer]
            corrected = score[answer] - users[who, 0]
            squared = (corrected - value[task]) ** 2 + variance[task] + users[who, 1]
            weight[answer] = prior[answer] * (TAIL + 1) / (TAIL * users[who, 2] + squared)
            total += weight[answer]
            moment += weight[answer] * corrected
        moved += total * (moment / total - value[task]) ** 2
        value[task], variance[task] = moment / total, 1 / total
        if end - first == 1:
            continue
        for answer in range(first, end):
            who, counts = user[answer], fresh[answer] * weight[answer]
            miss = score[answer] - users[who, 0] - value[task]
            sums[who, 0] += fresh[answer] * prior[answer]
            sums[who, 1] += counts * (miss**2 + variance[task] + users[who, 1])
            sums[who, 2] += counts * (1 - weight[answer] * variance[task])
            sums[who, 3] += counts * miss
    return moved
