"""Rows that are known to belong to one table, but are not yet typed."""

from dataclasses import dataclass, field

import polars as pl

from crowdmatch.readers.batch import NO_REJECTS

SECONDS_TAKEN = " seconds"
"""A column that some platforms give in place of `started`."""


@dataclass(frozen=True, eq=False)
class Part:
    table: str
    cells: pl.DataFrame
    """Columns under our names, `LINE`, and for tasks their attributes."""
    broken: pl.DataFrame = field(default_factory=NO_REJECTS.clone)
    timezone: str | None = None
    """The zone in which the platform writes the times that name none."""
    has_gaps: bool = False
    """An empty cell only means that the platform does not say, so it clears no earlier value."""
    date_order: str | None = None
    """The order in which the platform writes dates."""
