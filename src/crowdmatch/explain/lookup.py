"""Find rows in a night's files without reading them whole."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.store.scanning import scan

MOST_IDS_COMPARED = 2_000

Row = dict[str, Any]
"""Its columns are those of a published table, as `schemas.py` declares them."""


def records(rows: pl.LazyFrame | pl.DataFrame) -> list[Row]:
    """Rows as dicts that `json` can write. Single-precision numbers lose their false digits."""
    tidy = pl.col(pl.Float32).cast(pl.Float64).round(4)
    return rows.lazy().with_columns(tidy).collect().to_dicts()


def first(rows: pl.LazyFrame) -> Any:
    """The only row as a dict, or None."""
    return next(iter(records(rows)), None)


def unknown_id(night: Path, noun: str, wanted: str, tables: Sequence[str]) -> InputError:
    """The error for an id that none of these tables holds, with the ids that look like it."""
    ids = pl.concat([scan(night, table).select(id=f"{noun}_id") for table in tables])
    # One slip of the finger leaves one half of an id as it was.
    plain = wanted.strip().lower()
    halves = [plain[: len(plain) // 2], plain[len(plain) // 2 :]]
    shared = [pl.col("id").str.to_lowercase().str.contains(half, literal=True) for half in halves]
    length_gap = (pl.col("id").str.len_chars().cast(pl.Int64) - len(wanted)).abs()
    near = (
        ids.filter(pl.any_horizontal(shared))
        .unique()
        .sort(-pl.sum_horizontal(shared).cast(pl.Int64), length_gap, "id")
        .head(MOST_IDS_COMPARED)
        .collect()
    )
    spellings = {found.lower(): found for found in near["id"]}
    close = [repr(spellings[found]) for found in get_close_matches(plain, spellings, cutoff=0.5)]
    hint = f"; did you mean {' or '.join(close)}?" if close else "."
    return InputError(f"This night's results hold no {noun} {wanted!r}{hint}")
