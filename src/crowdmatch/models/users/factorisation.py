"""URP's way to fill in missing reliabilities: q[i, c] is about w[i] . theta[c]. It minimises

    sum over observed cells of (q[i, c] - w[i] . theta[c]) ** 2
        + lambda1 * sum(|w[i]| ** 2) + lambda2 * sum(|theta[c]| ** 2)

by alternating least squares. The paper's printed update rule does not descend that objective, so
this follows the objective.
"""

import math

import numpy as np
from scipy.sparse import csr_array, sparray

from crowdmatch.models.arrays import Floats
from crowdmatch.models.users.linear_algebra import outer, products, solve_each
from crowdmatch.settings import Settings

MAX_ROUNDS = 1000
TOLERANCE = 1e-7
"""It has converged when a round lowers the objective by less than this share."""


def factorise(matrix: Floats, settings: Settings) -> tuple[Floats, bool]:
    """The fit to a matrix with NaN for its gaps, and whether it converged."""
    at = np.nonzero(~np.isnan(matrix))
    values, seen = (csr_array((x, at), matrix.shape) for x in (matrix[at], np.ones(len(at[0]))))
    # Length can move from one side to the other, so only the penalties' product shapes the fit.
    penalty = math.sqrt(settings.urp_user_penalty) * math.sqrt(settings.urp_category_penalty)
    rng = np.random.default_rng(settings.seed)
    categories = rng.uniform(size=(matrix.shape[1], settings.urp_factors))
    users, objective = _ridge(seen, values, categories, penalty), np.inf
    for _ in range(MAX_ROUNDS):
        categories = _balanced(users, _ridge(seen.T, values.T, users, penalty))
        users = _ridge(seen, values, categories, penalty)
        # At a ridge solution, the squared error and the users' penalty come to |q|^2 less this.
        explained = (users * (values @ categories)).sum()
        left = (values.data**2).sum() - explained + penalty * (categories**2).sum()
        if objective - left <= TOLERANCE * left:
            return products(users, categories), True
        objective = left
    return products(users, categories), False


def _ridge(seen: sparray, values: sparray, other: Floats, penalty: float) -> Floats:
    size = other.shape[1]
    gram = (seen @ outer(other)).reshape(-1, size, size) + penalty * np.eye(size)
    return solve_each(gram, values @ other)


def _balanced(users: Floats, categories: Floats) -> Floats:
    """Of the factors with this product `U S V'`, the shortest: `V sqrt(S)` for the categories.

    Alternating alone takes hundreds of rounds to share the length out between the two sides.
    """
    squares, axes = np.linalg.eigh(products(users.T, users.T))
    scaled = products(categories, axes.T) * np.sqrt(np.maximum(squares, 0))
    rotated = products(scaled, np.linalg.eigh(products(scaled.T, scaled.T))[1].T)
    singular_values = np.sqrt((rotated**2).sum(axis=0))
    return np.asarray(rotated / np.sqrt(np.where(singular_values > 0, singular_values, 1)))
