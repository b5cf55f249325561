"""Each user's share of right answers in every category, from all that they did anywhere.

    share[i, c] = mean[c] + loading[c] . trait[i] + own[i, c]

A few standard normal traits carry what categories have in common, and `own` is the rest. A share
is seen through binomial noise. This is factor analysis with missing cells, fitted by EM. The
first trait is general care: until users' records say otherwise, it links all categories.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.users.cells import Cells, outer, products, solve_each
from crowdmatch.models.users.evidence import Evidence

MAX_TRAITS = 4
ROUNDS = 16
# What is assumed of a platform before its users are seen, and how many users that is worth.
PRIOR_MEAN = 0.7
PRIOR_SPREAD = 0.35
"""The standard deviation among users, over that of a single right or wrong answer."""
PRIOR_USERS = 3.0
LOADING_SPREAD = 0.15
LEAST_OWN_VARIANCE = 0.003
LEAST_DOUBT = 0.01
"""The least variance of a prediction. The variances are themselves only estimates."""
EDGE = 0.005
OWN_RECORD = 10
"""Checked answers from which a user is rated no higher than their own share."""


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


@dataclass(frozen=True)
class SkillModel:
    """Per category. Shares are in units of a single answer's standard deviation."""

    centre: Floats
    sureness: Floats
    loading: Floats
    offset: Floats
    own_variance: Floats


@dataclass(frozen=True)
class _Traits:
    """Per user, a normal posterior."""

    mean: Floats
    covariance: Floats


def fit_skills(cells: Cells, seen: Evidence) -> SkillModel:
    """Every cell has some checked answers."""
    share, trials = seen.share, seen.trials
    centre = _category_means(cells, share, trials)
    unit = np.sqrt(centre * (1 - centre))
    score = (share - centre[cells.column]) / unit[cells.column]
    model = _first_model(cells, score, trials, centre)
    for _ in range(ROUNDS):
        noise = _noise(cells, model, trials)
        model = _improve(cells, score, noise, model, _infer_traits(cells, score, noise, model))
    sureness = np.sqrt((cells.column_sums(seen.sure_trials) + 1) / (cells.column_sums(trials) + 1))
    return replace(model, sureness=sureness)


def predict_skills(model: SkillModel, cells: Cells, seen: Evidence) -> Skills:
    share, trials, centre = seen.share, seen.trials, model.centre
    unit = np.sqrt(centre * (1 - centre))
    score = (share - centre[cells.column]) / unit[cells.column]
    mean, variance = _predict(cells, score, _noise(cells, model, trials), model)

    # Each prediction becomes a beta prior, which the cell's own answers then update.
    posterior = np.clip(centre + unit * mean, EDGE, 1 - EDGE)
    strength = np.maximum(1 / variance - 1, 1)
    at = cells.row, cells.column
    posterior[at] += (share - posterior[at]) * trials / (strength[at] + trials)
    # Vague credit also hides how much users differ, so the prior is less sure than it looks.
    strength *= model.sureness
    strength[at] += seen.sure_trials

    earned = posterior.copy()
    earned[at] -= (
        np.maximum(posterior[at] - share, 0) * np.minimum(seen.checked / OWN_RECORD, 1) ** 2
    )
    return Skills(
        posterior, earned, strength, np.clip(centre + unit * model.offset, EDGE, 1 - EDGE)
    )


def _category_means(cells: Cells, share: Floats, trials: Floats) -> Floats:
    weight = trials / (trials + PRIOR_SPREAD**-2)
    right, users = cells.column_sums(weight * share), cells.column_sums(weight)
    overall = (right.sum() + PRIOR_USERS * PRIOR_MEAN) / (users.sum() + PRIOR_USERS)
    means: Floats = (right + PRIOR_USERS * overall) / (users + PRIOR_USERS)
    return np.clip(means, EDGE, 1 - EDGE)


def _first_model(cells: Cells, score: Floats, trials: Floats, centre: Floats) -> SkillModel:
    """The later traits start from facts about the categories, so that names play no part."""
    n_traits = min(MAX_TRAITS, (cells.shape[1] + 1) // 2) if cells.shape[1] > 1 else 0
    facts = np.stack([centre, cells.column_sums(score**2), cells.column_sums(trials * score)], 1)
    facts -= facts.sum(axis=0) / max(len(facts), 1)
    general = np.full((len(centre), 1), PRIOR_SPREAD / np.sqrt(2))
    loading = np.hstack(
        [general, LOADING_SPREAD * facts / (np.abs(facts).max(0, initial=0) + 1e-6)]
    )
    own_variance = np.full(len(centre), PRIOR_SPREAD**2 / 2)
    return SkillModel(centre, centre, loading[:, :n_traits], np.zeros(len(centre)), own_variance)


def _noise(cells: Cells, model: SkillModel, trials: Floats) -> Floats:
    """Per cell, the sampling variance: what is left of an answer's after that among users."""
    among_users = model.own_variance + (model.loading**2).sum(axis=1)
    return np.asarray(np.maximum(1 - among_users, 0.25)[cells.column] / trials)


def _infer_traits(cells: Cells, score: Floats, noise: Floats, model: SkillModel) -> _Traits:
    precision = 1 / (model.own_variance[cells.column] + noise)
    prior = np.eye(model.loading.shape[1])
    covariance = np.linalg.inv(prior + cells.row_sums(precision, outer(model.loading)))
    pull = cells.row_sums(precision * (score - model.offset[cells.column]), model.loading)
    return _Traits(np.einsum("ikl,il->ik", covariance, pull), covariance.astype(np.float64))


def _improve(
    cells: Cells, score: Floats, noise: Floats, model: SkillModel, traits: _Traits
) -> SkillModel:
    """Regress each category on the traits and a constant, then refit the variance left over."""
    n_traits = model.loading.shape[1]
    precision = 1 / (model.own_variance[cells.column] + noise)
    inputs = np.hstack([traits.mean, np.ones((cells.shape[0], 1))])
    moments = outer(inputs)
    moments[:, :n_traits, :n_traits] += traits.covariance
    columns = cells.transposed()

    prior = np.zeros(n_traits + 1)
    if n_traits:
        prior[0] = (model.loading[:, 0].sum() + PRIOR_SPREAD / np.sqrt(2)) / (cells.shape[1] + 1)
    fitted = solve_each(
        columns.row_sums(precision, moments) + np.eye(n_traits + 1) / LOADING_SPREAD**2,
        columns.row_sums(precision * score, inputs) + prior / LOADING_SPREAD**2,
    )

    # A scoring step: the mean of squared miss less noise, each cell weighted by its information.
    weight = precision**2
    squared_miss = (
        cells.column_sums(weight * score**2)
        - 2 * np.einsum("ck,ck->c", fitted, columns.row_sums(weight * score, inputs))
        + np.einsum("ck,ckl,cl->c", fitted, columns.row_sums(weight, moments), fitted)
    )
    excess, information = (
        squared_miss - cells.column_sums(weight * noise),
        cells.column_sums(weight),
    )
    prior_variance = PRIOR_SPREAD**2 / (2 if n_traits else 1)
    prior_weight = PRIOR_USERS / PRIOR_SPREAD**4
    own_variance = (excess + prior_weight * prior_variance) / (information + prior_weight)
    own_variance = np.clip(own_variance, LEAST_OWN_VARIANCE, 0.5)
    return replace(model, loading=fitted[:, :-1], offset=fitted[:, -1], own_variance=own_variance)


def _predict(
    cells: Cells, score: Floats, noise: Floats, model: SkillModel
) -> tuple[Floats, Floats]:
    """The mean and variance of every score, given only the user's other categories."""
    traits = _infer_traits(cells, score, noise, model)
    n_users, n_categories = cells.shape
    size = model.loading.shape[1] ** 2
    mean = model.offset + products(traits.mean, model.loading)
    variance = products(
        traits.covariance.reshape(n_users, size), outer(model.loading).reshape(n_categories, size)
    )
    at = cells.row, cells.column
    leverage = variance[at] / (model.own_variance[cells.column] + noise)
    mean[at] = (mean[at] - leverage * score) / (1 - leverage)
    variance[at] /= 1 - leverage
    return mean, np.maximum(variance + model.own_variance, LEAST_DOUBT)
