"""Tell rows apart by their hashes, and find those that a file has stored before.

The hashes are made anew at each load, so Polars is free to change them.
"""

import zlib
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from crowdmatch.schemas import FLAG, GIVEN, TEXT, TIME
from crowdmatch.store.tables import REJECTS, STORED, with_absent

KEYS = {
    "answers": ("task_id", "user_id", "time"),
    "tasks": ("task_id",),
    "events": ("task_id", "user_id", "event", "time"),
    "gold": ("task_id", "time"),
    "reviews": ("task_id", "expert_id", "time"),
    "users": ("user_id",),
    "predictions": ("task_id", "model", "time"),
}
"""What a row is about. A reject is about all that it holds."""
INDEX_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["content", "key"], pl.UInt64()),
        **{"time": TIME, "time_zoned": FLAG, "line": pl.UInt32(), "table_name": TEXT},
        GIVEN: TEXT,
    }
)
LEAST_FETCHED = 10_000


class Matcher:
    """Gives each row of a version the `row_id` of an equal stored row, or else the next new one.

    Stored rows are fetched only while some row lacks a match, and are dropped once matched. So a
    file that only grew takes the memory of one batch. A row that stands twice is stored twice.
    """

    def __init__(self, table: str, fetch: Callable[[int, int], Iterable[pl.DataFrame]]) -> None:
        """`fetch` gives so many of the file's stored rows of `table`, from a `row_id` on."""
        self._table, self._fetch = table, fetch
        self._free = pl.DataFrame(schema={"content": pl.UInt64, "line": pl.Int64, "id": pl.Int64})
        self._has_more = True
        self.next_id = 0

    def match(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The `row_id` and `line_shift` of the version's next rows, and those that are new."""
        row_id, lines = np.full(rows.height, -1), rows["line"].cast(pl.Int64).to_numpy()
        shift, contents = np.zeros_like(row_id), content_hashes(rows, self._table)
        found = self._fetch_more(rows.height)
        if found["content"].equals(contents):  # A file that only grew needs no search.
            return found.select(row_id="id", line_shift=lines - found["line"].to_numpy()), rows[:0]
        wanted = contents.to_frame().with_row_index().sort("content", maintain_order=True)
        while True:
            if found.height:
                self._free = pl.concat([self._free, found]).sort("content", maintain_order=True)
            is_found, found = self._take(wanted["content"].to_numpy())
            index = wanted["index"].to_numpy()[is_found]
            row_id[index], shift[index] = found["id"], lines[index] - found["line"].to_numpy()
            wanted = wanted.filter(~is_found)
            if not (wanted.height and self._has_more):
                break
            found = self._fetch_more(max(wanted.height, self._free.height, LEAST_FETCHED))
        is_new = row_id < 0
        row_id[is_new] = self.next_id + np.arange(wanted.height)
        self.next_id += wanted.height
        return pl.DataFrame({"row_id": row_id, "line_shift": shift}), rows.filter(is_new)

    def _take(self, wanted: np.ndarray) -> tuple[np.ndarray, pl.DataFrame]:
        """Both sides are sorted, and the nth of some equal rows takes the nth that is free."""
        free = self._free["content"].to_numpy()
        place = free.searchsorted(wanted) + np.arange(len(wanted)) - wanted.searchsorted(wanted)
        is_found = place < len(free)
        is_found[is_found] = free[place[is_found]] == wanted[is_found]
        is_taken = np.zeros(len(free), np.bool_)
        is_taken[place[is_found]] = True
        found, self._free = self._free.filter(is_taken), self._free.filter(~is_taken)
        return is_found, found

    def _fetch_more(self, count: int) -> pl.DataFrame:
        parts = [self._free.clear()]
        for rows in self._fetch(self.next_id, count) if self._has_more else ():
            ids = pl.int_range(self.next_id, self.next_id + rows.height)
            content = content_hashes(rows, self._table)
            parts.append(rows.select(content, pl.col("line").cast(pl.Int64), id=ids))
            self.next_id, count = self.next_id + rows.height, count - rows.height
        self._has_more = not count
        return pl.concat(parts)


def to_index(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    """A few numbers for each stored row, by which a file's versions are compared."""
    content = content_hashes(rows, table)
    key = _summed(rows, KEYS[table]) if table in KEYS else content
    names = {} if table == REJECTS else {"table_name": pl.lit(table)}
    index = with_absent(rows.with_columns(content, key=key, **names), INDEX_SCHEMA)
    # DuckDB frees a batch only as a whole, so what outlasts its text must be a copy.
    return index[INDEX_SCHEMA.names()].with_columns(pl.exclude(TEXT).gather(pl.int_range(pl.len())))


def content_hashes(rows: pl.DataFrame, table: str) -> pl.Series:
    return _summed(rows, (name for name in STORED[table] if name != "line")).alias("content")


def keys_without_time(index: pl.DataFrame) -> pl.Series:
    return index["key"] - _summed(index, ["time"])


def _summed(rows: pl.DataFrame, names: Iterable[str]) -> pl.Series:
    """An empty cell adds nothing, so that a row keeps its hash whichever columns came with it."""
    total = np.zeros(rows.height, np.uint64)
    for cells in (rows[name] for name in names if name in rows):
        seed = zlib.crc32(cells.name.encode())
        hashes = cells.hash(seed).to_numpy() * np.uint64(2 * seed + 1)
        total += hashes * cells.is_not_null().to_numpy() if cells.has_nulls() else hashes
    return pl.Series(total)
