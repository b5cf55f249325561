"""Small operations on arrays of codes."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts


def compact(codes: NDArray[np.integer[Any]], size: int) -> tuple[Counts, Codes]:
    """The distinct codes in order, and each item's place among them. All are below `size`."""
    if size > 4 * len(codes):
        distinct, place = np.unique(codes, return_inverse=True)
        return distinct.astype(np.int64), place.astype(np.int32)
    present = np.zeros(size, np.bool_)
    present[codes] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[codes]


def recode(frame: pl.DataFrame, column: str, old_of_new: pl.Series) -> pl.DataFrame:
    """Replace a column's codes with their row numbers in `old_of_new`."""
    old = old_of_new.to_numpy()
    new_of_old = np.empty(old.max(initial=0) + 1, np.int32)
    new_of_old[old] = np.arange(len(old), dtype=np.int32)
    return frame.with_columns(pl.Series(column, new_of_old[frame[column].to_numpy()]))
