"""The little that the rules across categories need to know of some rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

import polars as pl

from crowdmatch.readers.review_sheet import DIGEST_PREFIX
from crowdmatch.schemas import GIVEN, PREDICTIONS
from crowdmatch.staging.cutoff import REJECTS
from crowdmatch.staging.identity import WORK_COLUMNS, WORK_TABLES

IDS = ("task_id", "user_id")
TASK_COLUMNS = ("task_id", "category", "text", "opens_at", "time", "file", "removed", GIVEN)


@dataclass(frozen=True, eq=False)
class Outline:
    rows_read: Counter[str]
    """By input table, rejects included."""
    newest: datetime | None = None
    unsure_ids: frozenset[str] = frozenset()
    """The id columns in which a spelling may stand for another."""
    notes: Sequence[str] = ()
    """The readers'."""
    tables: Mapping[str, pl.LazyFrame] = field(default_factory=dict)
    """Those that apply of: `task_id` and `user_id`, the distinct ids; `work`, the exported rows
    with their `row` numbers; `aliases`; `tasks`, with `TASK_COLUMNS`; `users`; and `rejects`."""


def outline_of(table: str, rows: pl.DataFrame, notes: Sequence[str] = ()) -> Outline:
    if table == REJECTS:
        read = Counter(dict(rows["table_name"].value_counts().rows()))
        return Outline(read, notes=notes, tables={REJECTS: rows.lazy()})
    read, newest = Counter({table: rows.height}), cast(datetime | None, rows["time"].max())
    if table == PREDICTIONS.name:
        return Outline(read, newest, notes=notes)
    lazy, ids = rows.lazy(), [name for name in IDS if name in rows]
    tables = {name: lazy.select(name).unique() for name in ids}
    unsure = {name for name in ids if rows[name].str.ends_with(".0").any()}
    if table == "reviews" and rows["task_id"].str.starts_with(DIGEST_PREFIX).any():
        unsure.add("task_id")
    if table in WORK_TABLES and {"answer_id", "status"} & {*rows.columns}:
        work = lazy.select(name for name in WORK_COLUMNS if name in rows)
        tables["work"] = work.with_row_index("row").with_columns(table=pl.lit(table))
    if "alias" in rows:
        tables["aliases"] = lazy.select("task_id", "alias").drop_nulls().unique()
        unsure.add("task_id")
    if table == "tasks":
        listed = lazy.filter(pl.col("status").is_null()) if "status" in rows else lazy
        tables[table] = listed.select(name for name in TASK_COLUMNS if name in rows)
    if table == "users":
        tables[table] = lazy
    return Outline(read, newest, frozenset(unsure), notes, tables)


def gather(outlines: Sequence[Outline], table: str, schema: pl.Schema) -> pl.LazyFrame:
    """One table of them all, in order, with at least these columns. `outline` says whose."""
    parts = [
        outline.tables[table].with_columns(outline=pl.lit(place, pl.Int32))
        for place, outline in enumerate(outlines)
        if table in outline.tables
    ]
    empty = pl.LazyFrame(schema={**schema, "outline": pl.Int32})
    return pl.concat([empty, *parts], how="diagonal")
