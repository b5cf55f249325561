"""Cells of any type as text."""

import polars as pl


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif isinstance(cells.dtype, pl.List):
        cells = cells.cast(pl.List(pl.String)).list.join("|")
    return cells.cast(pl.String).str.strip_chars().replace("", None)
