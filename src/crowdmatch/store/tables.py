"""The warehouse's tables, and a batch's form in them.

A file stores each of its rows once, under a `row_id` that counts from 0 in each table. A time is
UTC where its `_zoned` column is true, and the wall clock as written where it is not.
"""

from collections.abc import Iterable, Iterator
from typing import get_type_hints

import duckdb
import polars as pl

from crowdmatch.readers.batch import REJECT_SCHEMA, Batch
from crowdmatch.schemas import COUNT, FLAG, INPUTS, TASKS, TEXT, TIME
from crowdmatch.store.ranges import RANGE_SCHEMA
from crowdmatch.store.versions import Notice, StoredFile, Version

REJECTS = "rejects"
STORED = {name: table.read_schema for name, table in INPUTS.items()} | {
    # Users name the tasks' other columns, and they come and go, so they travel as one JSON value.
    TASKS.name: pl.Schema({**TASKS.read_schema, "attributes": TEXT}),
    REJECTS: pl.Schema({**REJECT_SCHEMA, "table_name": TEXT}),
}
_COLUMNS = {
    **{name: {"file_id": pl.Int32, "row_id": COUNT, **schema} for name, schema in STORED.items()},
    "files": {name: t for name, t in get_type_hints(StoredFile).items() if name != "versions"},
    "versions": get_type_hints(Version),
    "notices": get_type_hints(Notice),
    # Each version's rows, in its order.
    "ranges": RANGE_SCHEMA,
    # The rows that count, under the last version that held them. `closed` marks removed tasks.
    "counted": {**RANGE_SCHEMA, "closed": FLAG},
    # Every zone's midnight falls between two of these, so they tell what a night sees of a file.
    "quarter_hours": {"file_id": pl.Int32, "table_name": TEXT, "time": TIME, "time_zoned": FLAG}
    | {"replaced": FLAG, "row_count": COUNT, "first_line": COUNT, "digest": pl.UInt64},
    # What each listed file's name or headings showed it to be.
    "identified": dict.fromkeys(["logs", "read_with", "path", "etag"], TEXT)
    | {"is_log": FLAG, "table_name": TEXT},
    # While this is empty, DuckDB is given little memory.
    "long_rows": {"table_name": TEXT},
}
SCHEMAS = {table: pl.Schema(columns) for table, columns in _COLUMNS.items()}


def add_missing_columns(database: duckdb.DuckDBPyConnection) -> None:
    """So a new table or column needs no migration. Nor does a new kind, as enums are text here."""
    existing = set(database.sql("show tables").pl()["name"])
    for table, schema in SCHEMAS.items():
        if table not in existing:
            database.from_arrow(schema.to_frame()).create(table)
        for name in sorted(schema.keys() - set(database.table(table).columns)):
            (sql_type,) = database.from_arrow(schema.to_frame().select(name)).types
            database.execute(f'alter table {table} add column "{name}" {sql_type}')


def filled_columns(table: str, filled: Iterable[str]) -> list[str]:
    """`filled` has names such as `answers.time`."""
    wanted = {*filled, f"{table}.line"}
    return [name for name in STORED[table] if f"{table}.{name}" in wanted]


def attribute_names(batch: Batch) -> list[str]:
    return [name for name in batch.rows.columns if name not in INPUTS[batch.table].read_schema]


def to_stored(batch: Batch) -> Iterator[tuple[str, pl.DataFrame]]:
    """Its rows and its rejects by table, without the columns that hold nothing."""
    if batch.rows.height:
        ours = [cells for cells in batch.rows if cells.name in INPUTS[batch.table].read_schema]
        if names := attribute_names(batch):
            theirs = pl.DataFrame([batch.rows.get_column(name) for name in names])
            ours.append(theirs.to_struct("attributes").struct.json_encode())
        yield batch.table, _filled(ours)
    if batch.rejects.height:
        yield REJECTS, _filled(batch.rejects.with_columns(table_name=pl.lit(batch.table)))


def _filled(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([cells for cells in columns if cells.null_count() < len(cells)])


def with_absent(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Absent columns are null constants, which take no memory."""
    absent = (pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in rows)
    return rows.with_columns(absent)
