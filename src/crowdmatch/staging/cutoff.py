"""Give rows their time in UTC, and keep those that are dated before the cutoff."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from crowdmatch.readers import Batch
from crowdmatch.schemas import INPUTS, TIME
from crowdmatch.staging.clock import column_in_utc, path_time

Rows = tuple[str, pl.DataFrame]
"""An input table's name or `REJECTS`, and some of its rows, in the order in which they were read.

They have the columns of the `read_schema` that hold anything, their `file` and its `version`.
"""

REJECTS = "rejects"
# Keeps an attribute that is called `time` or `task` apart from our own columns.
ATTRIBUTE = "attribute:"


def rows_of(file: str, batch: Batch, timezone: str) -> Iterator[Rows]:
    ours = INPUTS[batch.table].read_schema
    rows = batch.rows.rename({n: ATTRIBUTE + n for n in batch.rows.columns if n not in ours})
    rejects = batch.rejects.with_columns(table_name=pl.lit(batch.table))
    for table, frame in ((batch.table, rows), (REJECTS, rejects)):
        if frame.height:
            filled = pl.DataFrame([cells for cells in frame if cells.count()])
            placed = filled.with_columns(file=pl.lit(file), version=0)
            yield table, dated(placed, path_time(file, timezone), timezone)


def dated(rows: pl.DataFrame, of_path: pl.Series | datetime | None, timezone: str) -> pl.DataFrame:
    """With a `time`, and all times in UTC. A row without one takes the start of its path's date."""
    times = [name for name, dtype in rows.schema.items() if dtype == TIME]
    rows = rows.with_columns(column_in_utc(name, timezone) for name in times)
    time = pl.lit(of_path, TIME)
    rows = rows.with_columns(time=pl.col("time").fill_null(time) if "time" in times else time)
    return rows.drop(f"{name}_zoned" for name in times)


def before(rows: pl.DataFrame, cutoff: datetime | None) -> pl.DataFrame:
    """The same frame if it loses no row. An undated row is always known."""
    if cutoff is None or not (rows["time"] >= cutoff).any():
        return rows
    return rows.filter((pl.col("time") < cutoff).fill_null(True))
