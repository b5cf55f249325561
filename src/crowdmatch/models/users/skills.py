"""Each user's share of right answers in every category, from all that they did anywhere.

    score[i, c] = (share[i, c] - centre[c]) / sqrt(centre[c] * (1 - centre[c]))
                = offset[c] + loading[c] . trait[i] + own[i, c] + noise[i, c]

A few standard normal traits carry what categories have in common, `own` is the rest, and `noise`
is binomial. This is factor analysis with missing cells, fitted by EM. The first trait is general
care: until users' records say otherwise, it links all categories.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.users.linear_algebra import outer, products, solve_each

TRAITS = 4
"""Those that a platform has too few categories for start with no loading, and so keep none."""
ROUNDS = 16
# What is assumed of a platform before its users are seen, and how many users that is worth.
PRIOR_MEAN = 0.7
PRIOR_SPREAD = 0.35
"""The standard deviation among users, over that of a single right or wrong answer."""
PRIOR_USERS = 3.0
LOADING_SPREAD = 0.15
LEAST_OWN_VARIANCE = 0.003
LEAST_VARIANCE = 0.01
"""That of a prediction. The variances are themselves only estimates."""
EDGE = 0.005
OWN_RECORD = 10
"""Checked answers from which a user is rated no higher than their own share."""


class Cells(NamedTuple):
    """Some users' `Evidence`, in order of user and category. Without trials a cell is ignored."""

    n_users: int
    user: Codes
    column: Codes
    checked: Floats
    share: Floats
    trials: Floats
    sure_trials: Floats


class SkillModel(NamedTuple):
    """Per category."""

    centre: Floats
    offset: Floats
    loading: Floats
    own_variance: Floats
    sureness: Floats
    """Vague credit hides how much users differ, so a prior's strength is multiplied by this."""


@dataclass(frozen=True)
class Skills:
    """Beta posteriors, as matrices of users by categories."""

    share: Floats
    earned: Floats
    """The same, without the lift that a good crowd gives a user who has a record of their own.

    Otherwise, of two users with one share, the one who worked less could come out ahead.
    """
    trials: Floats
    """The sum of the beta's two parameters: more is surer."""
    average: Floats
    """Per category, the share of its average user."""


def fit_skills(blocks: Sequence[Cells], n_categories: int) -> SkillModel:
    """Sums run cell by cell, so the size of the blocks changes no bit."""
    model = _first_model(blocks, n_categories)
    for _ in range(ROUNDS):
        moments, excess = _no_sums(n_categories)
        for block in blocks:
            _e_step(model, block, moments, excess)
        model = _m_step(model, moments, excess)
    return model


def predict_skills(model: SkillModel, cells: Cells) -> Skills:
    traits, covariance = _e_step(model, cells, *_no_sums(len(model.centre)))
    mean = model.offset + products(traits, model.loading)
    variance = products(covariance.reshape(-1, TRAITS**2), outer(model.loading))
    # Each cell is first predicted from the user's other categories alone.
    at, trials = (cells.user, cells.column), cells.trials
    own_variance, noise = model.own_variance[cells.column], _noise(model)[cells.column]
    leverage = variance[at] * trials / (own_variance * trials + noise)
    mean[at] = (mean[at] - leverage * _score(model.centre, cells)) / (1 - leverage)
    variance[at] /= 1 - leverage

    # That prediction becomes a beta prior, which the cell's own answers then update.
    unit = _unit(model.centre)
    posterior = np.clip(model.centre + unit * mean, EDGE, 1 - EDGE)
    strength = np.maximum(1 / np.maximum(variance + model.own_variance, LEAST_VARIANCE) - 1, 1)
    posterior[at] += (cells.share - posterior[at]) * trials / (strength[at] + trials)
    strength *= model.sureness
    strength[at] += cells.sure_trials

    earned, lift = posterior.copy(), np.maximum(posterior[at] - cells.share, 0)
    earned[at] -= lift * np.minimum(cells.checked / OWN_RECORD, 1) ** 2
    average = np.clip(model.centre + unit * model.offset, EDGE, 1 - EDGE)
    return Skills(posterior, earned, strength, average)


def _unit(centre: Floats) -> Floats:
    return np.sqrt(centre * (1 - centre))


def _score(centre: Floats, cells: Cells) -> Floats:
    return (cells.share - centre[cells.column]) / _unit(centre)[cells.column]


def _noise(model: SkillModel) -> Floats:
    """The sampling variance of one trial: what is left of an answer's after that among users."""
    return np.asarray(np.maximum(1 - model.own_variance - (model.loading**2).sum(axis=1), 0.25))


def _first_model(blocks: Sequence[Cells], n_categories: int) -> SkillModel:
    """The later traits start from facts about the categories, so that names play no part."""

    def total(per_cell: Callable[[Cells], Floats]) -> Floats:
        sums = np.zeros(n_categories)
        for cells in blocks:
            np.add.at(sums, cells.column, per_cell(cells).astype(np.float64))
        return sums

    users = total(lambda cells: cells.trials / (cells.trials + PRIOR_SPREAD**-2))
    right = total(lambda cells: cells.trials / (cells.trials + PRIOR_SPREAD**-2) * cells.share)
    overall = (right.sum() + PRIOR_USERS * PRIOR_MEAN) / (users.sum() + PRIOR_USERS)
    centre = np.clip((right + PRIOR_USERS * overall) / (users + PRIOR_USERS), EDGE, 1 - EDGE)
    squares = total(lambda cells: (cells.trials > 0) * _score(centre, cells) ** 2)
    scores = total(lambda cells: cells.trials * _score(centre, cells))
    facts = np.stack([centre, squares, scores], 1)
    facts -= facts.sum(axis=0) / max(n_categories, 1)
    facts *= LOADING_SPREAD / (np.abs(facts).max(0, initial=0) + 1e-6)
    loading = np.hstack([np.full((n_categories, 1), PRIOR_SPREAD / np.sqrt(2)), facts])
    loading[:, (n_categories + 1) // 2 if n_categories > 1 else 0 :] = 0
    sure, trials = total(lambda cells: cells.sure_trials), total(lambda cells: cells.trials)
    own_variance = np.full(n_categories, PRIOR_SPREAD**2 / 2)
    sureness = np.sqrt((sure + 1) / (trials + 1))
    return SkillModel(centre, np.zeros(n_categories), loading, own_variance, sureness)


def _no_sums(n_categories: int) -> tuple[Floats, Floats]:
    return np.zeros((n_categories, 2, (TRAITS + 2) * (TRAITS + 1))), np.zeros(n_categories)


def _e_step(
    model: SkillModel, cells: Cells, moments: Floats, excess: Floats
) -> tuple[Floats, Floats]:
    """Each user's traits: their mean and covariance. It also adds to the sums of the M step."""
    starts = np.searchsorted(cells.user, np.arange(cells.n_users + 1, dtype=np.int32))
    variances = np.stack([model.own_variance, _noise(model)], 1)
    scale = np.stack([model.centre, 1 / _unit(model.centre)], 1)
    given = starts, cells.column, cells.share, cells.trials
    return _infer_traits(*given, scale, variances, model.offset, model.loading, moments, excess)


@kernel
def _infer_traits(
    starts: Counts,
    column: Codes,
    share: Floats,
    trials: Floats,
    scale: Floats,
    variances: Floats,
    offset: Floats,
    loading: Floats,
    moments: Floats,
    excess: Floats,
) -> tuple[Floats, Floats]:
    """With a cell's precision `p = 1 / (own variance + noise / trials)`, and `z = (trait, 1)`:

    covariance = inverse(I + sum(p * loading loading'))
    mean = covariance . sum(p * (score - offset) * loading)
    moments += (p, p ** 2) * E[(z, score) z'], and excess += p ** 2 * (score ** 2 - noise / trials)
    """
    means, size = np.zeros((len(starts) - 1, TRAITS)), TRAITS + 1
    covariances = np.zeros((len(starts) - 1, TRAITS, TRAITS))
    matrix, z, product = np.empty((TRAITS, TRAITS)), np.ones(size), np.empty((size + 1) * size)
    information, precision = np.empty(TRAITS), np.empty(len(offset))
    for user in range(len(starts) - 1):
        matrix[:], information[:] = 0, 0
        for cell in range(starts[user], starts[user + 1]):
            c = np.uint32(column[cell])
            p = precision[c] = trials[cell] / (variances[c, 0] * trials[cell] + variances[c, 1])
            miss = (share[cell] - scale[c, 0]) * scale[c, 1] - offset[c]
            for k in range(TRAITS):
                information[k] += p * loading[c, k] * miss
                for m in range(TRAITS):
                    matrix[k, m] += p * loading[c, k] * loading[c, m]
        # Gauss-Jordan in place. A call to LAPACK costs more than so small a matrix.
        for k in range(TRAITS):
            pivot, matrix[k, k] = 1 / (1 + matrix[k, k]), 1
            for m in range(TRAITS):
                matrix[k, m] *= pivot
            for row in range(TRAITS):
                if row != k:
                    factor, matrix[row, k] = matrix[row, k], 0
                    for m in range(TRAITS):
                        matrix[row, m] -= factor * matrix[k, m]
        for k in range(TRAITS):
            for m in range(TRAITS):
                means[user, k] += matrix[k, m] * information[m]
                covariances[user, k, m] = matrix[k, m]
            z[k] = means[user, k]
        for k in range(size):
            for m in range(size):
                product[k * size + m] = z[k] * z[m] + (matrix[k, m] if max(k, m) < TRAITS else 0)
        for cell in range(starts[user], starts[user + 1]):
            c = np.uint32(column[cell])
            p, score = precision[c], (share[cell] - scale[c, 0]) * scale[c, 1]
            excess[c] += p * (p * (score**2 + variances[c, 0]) - 1)
            for k in range(size):
                product[size * size + k] = score * z[k]
            for k in range((size + 1) * size):
                moments[c, 0, k] += p * product[k]
            for k in range((size + 1) * size):
                moments[c, 1, k] += p * p * product[k]
    return means, covariances


def _m_step(model: SkillModel, moments: Floats, excess: Floats) -> SkillModel:
    """Regress each category on the traits and a constant, then refit the variance left over."""
    n_categories, has_traits = len(excess), len(excess) > 1
    by_precision, by_square = moments.reshape(-1, 2, TRAITS + 2, TRAITS + 1).swapaxes(0, 1)
    prior = np.zeros(TRAITS + 1)
    if has_traits:
        prior[0] = (model.loading[:, 0].sum() + PRIOR_SPREAD / np.sqrt(2)) / (n_categories + 1)
    fitted = solve_each(
        by_precision[:, :-1] + np.eye(TRAITS + 1) / LOADING_SPREAD**2,
        by_precision[:, -1] + prior / LOADING_SPREAD**2,
    )
    # A scoring step: the mean of squared miss less noise, each cell weighted by its information.
    excess = excess - 2 * np.einsum("ck,ck->c", fitted, by_square[:, -1])
    excess += np.einsum("ck,ckl,cl->c", fitted, by_square[:, :-1], fitted)
    prior_variance = PRIOR_SPREAD**2 / (2 if has_traits else 1)
    prior_weight = PRIOR_USERS / PRIOR_SPREAD**4
    variance = (excess + prior_weight * prior_variance) / (by_square[:, -2, -1] + prior_weight)
    return model._replace(
        offset=fitted[:, -1].copy(),
        loading=fitted[:, :-1].copy(),
        own_variance=np.clip(variance, LEAST_OWN_VARIANCE, 0.5),
    )
