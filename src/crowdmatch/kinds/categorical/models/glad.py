"""GLAD (Whitehill and others, 2009), and EFusion (Jiang and others), which adds an expert.

User i answers task j rightly with chance sigmoid(alpha_i / beta_j), and otherwise picks evenly
among the other options. Alpha has a normal prior, and beta a normal prior cut off at 0. EFusion's
expert obeys the same law with a fixed alpha. GLAD has no expert: it takes a review as evidence
that is right `expert_accuracy` of the time, whatever the task.
"""

import math
import unicodedata
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from crowdmatch.kinds.categorical.models.candidates import Candidates, find_candidates
from crowdmatch.kinds.categorical.models.chunks import Chunks
from crowdmatch.kinds.categorical.models.decode import decode
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_VALUE
from crowdmatch.settings import Settings

MAX_STEPS = 1000
TOLERANCE = 1e-4
LEAST_CLASS_SHARE = 1e-3

# Alpha and beta move at once, so each goes only part of the way that would suit it alone.
STEP_SIZE = 0.7
# As shares of beta itself, and of its prior mean.
LONGEST_BETA_STEP, LEAST_BETA = 0.25, 1e-3


class _Tasks(NamedTuple):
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


def fit_glad(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    return _fit(problem, candidates, evidence, np.full_like(candidates.review, NO_VALUE), settings)


def fit_efusion(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    return _fit(problem, candidates, candidates.expert_evidence(None), candidates.review, settings)


class _Solution(NamedTuple):
    alpha: Floats
    beta: Floats
    chance: Floats
    converged: bool


def _fit(
    problem: LabelProblem,
    candidates: Candidates,
    evidence: Floats,
    review: Codes,
    settings: Settings,
) -> LabelFit:
    prior = evidence * _class_prior(problem, settings)[candidates.label] * candidates.copies()
    log_prior = np.log(prior, out=np.full_like(prior, -np.inf), where=prior > 0)
    given = (problem.starts, problem.user, candidates.chosen, candidates.starts)
    tasks = _Tasks(*given, np.log(candidates.rivals), log_prior, review, _expert_alpha(settings))
    best = _solve(problem, tasks, settings.alpha_mean, settings)
    # EM cannot cross from a crowd that is mostly right to one that is mostly wrong. When experts
    # suggest the second, it is tried too.
    agrees = (candidates.chosen == candidates.expert[problem.task])[
        candidates.has_expert[problem.task]
    ]
    if 2 * agrees.sum() < len(agrees):
        mirrored = _solve(problem, tasks, -abs(settings.alpha_mean), settings)
        best = max(
            best, mirrored, key=partial(_log_posterior, problem, candidates, tasks, settings)
        )
    log_odds = best.alpha[problem.user] / best.beta[problem.task]
    log_odds += np.log(candidates.rivals)[problem.task]
    fit = decode(problem, candidates, best.chance, np.abs(log_odds), settings)
    return replace(fit, expertise=best.alpha, difficulty=best.beta, converged=best.converged)


def _solve(problem: LabelProblem, tasks: _Tasks, start: float, settings: Settings) -> _Solution:
    """EM, from an alpha of `start` for everyone."""
    chunks = Chunks(problem, problem.n_users, settings.thread_count)
    alpha = np.full(problem.n_users, float(start))
    beta = np.full(problem.n_tasks, float(settings.beta_mean))
    chance, next_beta = np.zeros_like(tasks.log_prior), beta.copy()
    reach, last_step = np.full_like(alpha, settings.beta_mean), np.zeros_like(alpha)
    alpha_precision = settings.alpha_sd**-2.0
    beta_prior = (float(settings.beta_mean), settings.beta_sd**-2.0)
    for _ in range(MAX_STEPS):
        moved = sum(chunks.sweep(partial(_expect, tasks, alpha, beta, chance)))
        parts = chunks.sweep(partial(_maximise, tasks, alpha, beta, chance, *beta_prior, next_beta))
        slope, curvature = np.sum(parts, axis=0)
        slope -= (alpha - settings.alpha_mean) * alpha_precision
        step = STEP_SIZE * slope / (curvature + alpha_precision)
        moved += np.abs(next_beta - beta).sum() / settings.beta_mean
        if max(moved / problem.n_tasks, np.abs(step).sum() / max(len(step), 1)) < TOLERANCE:
            return _Solution(alpha, beta, chance, converged=True)
        # On very easy tasks a full step overshoots, and alpha would swing to and fro for ever.
        reach[(step * last_step < 0) & (np.abs(step) > reach)] /= 2
        last_step = np.clip(step, -reach, reach)
        alpha += last_step
        beta[:] = next_beta
    return _Solution(alpha, beta, chance, converged=False)


def _log_posterior(
    problem: LabelProblem,
    candidates: Candidates,
    tasks: _Tasks,
    settings: Settings,
    solution: _Solution,
) -> float:
    """Up to a constant, as EM's bound, which is tight once it has converged."""
    alpha, beta, chance, _ = solution
    reviewed = np.flatnonzero(tasks.review != NO_VALUE)
    task = np.concatenate([problem.task, reviewed], dtype=np.int64)
    credit = chance[np.append(candidates.chosen, tasks.review[reviewed])]
    logit = np.append(alpha[problem.user], np.full(len(reviewed), tasks.expert_alpha)) / beta[task]
    if_wrong = log_expit(-logit) - np.log(candidates.rivals)[task]
    answers = (credit * log_expit(logit) + (1 - credit) * if_wrong).sum()
    possible = chance > 0
    labels = (chance[possible] * (tasks.log_prior[possible] - np.log(chance[possible]))).sum()
    penalty = (((alpha - settings.alpha_mean) / settings.alpha_sd) ** 2).sum()
    penalty += (((beta - settings.beta_mean) / settings.beta_sd) ** 2).sum()
    return float(answers + labels - penalty / 2)


def _expert_alpha(settings: Settings) -> float:
    if settings.expert_alpha is not None:
        return float(settings.expert_alpha)
    accuracy = min(settings.expert_accuracy, 1 - 1e-9)
    return settings.beta_mean * math.log(accuracy / (1 - accuracy))


def _class_prior(problem: LabelProblem, settings: Settings) -> Floats:
    """Per label, and last for the labels that nobody named."""
    if not settings.class_prior:
        return np.ones(problem.n_labels + 1)
    labels, prefix = [_folded(name) for name in problem.label_names], f"{problem.category}."
    general = {_folded(name): share for name, share in settings.class_prior.items()}
    own = {
        _folded(name.removeprefix(prefix)): share
        for name, share in settings.class_prior.items()
        if name.startswith(prefix) and _folded(name) not in labels  # A label may hold a dot too.
    }
    stated = general if own.keys().isdisjoint(labels) else own
    shares = np.array([stated.get(label, np.nan) for label in labels])
    left_out = np.isnan(shares)
    each = max(1 - shares[~left_out].sum(), LEAST_CLASS_SHARE) / max(left_out.sum(), 1)
    return np.append(np.where(left_out, each, shares), each)


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold()


@kernel
def _expect(
    tasks: _Tasks, alpha: Floats, beta: Floats, chance: Floats, low: int, high: int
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
def _maximise(
    tasks: _Tasks,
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
