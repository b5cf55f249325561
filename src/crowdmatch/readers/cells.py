"""Cells of any type as text, spelled the same whichever format they came in."""

import json
import math
from typing import cast

import numpy as np
import polars as pl

CHOICE_SEPARATOR = "|"
WHOLE_FLOAT = r"^(-?[0-9]+)\.0+$"
TRUE_WORDS = ("true", "t", "yes", "y", "1", "1.0", "x")
FALSE_WORDS = ("false", "f", "no", "n", "0", "0.0")
PLACEHOLDERS = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-"]
"""What programs write for a missing number or time, in lower case. As labels these are kept."""


def as_text(cells: pl.Series) -> pl.Series:
    """Text without padding, and null where a cell is empty."""
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells.cast(pl.String)
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        return _number_text(cells)
    if cells.dtype in (pl.List(pl.String), pl.List(pl.Int64)):
        wrapped = cells.alias("").to_frame().to_struct().struct.json_encode()
        text = wrapped.str.strip_prefix('{"":').str.strip_suffix("}").alias(cells.name)
        return blank_where(text, cells.is_null())
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return as_text(pl.Series(cells.name, map(spell, cells.to_list()), pl.String))
    text = cells.cast(pl.String)
    return text if _is_trim(text) else text.str.strip_chars().replace("", None)


def as_written(cells: pl.Series) -> pl.Series:
    """Text with its padding, since spans count their characters in it."""
    text = as_text(cells)
    return blank_where(cells, text.is_null()) if cells.dtype == pl.String else text


def spell(value: object) -> str | None:
    """One Python value as text. A list is compact JSON, in its own order."""
    match value:
        case None:
            return None
        case str():
            return value if value.isascii() else value.encode(errors="replace").decode()
        case bool():
            return str(value).lower()
        case float():
            whole = value.is_integer()
            return None if math.isnan(value) else str(int(value) if whole else value)
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | tuple() | np.ndarray():
            return spell(COMPACT.encode(list(value)))
        case dict():
            return spell(json.dumps(value, ensure_ascii=False, sort_keys=True, default=_plain))
    return str(value)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def without_placeholders(text: pl.Series) -> pl.Series:
    return blank_where(text, text.str.to_lowercase().is_in(PLACEHOLDERS))


def blank_where(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    if not unwanted.any():
        return cells
    return pl.select(pl.when(unwanted).then(None).otherwise(cells)).to_series().alias(cells.name)


def exact_cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """The cells in that type, if all fit it as they are. Most do, and need no closer look."""
    values = cells.cast(dtype, strict=False)
    return values if values.null_count() == cells.null_count() else None


def _number_text(numbers: pl.Series) -> pl.Series:
    if numbers.dtype.is_decimal():
        return numbers.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")
    whole = blank_where(numbers, numbers != numbers.floor()).cast(pl.Int64, strict=False)
    if whole.null_count() == numbers.null_count():
        return whole.cast(pl.String)
    return whole.cast(pl.String).fill_null(numbers.fill_nan(None).cast(pl.String))


def _is_trim(text: pl.Series) -> bool:
    """Whether all cells start and end with visible ASCII: a quicker look than stripping is."""
    edges = (text.cast(pl.Binary).bin.get(place, null_on_oob=True) for place in (0, -1))
    return all(
        edge.count() == text.count()
        and ord("!") <= cast(int, edge.min() or 0) <= cast(int, edge.max()) <= ord("~")
        for edge in edges
    )
