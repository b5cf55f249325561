"""The observed cells of a users-by-categories matrix, and regressions along its rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from crowdmatch.models.arrays import Codes, Floats


@dataclass(frozen=True)
class Cells:
    row: Codes
    column: Codes
    shape: tuple[int, int]

    def transposed(self) -> "Cells":
        return Cells(self.column, self.row, self.shape[::-1])

    def row_sums(self, weight: Floats, of_columns: Floats) -> Floats:
        """Per row, the weighted sum over its cells of an array that belongs to the column."""
        matrix = coo_array((weight, (self.row, self.column)), shape=self.shape)
        item_shape = of_columns.shape[1:]
        flat = of_columns.reshape(self.shape[1], int(np.prod(item_shape)))
        return np.reshape(matrix @ flat, (self.shape[0], *item_shape))

    def column_sums(self, values: Floats) -> Floats:
        return np.bincount(self.column, values, self.shape[1]).astype(np.float64, copy=False)


def outer(vectors: Floats) -> Floats:
    """Each row times its own transpose."""
    return vectors[:, :, None] * vectors[:, None, :]


def products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` without BLAS, whose last bits depend on the number of threads."""
    return np.asarray(np.einsum("ik,jk->ij", left, right))


def solve_each(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0], np.float64)
