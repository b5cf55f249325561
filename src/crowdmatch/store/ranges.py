"""A long list of stored rows as a few ranges, since versions of a file mostly share their order."""

from collections.abc import Iterator

import numpy as np
import polars as pl

BLOCK_ROWS = 64
RANGE_SCHEMA = pl.Schema(
    {
        "table_name": pl.String(),
        **dict.fromkeys(["first_row", "row_count", "line_shift"], pl.Int64()),
    }
)
COUNTED_SCHEMA = pl.Schema({**RANGE_SCHEMA, "version_id": pl.Int32(), "closed": pl.Boolean()})


def to_ranges(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    """A range ends where `row_id` jumps or any other column changes."""
    ids = rows["row_id"].to_numpy()
    others = {cells.name: cells.to_numpy() for cells in rows if cells.name != "row_id"}
    is_start = np.ones(len(ids), np.bool_)
    is_start[1:] = np.diff(ids) != 1
    for cells in others.values():
        is_start[1:] |= cells[1:] != cells[:-1]
    starts = np.flatnonzero(is_start)
    return pl.DataFrame(
        {
            "table_name": pl.repeat(table, len(starts), eager=True),
            "first_row": ids[starts],
            "row_count": np.diff(starts, append=len(ids)),
            **{name: cells[starts] for name, cells in others.items()},
        }
    )


def to_rows(ranges: pl.DataFrame) -> pl.DataFrame:
    """Each `row_id` with its `line_shift`, in order."""
    first, counts = ranges["first_row"].to_numpy(), ranges["row_count"].to_numpy()
    row_id = np.arange(counts.sum())
    row_id += np.repeat(first - (np.cumsum(counts) - counts), counts)
    shift = np.repeat(ranges["line_shift"].to_numpy(), counts)
    return pl.DataFrame({"row_id": row_id, "line_shift": shift})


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
