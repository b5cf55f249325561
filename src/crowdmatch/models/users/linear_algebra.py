"""Many small products and systems, with the same last bits on any number of threads."""

import numpy as np

from crowdmatch.models.arrays import Floats


def outer(vectors: Floats) -> Floats:
    """Each row times its own transpose, flattened."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1)


def products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` without BLAS."""
    return np.asarray(np.einsum("ik,jk->ij", left, right))


def solve_each(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0], np.float64)
