"""Rows of tasks and users update one another column by column."""

from functools import partial
from typing import NamedTuple

import polars as pl

from crowdmatch.schemas import GIVEN
from crowdmatch.staging.cutoff import ATTRIBUTE
from crowdmatch.staging.deduplicate import latest
from crowdmatch.staging.disputes import find_disputes

HOLDS = ("blocked", "paused")
"""No date says when an undated file was last edited, so a dated one cannot lift these."""
ROW = "row"


class Updated(NamedTuple):
    rows: pl.DataFrame
    """One for each code, in order."""
    rows_used: int
    """The latest row for each code, and the earlier ones that still give it a value."""
    disputes: list[pl.DataFrame]


def apply_updates(rows: pl.DataFrame, code: str, ids: pl.Series, files: pl.Series) -> Updated:
    """Each column takes its value from the latest row that `gives` it.

    `ids` and `files` spell the codes in the columns `code` and `file`.
    """
    cells = rows.drop(code, "time", "file", GIVEN)
    places = rows.select(code, "time", "file").with_row_index(ROW)
    last = latest(places, code)
    if last.height == rows.height:
        return Updated(cells[last[ROW]].with_columns(last[code]), rows.height, [])
    columns, used, disputes = [], [last[ROW]], []
    for column in cells:
        is_whole = column.count() in (0, len(column))
        giving = places if is_whole else places.filter(rows.select(gives(column.name))[:, 0])
        source = last if giving.height == rows.height else latest(giving, code)
        if is_hold := column.name in HOLDS:
            column = column.fill_null(False)
            held = latest(giving.filter(pl.col("time").is_null()), code)
            source = pl.concat([source, held.filter(column.gather(held[ROW]))])
            source = latest(source.drop("time"), code)
        row = last.select(code).join(source, on=code, how="left", maintain_order="left")[ROW]
        columns.append(column.gather(row))
        used.append(row.filter(columns[-1].is_not_null()))
        # That a dated file updates a task, or a user's place, is routine.
        said, name = partial(_cells_of, column), column.name.removeprefix(ATTRIBUTE)
        disputes += find_disputes(giving, code, name, said, ids, files, is_warning=is_hold)
    return Updated(last.select(code).hstack(columns), pl.concat(used).n_unique(), disputes)


def removed_first(tasks: pl.LazyFrame) -> pl.LazyFrame:
    """Rows that were edited out of their files, moved to where any other of their time wins."""
    is_removed = pl.col("removed").is_not_null()
    return pl.concat([tasks.filter(is_removed), tasks.filter(~is_removed)]).drop("removed")


def gives(column: str) -> pl.Expr:
    """The row fills this column, or its file has the column and the row clears it."""
    heading = "\n" + column.removeprefix(ATTRIBUTE)
    had = pl.col(GIVEN).str.ends_with(heading) | pl.col(GIVEN).str.contains(
        f"{heading}\n", literal=True
    )
    return pl.col(column).is_not_null() | had.fill_null(False)


def _cells_of(column: pl.Series, places: pl.DataFrame) -> pl.Series:
    return column.gather(places[ROW])
