"""Small operations on arrays of codes. NumPy's own would first widen the codes to 64 bits."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel

Integers = NDArray[np.integer[Any]]
Item = TypeVar("Item", bound=np.generic)


@kernel
def take(table: NDArray[Item], codes: Integers) -> NDArray[Item]:
    """`table[codes]`."""
    items = np.empty(len(codes), table.dtype)
    for row in range(len(codes)):
        items[row] = table[codes[row]]
    return items


@kernel
def count(codes: Integers, size: int) -> Counts:
    """How often each code below `size` occurs."""
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


def compact(codes: Integers, size: int) -> tuple[Counts, Codes, Counts]:
    """The distinct codes in order, each item's place among them, and how often each occurs."""
    if size > 4 * len(codes):
        distinct, place, counts = np.unique(codes, return_inverse=True, return_counts=True)
        return distinct.astype(np.int64), place.astype(np.int32), counts
    counts = count(codes, size)
    present = counts > 0
    place_of_code = np.cumsum(present, dtype=np.int32) - 1
    return np.flatnonzero(present), take(place_of_code, codes), counts[present]


def recode(codes: pl.Series, old_of_new: pl.Series) -> pl.Series:
    """Each code's row number in `old_of_new`."""
    old = old_of_new.to_numpy()
    new_of_old = np.empty(old.max(initial=0) + 1, np.int32)
    new_of_old[old] = np.arange(len(old), dtype=np.int32)
    return pl.Series(codes.name, take(new_of_old, codes.to_numpy()))
