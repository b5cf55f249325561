"""A long list of stored rows as a few ranges, since versions of a file mostly share their order.

A range's lines have moved by `line_shift` since its rows were stored.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from crowdmatch.store.versions import Version

BLOCK_ROWS = 64
RANGE_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["file_id", "version_id"], pl.Int32()),
        "table_name": pl.String(),
        **dict.fromkeys(["first_row", "row_count", "line_shift"], pl.Int64()),
    }
)


def to_ranges(rows: pl.DataFrame) -> pl.DataFrame:
    """A range ends where `row_id` jumps or any other column changes."""
    return merged(rows.rename({"row_id": "first_row"}).with_columns(row_count=pl.lit(1, pl.Int64)))


def merged(ranges: pl.DataFrame) -> pl.DataFrame:
    """Each range that goes on where the one before it ends is joined to that one."""
    first, counts = ranges["first_row"].to_numpy(), ranges["row_count"].to_numpy()
    is_start = np.ones(ranges.height, np.bool_)
    is_start[1:] = first[1:] != first[:-1] + counts[:-1]
    for cells in ranges.drop("first_row", "row_count"):
        is_start[1:] |= (cells[1:] != cells[:-1]).to_numpy()
    starts = np.flatnonzero(is_start)
    return ranges[starts].with_columns(row_count=np.add.reduceat(counts, starts))


def labelled(ranges: pl.DataFrame, version: Version, table: str) -> pl.DataFrame:
    ids = {"file_id": version.file_id, "version_id": version.version_id}
    return ranges.with_columns(**ids, table_name=pl.lit(table)).select(RANGE_SCHEMA.names())


def to_rows(ranges: pl.DataFrame) -> pl.DataFrame:
    """Each `row_id` with its `line_shift`, in order."""
    counts = ranges["row_count"].to_numpy()
    shift = np.repeat(ranges["line_shift"].to_numpy(), counts)
    return pl.DataFrame(
        {"row_id": runs(ranges["first_row"].to_numpy(), counts), "line_shift": shift}
    )


def runs(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many consecutive numbers from each first one, end to end."""
    numbers: np.ndarray = np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    numbers += np.arange(len(numbers))
    return numbers


def to_blocks(ranges: pl.DataFrame) -> pl.DataFrame:
    """Each range once for every block of `row_id`s that it touches, so that a hash join finds it.

    A row's place among all those of `ranges` is its `row_id` plus `offset_`.
    """
    first, count = pl.col("first_row"), pl.col("row_count")
    return ranges.select(
        "file_id",
        "first_row",
        "line_shift",
        last_row=first + count - 1,
        offset_=count.cum_sum() - count - first,
        range=pl.int_range(pl.len(), dtype=pl.Int32),
        block=pl.int_ranges(first // BLOCK_ROWS, (first + count - 1) // BLOCK_ROWS + 1),
    ).explode("block")


def in_batches(ranges: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """The same rows in the same order, cut so that each frame holds at most `size` of them."""
    ends = ranges["row_count"].cum_sum().to_numpy()
    for start in range(0, ends[-1] if len(ends) else 0, size):
        some = slice(ends.searchsorted(start, "right"), ends.searchsorted(start + size) + 1)
        end = pl.lit(pl.Series(ends[some]))
        skipped = (start - end + pl.col("row_count")).clip(0)
        yield ranges[some].with_columns(
            first_row=pl.col("first_row") + skipped,
            row_count=pl.col("row_count") - skipped - (end - start - size).clip(0),
        )
