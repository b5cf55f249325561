"""Read a table that is already in memory."""

import sys
from typing import Any

import polars as pl

from crowdmatch.readers.batch import Batch
from crowdmatch.readers.blocks import Block, column_names, numbered
from crowdmatch.readers.cells import spell
from crowdmatch.readers.layouts import to_parts
from crowdmatch.readers.rows import type_rows
from crowdmatch.readers.source import Source
from crowdmatch.readers.spelling import Spelling
from crowdmatch.schemas import ANSWERS
from crowdmatch.settings import Settings


def read_tables(frame: Any, table: str, settings: Settings) -> list[Batch]:
    """A Polars, pandas or Arrow table, typed and checked by the same code as a file.

    Answers bring all that they hold, as an export holds tasks and gold. Any other gives its own.
    """
    source = Source(f"the {table} table", settings)
    cells = _to_polars(frame, source)
    blocks = [Block(numbered(cells))] if cells.width else []
    found = [
        part
        for part in to_parts(iter(blocks), table, source)
        if table in (part.table, ANSWERS.name)
    ]
    spelling = Spelling(source, lambda: iter(found))
    return [type_rows(part, spelling) for part in found if part.cells.height or part.broken.height]


def _to_polars(frame: Any, source: Source) -> pl.DataFrame:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        return _from_pandas(frame, source)
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.Series) or not hasattr(frame, "__arrow_c_stream__"):
        given = type(frame).__name__
        raise source.error(f"it should be a Polars, pandas or Arrow table, not a {given}")
    cells = frame.clone() if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
    cells.columns = column_names(cells.columns, source)
    return cells


def _from_pandas(frame: Any, source: Source) -> pl.DataFrame:
    """An index counts as columns. A Series holds values by task, as crowd-kit's gold does."""
    if frame.ndim == 1:
        frame = frame.to_frame("value")
        frame = frame.rename_axis("task_id") if frame.index.nlevels == 1 else frame
    index = frame.index
    is_row_number = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    levels = [
        (name, index.get_level_values(level).to_series())
        for level, name in enumerate(index.names)
        if name not in frame.columns and (name is not None or not is_row_number)
    ]
    pairs = [*levels, *frame.items()]
    names = column_names([spell(name) or "" for name, _ in pairs], source)
    return pl.DataFrame({name: _column(pair[1]) for name, pair in zip(names, pairs, strict=True)})


def _column(cells: Any) -> pl.Series:
    import pyarrow as pa

    try:
        return pl.Series(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        # Mixed types, such as 7 beside "a7".
        present = zip(cells, cells.notna(), strict=True)
        return pl.Series(
            [spell(cell) if known else None for cell, known in present], dtype=pl.String
        )
