"""Average the variants of the crowd model, each weighted by its likelihood on held-out tasks."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from crowdmatch.kinds.categorical.models.auto.cvb import (
    CONFUSION,
    LEVELS,
    ONE_COIN,
    CrowdModel,
    LabelPosterior,
)
from crowdmatch.kinds.categorical.models.auto.start import without_noise
from crowdmatch.kinds.categorical.models.auto.tempering import error_correlation
from crowdmatch.kinds.categorical.models.candidates import LARGEST_MENU, Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Floats

# The simplest variant keeps this weight, since predicting answers is not quite predicting truths.
SIMPLE_WEIGHT = 0.1
# A user's counts echo back through the other tasks, which flatters a matrix by these nats a user.
ECHO = 0.1
POOLED_STEPS = 6
# Levels are there to explain errors that go together, and are slow, so they need some to explain.
LEAST_CORRELATION = 0.01
# Levels have taken the place of a label that had several tasks and keeps under this share.
KEPT_SHARE, FEW_TASKS = 0.4, 5


def average_variants(
    problem: LabelProblem, candidates: Candidates, model: CrowdModel, start: Floats
) -> LabelPosterior:
    def score(fit: LabelPosterior) -> float:
        return fit.likelihood - ECHO * problem.n_users * fit.variant.detailed

    # A rare label that starts out common would keep the hard tasks of the others.
    sparing = without_noise(candidates, start)
    fits = [model.fit(ONE_COIN, sparing), model.fit(CONFUSION, sparing)]
    best = max(fits, key=score)
    if error_correlation(problem, candidates, best.chance) > LEAST_CORRELATION:
        levels = model.fit(LEVELS, sparing)
        # Hard and easy tasks of one label can mimic two labels, and predict answers just as well.
        had = np.minimum(_wins(candidates, start), _wins(candidates, best.chance))
        if (_wins(candidates, levels.chance) >= KEPT_SHARE * had)[had >= FEW_TASKS].all():
            fits.append(levels)
    alike = _users_alike(problem, model, best)
    weights = (1 - SIMPLE_WEIGHT) * softmax([*map(score, fits), alike.likelihood])
    fits.append(alike)
    weights[0] += SIMPLE_WEIGHT
    chance, log_odds = np.zeros_like(start), np.zeros_like(best.log_odds)
    for weight, fit in zip(weights, fits, strict=True):
        chance += weight * fit.chance
        log_odds += weight * fit.log_odds
    return replace(fits[int(weights.argmax())], chance=chance, log_odds=log_odds)


def _users_alike(problem: LabelProblem, model: CrowdModel, best: LabelPosterior) -> LabelPosterior:
    """One matrix for everybody, for the labels of `best`. Left to run, it would invent others."""
    # A task's other answers now stay in the counts, which flatters each cell by about so much.
    others = max(len(problem.user) / problem.n_tasks - 1, 0)
    flattery, pooled = others * min(problem.n_labels, LARGEST_MENU) ** 2, model.pooled()
    fit = pooled.fit(CONFUSION, best.chance, steps=1)
    if fit.likelihood - flattery > best.likelihood:
        fit = pooled.fit(CONFUSION, best.chance, steps=POOLED_STEPS)
    return replace(fit, likelihood=fit.likelihood - flattery, converged=best.converged)


def _wins(candidates: Candidates, scores: Floats) -> Floats:
    """Per label, the tasks in which it alone is ahead."""
    return np.bincount(candidates.label, candidates.plurality(scores)).astype(np.float64)
