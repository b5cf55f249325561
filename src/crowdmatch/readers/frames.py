"""Tables that are already in memory."""

from typing import Any

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.readers.batch import REJECT_SCHEMA, Batch
from crowdmatch.readers.cells import as_text
from crowdmatch.schemas import INPUTS, TEXT, TEXTS, TIME
from crowdmatch.settings import Settings

ALIASES = {"task": "task_id", "worker": "user_id", "label": "value"}


def read_frame(frame: Any, table: str, settings: Settings) -> Batch:
    spec = INPUTS[table]
    raw = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    names = {**ALIASES, **settings.columns}
    raw = raw.rename(lambda name: names.get(name, name))
    columns: dict[str, Any] = {}
    for column in spec.columns:
        if column.name not in raw:
            if column.required:
                raise InputError(f"{table} has no column {column.name}; found {raw.columns}.")
            continue
        cells = raw[column.name]
        if column.dtype == TEXT:
            cells = as_text(cells)
        elif column.dtype == TEXTS:
            cells = as_text(cells).str.split("|")
        elif column.dtype == TIME:
            if cells.dtype == pl.String:
                cells = cells.str.to_datetime(strict=False)
            zoned = getattr(cells.dtype, "time_zone", None) is not None
            columns[f"{column.name}_zoned"] = pl.lit(zoned)
        columns[column.name] = cells.cast(column.dtype)
    columns["line"] = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)
    rows = raw.with_columns(**columns).select(
        *(
            name if name in columns else pl.lit(None, dtype).alias(name)
            for name, dtype in spec.read_schema.items()
        ),
        *(as_text(raw[n]) for n in raw.columns if table == "tasks" and n not in spec.read_schema),
    )
    bad = pl.any_horizontal(pl.col(c.name).is_null() for c in spec.columns if c.required)
    rejects = rows.filter(bad).select(
        "line", reason=pl.lit("empty cell"), row=pl.lit(""), time=None, time_zoned=None
    )
    return Batch(table, rows.filter(~bad), rejects.cast(REJECT_SCHEMA))
