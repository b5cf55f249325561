"""Of rows about the same thing, the latest counts: by time, then by path and line."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel

ALWAYS_KNOWN = np.iinfo(np.int64).min
# Up to this size an insertion sort beats a call to NumPy.
SMALL_BUCKET = 64


def latest_rows(rows: pl.DataFrame, major: str, minor: str | None = None) -> Codes:
    """The row that counts for each key, in order of key. `rows` is in order of path and line."""
    if rows.is_empty():
        return np.empty(0, np.int32)
    major_codes = rows[major].to_numpy(writable=True)
    minor_codes = rows[minor].to_numpy(writable=True) if minor else np.zeros_like(major_codes)
    time = np.empty(0, np.int64)
    if "time" in rows and rows["time"].count():
        time = rows["time"].cast(pl.Int64).fill_null(ALWAYS_KNOWN).to_numpy(writable=True)
    return _last_of_each(*_bucket(major_codes, minor_codes), time)


def latest(rows: pl.DataFrame, major: str, minor: str | None = None) -> pl.DataFrame:
    return rows[latest_rows(rows, major, minor)]


def _bucket(major: Codes, minor: Codes) -> tuple[Counts, Counts]:
    """Each row as `minor << 32 | row`, sorted within buckets of one major code, and their ends."""
    sizes = np.bincount(major)
    ends = np.cumsum(sizes)
    packed = _scatter(major, minor, ends - sizes)
    for bucket in np.flatnonzero(sizes > SMALL_BUCKET):
        packed[ends[bucket] - sizes[bucket] : ends[bucket]].sort()
    return packed, ends


@kernel
def _scatter(major: Codes, minor: Codes, cursor: Counts) -> Counts:
    packed = np.empty(len(major), np.int64)
    for row in range(len(major)):
        packed[cursor[major[row]]] = np.int64(minor[row]) << 32 | row
        cursor[major[row]] += 1
    return packed


@kernel
def _last_of_each(packed: Counts, ends: Counts, time: Counts) -> Codes:
    """Finish sorting each bucket, and keep one row for each minor code. `time` may be empty."""
    kept = np.empty(len(packed), np.int32)
    count = start = 0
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
                kept[count] = row
                count += 1
            elif len(time) == 0 or time[row] >= time[kept[count - 1]]:
                kept[count - 1] = row
        start = end
    return kept[:count]
