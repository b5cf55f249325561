"""URP's way to fill in missing reliabilities: q[i, c] is about w[i] . theta[c].

It minimises the squared error on the observed cells plus `PENALTY` times the squared length of
every factor, by alternating least squares. The paper's printed update rule does not descend that
objective, so this follows the objective.
"""

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.users.cells import Cells, outer, products, solve_each

FACTORS = 3
PENALTY = 5.0
MAX_ROUNDS = 100
TOLERANCE = 1e-5


def factorise(cells: Cells, values: Floats, seed: int) -> Floats:
    """The whole fitted matrix."""
    categories = np.random.default_rng(seed).uniform(size=(cells.shape[1], FACTORS))
    for _ in range(MAX_ROUNDS):
        users = _ridge(cells, values, categories)
        previous, categories = categories, _ridge(cells.transposed(), values, users)
        if np.allclose(categories, previous, rtol=TOLERANCE, atol=TOLERANCE):
            break
    return products(users, categories)


def _ridge(cells: Cells, values: Floats, other: Floats) -> Floats:
    gram = cells.row_sums(np.ones(len(values)), outer(other)) + PENALTY * np.eye(FACTORS)
    return solve_each(gram, cells.row_sums(values, other))
