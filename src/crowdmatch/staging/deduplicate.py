"""Of rows about the same thing, the latest counts: by time, then by path and line."""

from itertools import pairwise

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel, map_in_threads
from crowdmatch.staging.codes import count

ALWAYS_KNOWN = np.iinfo(np.int64).min
# Up to this size an insertion sort beats a call to NumPy.
SMALL_BUCKET = 64
# Each thread reads every row to find its own, so more than a few do not help.
MOST_THREADS = 4


def latest(
    rows: pl.DataFrame, major: str, minor: str | None = None, threads: int = 1
) -> pl.DataFrame:
    """The row that counts for each key, in order of key. `rows` is in order of path and line."""
    if rows.is_empty():
        return rows
    major_codes = rows[major].to_numpy()
    minor_codes = rows[minor or major].to_numpy()
    time = np.empty(0, np.int64)
    if "time" in rows and rows["time"].count():
        time = rows["time"].cast(pl.Int64).fill_null(ALWAYS_KNOWN).to_numpy(writable=True)
    sizes = count(major_codes, int(major_codes.max()) + 1)

    def kept_rows(span: tuple[int, int]) -> Codes:
        return _last_of_each(*_buckets(major_codes, minor_codes, sizes, *span), time)

    edges = np.linspace(0, len(sizes), min(threads, MOST_THREADS) + 1).astype(int).tolist()
    return rows[np.concatenate(map_in_threads(kept_rows, pairwise(edges), threads)).view(np.uint32)]


def distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that repeat an earlier one in every cell."""
    hashes = np.sort(rows.hash_rows().to_numpy())
    # Distinct hashes settle it in a fraction of the time and memory.
    return rows.unique(maintain_order=True) if (hashes[1:] == hashes[:-1]).any() else rows


def _buckets(
    major: Codes, minor: Codes, sizes: Counts, low: int, high: int
) -> tuple[Counts, Counts]:
    """For the major codes from `low` to `high`, their rows as `minor << 32 | row`, and the ends."""
    sizes = sizes[low:high]
    ends = np.cumsum(sizes)
    packed = np.empty(sizes.sum(), np.int64)
    _scatter(major, minor, low, ends - sizes, packed)
    for bucket in np.flatnonzero(sizes > SMALL_BUCKET):
        packed[ends[bucket] - sizes[bucket] : ends[bucket]].sort()
    return packed, ends


@kernel
def _scatter(major: Codes, minor: Codes, low: int, cursor: Counts, packed: Counts) -> None:
    for row in range(len(major)):
        bucket = major[row] - low
        if 0 <= bucket < len(cursor):
            packed[cursor[bucket]] = np.int64(minor[row]) << 32 | row
            cursor[bucket] += 1


@kernel
def _last_of_each(packed: Counts, ends: Counts, time: Counts) -> Codes:
    """Finish sorting each bucket, and keep one row for each minor code. `time` may be empty."""
    kept = np.empty(len(packed), np.int32)
    found = start = 0
    for end in ends:
        for item in range(start + 1, end):
            moving, place = packed[item], item
            while place > start and packed[place - 1] > moving:
                packed[place] = packed[place - 1]
                place -= 1
            packed[place] = moving
        for item in range(start, end):
            row = packed[item] & 0xFFFFFFFF
            if item == start or packed[item] >> 32 != packed[item - 1] >> 32:
                kept[found] = row
                found += 1
            elif len(time) == 0 or time[row] >= time[kept[found - 1]]:
                kept[found - 1] = row
        start = end
    return kept[:found]
