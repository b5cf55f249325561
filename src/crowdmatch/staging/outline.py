"""What the rules across categories must know of some rows before they read any."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

import polars as pl

from crowdmatch.readers.review_sheet import DIGEST_PREFIX
from crowdmatch.schemas import PREDICTIONS
from crowdmatch.staging.cutoff import REJECTS

IDS = ("task_id", "user_id")


@dataclass(frozen=True, eq=False)
class Outline:
    table: str
    columns: frozenset[str]
    rows_read: Counter[str]
    """By input table, rejects included."""
    newest: datetime | None
    unsure_ids: frozenset[str]
    """The id columns in which a spelling may stand for another."""
    notes: Sequence[str]
    """The readers'."""
    source: Mapping[str, pl.LazyFrame] = field(default_factory=dict)
    """Holds the `rows`, which may be on disk."""


def outline_of(table: str, rows: pl.DataFrame, notes: Sequence[str]) -> Outline:
    read, newest = Counter({table: rows.height}), cast(datetime | None, rows["time"].max())
    if table == REJECTS:
        read, newest = Counter(dict(rows["table_name"].value_counts().rows())), None
    columns = frozenset(() if table == PREDICTIONS.name else rows.columns)  # They make no task.
    unsure = {name for name in IDS if name in columns and rows[name].str.ends_with(".0").any()}
    has_digests = table == "reviews" and rows["task_id"].str.starts_with(DIGEST_PREFIX).any()
    if has_digests or "alias" in columns:
        unsure.add("task_id")
    return Outline(table, columns, read, newest, frozenset(unsure), notes, {"rows": rows.lazy()})


def gather(
    outlines: Sequence[Outline],
    is_wanted: Callable[[Outline], object],
    schema: Mapping[str, pl.DataType],
) -> pl.LazyFrame:
    """These columns of the wanted rows, in order, with their `table`, `outline` and `place`."""
    parts = [
        outline.source["rows"]
        .select(name for name in schema if name in outline.columns)
        .with_row_index("place")
        .with_columns(table=pl.lit(outline.table), outline=pl.lit(place, pl.Int32))
        for place, outline in enumerate(outlines)
        if is_wanted(outline)
    ]
    places = {"place": pl.UInt32, "table": pl.String, "outline": pl.Int32}
    return pl.concat([pl.LazyFrame(schema={**schema, **places}), *parts], how="diagonal")
