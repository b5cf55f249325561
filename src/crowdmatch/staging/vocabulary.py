"""Number texts, batch by batch, so that no later step has to hold or compare millions of them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel

Hashes = NDArray[np.uint64]

FIRST_CAPACITY = 1 << 12
GROWTH = 8
# Hashing a slice at a time keeps the hashes in the processor's cache.
SLICE_ROWS = 1 << 17
CODE_BITS = np.uint64(0xFFFFFFFF)


class Vocabulary:
    """Gives each distinct text a code, in order of first sight.

    Polars' categoricals take five times as long on a million ids. Texts are told apart by 96 bits
    of hash: among a billion ids, the chance that any two are confused is below 1 in 10^11.
    """

    def __init__(self) -> None:
        self._slots = np.zeros((FIRST_CAPACITY, 2), np.uint64)
        self._words = [pl.Series(dtype=pl.String)]
        self._size = 0

    def words(self) -> pl.Series:
        """Item `code` is that code's text."""
        return pl.concat(self._words, rechunk=True)

    def encode(self, texts: pl.Series) -> Codes:
        codes = np.empty(len(texts), np.int32)
        done = 0
        while done < len(texts):
            if 2 * self._size >= len(self._slots):
                self._slots = _rehash(self._slots, GROWTH * len(self._slots))
            part = texts.slice(done, SLICE_ROWS)
            key, check = (part.hash(seed).to_numpy(writable=True) for seed in (1, 2))
            count, new_rows = _look_up(self._slots, self._size, key, check, codes[done:])
            if len(new_rows):
                self._words.append(_detach(part.gather(new_rows)))
            self._size += len(new_rows)
            done += count
        return codes


def _detach(texts: pl.Series) -> pl.Series:
    """A copy that does not keep its whole batch's text alive."""
    return texts + ""


@kernel
def _look_up(
    slots: Hashes, size: int, key: Hashes, check: Hashes, codes: Codes
) -> tuple[int, Counts]:
    """Fill `codes` until the table is half full. Returns the rows done and those that were new.

    A slot holds the key, then 32 bits of the check above the code plus one.
    """
    last = np.uint64(len(slots) - 1)
    new_rows = np.empty(len(key), np.int64)
    added = 0
    for row in range(len(key)):
        if 2 * (size + added) >= len(slots):
            return row, new_rows[:added]
        tag = check[row] & ~CODE_BITS
        slot = key[row] & last
        while slots[slot, 1] and (slots[slot, 0] != key[row] or slots[slot, 1] & ~CODE_BITS != tag):
            slot = (slot + np.uint64(1)) & last
        if not slots[slot, 1]:
            new_rows[added] = row
            added += 1
            slots[slot, 0] = key[row]
            slots[slot, 1] = tag | np.uint64(size + added)
        codes[row] = np.int32(slots[slot, 1] & CODE_BITS) - 1
    return len(key), new_rows[:added]


@kernel
def _rehash(old: Hashes, capacity: int) -> Hashes:
    slots = np.zeros((capacity, 2), np.uint64)
    last = np.uint64(capacity - 1)
    for row in range(len(old)):
        if old[row, 1]:
            slot = old[row, 0] & last
            while slots[slot, 1]:
                slot = (slot + np.uint64(1)) & last
            slots[slot, 0] = old[row, 0]
            slots[slot, 1] = old[row, 1]
    return slots
