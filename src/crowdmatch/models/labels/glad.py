"""GLAD (Whitehill and others, 2009), and EFusion (Jiang and others), which adds an expert.

User i answers task j rightly with chance sigmoid(alpha_i / beta_j), and otherwise picks evenly
among the other options. Alpha has a normal prior, and beta a normal prior cut off at 0. EFusion's
expert obeys the same law with a fixed alpha. GLAD has no expert: it takes a review as evidence
that is right `expert_accuracy` of the time, whatever the task.
"""

import math
import unicodedata
from dataclasses import replace

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.labels.candidates import NO_SLOT, Candidates, find_candidates
from crowdmatch.models.labels.verdict import verdict
from crowdmatch.models.problem import LabelFit, LabelProblem
from crowdmatch.settings import Settings

MAX_STEPS = 300
TOLERANCE = 1e-4
# Alpha and beta move at once, so each goes only part of the way that would suit it alone.
STEP_SIZE = 0.7
LEAST_BETA = 1e-3
LEAST_CLASS_SHARE = 1e-3


def fit_glad(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    return _fit(problem, candidates, evidence, np.full_like(candidates.review, NO_SLOT), settings)


def fit_efusion(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    return _fit(problem, candidates, candidates.expert_evidence(None), candidates.review, settings)


def _fit(
    problem: LabelProblem,
    candidates: Candidates,
    evidence: Floats,
    review: Codes,
    settings: Settings,
) -> LabelFit:
    prior = evidence * _class_prior(problem, settings)[candidates.label]
    log_prior = np.log(prior, out=np.full_like(prior, -np.inf), where=prior > 0)
    alpha = np.full(problem.n_users, float(settings.alpha_mean))
    beta = np.full(problem.n_tasks, float(settings.beta_mean))
    chance = np.zeros_like(prior)
    alpha_precision = settings.alpha_sd**-2.0
    for _ in range(MAX_STEPS):
        slope, curvature, next_beta, moved = _em_pass(
            problem.starts, problem.user, candidates.chosen, candidates.starts, log_prior, review,
            _expert_alpha(settings), alpha, beta, float(settings.beta_mean), settings.beta_sd**-2.0,
            chance,
        )  # fmt: skip
        slope -= (alpha - settings.alpha_mean) * alpha_precision
        step = STEP_SIZE * slope / (curvature + alpha_precision)
        if max(moved, np.abs(step).sum() / max(problem.n_users, 1)) < TOLERANCE:
            break
        alpha += np.clip(step, -settings.beta_mean, settings.beta_mean)
        beta = next_beta
    push = alpha[problem.user] / beta[problem.task] + np.log(candidates.rivals)[problem.task]
    fit = verdict(problem, candidates, chance, np.abs(push), settings)
    return replace(fit, expertise=alpha, difficulty=beta)


def _expert_alpha(settings: Settings) -> float:
    if settings.expert_alpha is not None:
        return float(settings.expert_alpha)
    accuracy = min(settings.expert_accuracy, 1 - 1e-9)
    return settings.beta_mean * math.log(accuracy / (1 - accuracy))


def _class_prior(problem: LabelProblem, settings: Settings) -> Floats:
    """Per label, and last for the labels that nobody named."""
    if not settings.class_prior:
        return np.ones(problem.n_labels + 1)
    stated = {_folded(name): share for name, share in settings.class_prior.items()}
    shares = np.array([stated.get(_folded(name), np.nan) for name in problem.label_names])
    left_out = np.isnan(shares)
    each = max(1 - shares[~left_out].sum(), LEAST_CLASS_SHARE) / max(left_out.sum(), 1)
    return np.append(np.where(left_out, each, shares), each)


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold()


@kernel
def _em_pass(
    starts: Counts,
    user: Codes,
    chosen: Codes,
    slot_starts: Counts,
    log_prior: Floats,
    review: Codes,
    expert_alpha: float,
    alpha: Floats,
    beta: Floats,
    beta_mean: float,
    beta_precision: float,
    chance: Floats,
) -> tuple[Floats, Floats, Floats, float]:
    """The E step into `chance`, and one step up the gradient, scaled by Fisher information.

    Gives alpha's slope and curvature without its prior, the next beta, and the mean change.
    """
    slope, curvature = np.zeros(len(alpha)), np.zeros(len(alpha))
    next_beta, score = np.empty(len(beta)), log_prior.copy()
    moved = 0.0
    for task in range(len(beta)):
        first, last = slot_starts[task], slot_starts[task + 1]
        ease, rivals = 1 / beta[task], math.log(max(last - first - 1, 1))
        for answer in range(starts[task], starts[task + 1]):
            score[chosen[answer]] += alpha[user[answer]] * ease + rivals
        if review[task] != NO_SLOT:
            score[review[task]] += expert_alpha * ease + rivals
        highest, total = -np.inf, 0.0
        for slot in range(first, last):
            highest = max(highest, score[slot])
        for slot in range(first, last):
            score[slot] = math.exp(score[slot] - highest)
            total += score[slot]
        for slot in range(first, last):
            moved += abs(score[slot] / total - chance[slot])
            chance[slot] = score[slot] / total

        beta_slope, beta_curvature = (beta_mean - beta[task]) * beta_precision, beta_precision
        for answer in range(starts[task], starts[task + 1] + (review[task] != NO_SLOT)):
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
        step = min(max(STEP_SIZE * beta_slope / beta_curvature, -beta[task] / 4), beta[task] / 4)
        next_beta[task] = max(beta[task] + step, LEAST_BETA * beta_mean)
        moved += abs(next_beta[task] - beta[task]) / beta_mean
    return slope, curvature, next_beta, moved / max(len(beta), 1)
