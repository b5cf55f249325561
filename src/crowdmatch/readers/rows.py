"""Type a table's rows, and set aside those that cannot be used."""

import re

import polars as pl

from crowdmatch.readers.batch import REJECT_SCHEMA, Batch
from crowdmatch.readers.blocks import LINE, MAX_REJECT_CHARACTERS
from crowdmatch.readers.cells import as_text, blank_where, without_placeholders
from crowdmatch.readers.columns import attribute, typed
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.source import Source, quoted
from crowdmatch.readers.spelling import Spelling
from crowdmatch.readers.times import MICROSECONDS, in_utc
from crowdmatch.schemas import GIVEN, INPUTS, NUMBER, TEXT, TIME, UPDATED_BY_COLUMN, Column, Table

REASONS = {
    "task_id": "no task id",
    "user_id": "no user id",
    "model": "no model",
    "value": "empty answer",
    "event": "unknown event",
    "kind": "unknown kind",
    "answers_needed": "answers_needed is not a count",
    "blocked": "blocked is neither true nor false",
    "paused": "paused is neither true nor false",
    "time": "unreadable time",
    "opens_at": "unreadable time in opens_at",
    "closes_at": "unreadable time in closes_at",
}
"""The columns in which a bad cell costs the whole row. In the others it is left empty."""
REASONS_IF_FILLED = {
    "task_id": "a spreadsheet has rounded the task id",
    "user_id": "a spreadsheet has rounded the user id",
    "value": "the number may have a decimal or a thousands mark; set decimal_mark",
}
TOTAL = re.compile(r"(?=[A-Z])(?i:(?:grand )?totals?|sum):?")
NEVER = r"^(?:9999|2999)-"
MAX_SECONDS_TAKEN = 1e8


def type_rows(part: Part, spelling: Spelling) -> Batch:
    table, cells = INPUTS[part.table], part.cells
    columns: dict[str, pl.Series | pl.Expr] = {"line": cells[LINE]}
    faults = {}
    for column in (column for column in table.read_columns if column.name in cells):
        found = _typed_columns(cells[column.name], column, part, spelling)
        columns |= found
        is_bad = _bad_cells(cells[column.name], found[column.name], column)
        if is_bad is not None and column.name in REASONS:
            if column.name in REASONS_IF_FILLED:
                is_filled = as_text(cells[column.name]).is_not_null()
                faults[REASONS_IF_FILLED[column.name]] = is_bad & is_filled
            faults[REASONS[column.name]] = is_bad
        elif is_bad is not None:
            example = quoted(as_text(cells[column.name].filter(is_bad))[0])
            spelling.source.note(
                f"unusable cells in {column.name}, such as {example}, are left out"
            )
    if table.name in UPDATED_BY_COLUMN:
        columns[GIVEN] = _given_columns(part, spelling.source)
        if _ends_in_total(cells, table.columns[0].name):
            faults = {"a spreadsheet's total": cells[LINE] == cells[LINE][-1], **faults}
    rows = _in_schema(cells, columns, table)
    rejects = part.broken
    if faults:
        reasons = pl.select(
            pl.coalesce(pl.when(bad).then(pl.lit(why)) for why, bad in faults.items())
        )
        rejects = pl.concat([rejects, _rejects(cells, rows, reasons.to_series())]).sort("line")
        rows = rows.filter(reasons.to_series().is_null())
    return Batch(
        table.name, rows, rejects, spelling.source.take_notes(), spelling.dates(table.name)
    )


def _ends_in_total(cells: pl.DataFrame, id_column: str) -> bool:
    """A last row with that word for its id, and only numbers beside it."""
    if cells.height < 2 or not TOTAL.fullmatch(str(cells[id_column][-1]).strip()):
        return False
    others = (as_text(column)[0] for column in cells.drop(LINE, id_column).tail(1))
    return not any(map(str.isalpha, "".join(filter(None, others))))


def _given_columns(part: Part, source: Source) -> pl.Expr:
    names = [] if part.has_gaps else sorted(part.cells.drop(LINE).columns)
    if names and source.tells_absent_keys:
        present = (pl.when(part.cells[n].is_not_null()).then(pl.lit(f"\n{n}")) for n in names)
        return pl.concat_str(present, ignore_nulls=True)
    return pl.lit("".join(f"\n{name}" for name in names))


def _typed_columns(
    cells: pl.Series, column: Column, part: Part, spelling: Spelling
) -> dict[str, pl.Series]:
    if column.dtype != TIME:
        return {column.name: typed(cells, column, spelling)}
    times = spelling.times(cells, part)
    if part.timezone:
        times = times.select(
            in_utc(pl.col("time"), pl.col("zoned"), part.timezone).alias("time"), zoned=True
        )
    zoned = blank_where(times["zoned"], times["time"].is_null())
    return {column.name: times["time"], f"{column.name}_zoned": zoned}


def _bad_cells(cells: pl.Series, found: pl.Series, column: Column) -> pl.Series | None:
    """Where a cell is needed but empty, or holds something that could not be used."""
    if not found.has_nulls() or (column.dtype == TEXT and not column.required):
        return None
    is_bad = found.is_null()
    if not column.required:
        text = without_placeholders(as_text(cells.filter(is_bad)))
        is_written = text.is_not_null()
        if column.name == "closes_at":
            is_written &= ~text.str.contains(NEVER)
        is_bad = is_bad.scatter(is_bad.arg_true(), is_written)
    return is_bad if is_bad.any() else None


def _in_schema(
    cells: pl.DataFrame, columns: dict[str, pl.Series | pl.Expr], table: Table
) -> pl.DataFrame:
    """Absent columns are null constants, which take no memory."""
    schema = table.read_schema
    attributes = [attribute(c) for c in cells if c.name not in (*schema, LINE, SECONDS_TAKEN)]
    ours = ((columns[n] if n in columns else pl.lit(None, schema[n])).alias(n) for n in schema)
    rows = cells.select(*ours, *attributes)
    if SECONDS_TAKEN not in cells:
        return rows
    seconds = pl.lit(cells[SECONDS_TAKEN].cast(NUMBER, strict=False))
    taken = pl.when(seconds.is_between(0, MAX_SECONDS_TAKEN)).then(seconds * MICROSECONDS)
    started = pl.col("time") - pl.duration(microseconds=taken.round().cast(pl.Int64))
    return rows.with_columns(
        started=started, started_zoned=pl.when(started.is_not_null()).then("time_zoned")
    )


def _rejects(cells: pl.DataFrame, rows: pl.DataFrame, reasons: pl.Series) -> pl.DataFrame:
    is_bad = reasons.is_not_null()
    written = [as_text(column).fill_null("") for column in cells.drop(LINE).filter(is_bad)]
    timing = ["time", "time_zoned"]
    rejects = rows.filter(is_bad).select(
        "line",
        reasons.drop_nulls().alias("reason"),
        pl.concat_str(written, separator=",").str.head(MAX_REJECT_CHARACTERS).alias("row"),
        *(name if "time_zoned" in rows else pl.lit(None).alias(name) for name in timing),
    )
    return rejects.cast(REJECT_SCHEMA)
