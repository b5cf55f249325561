"""What every reader returns."""

from dataclasses import dataclass

import polars as pl

from crowdmatch.schemas import FLAG, TEXT, TIME

REJECT_SCHEMA = pl.Schema(
    {"line": pl.UInt32(), "reason": TEXT, "row": TEXT, "time": TIME, "time_zoned": FLAG}
)
NO_REJECTS = REJECT_SCHEMA.to_frame()


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows of one input table, typed and checked."""

    table: str
    rows: pl.DataFrame
    """The table's `read_schema`, in file order. Tasks go on with their attributes, as text.

    A column that the file lacked is null. `schemas.GIVEN` tells that from an empty cell.
    """
    rejects: pl.DataFrame
    """`REJECT_SCHEMA`. A reject keeps its row's time, where that could be read."""
    notes: tuple[str, ...] = ()
    """What the reader decided about the file, a sentence each."""
    dates: tuple[str, ...] = ()
    """The file's dates in this table that are written like 13/04/2027, for `KnownDates`."""
