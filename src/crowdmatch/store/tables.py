"""The warehouse's tables of rows, which follow `schemas.py`, and a batch's form in them."""

from collections.abc import Iterable, Iterator

import duckdb
import polars as pl

from crowdmatch.readers.batch import REJECT_SCHEMA, Batch
from crowdmatch.schemas import INPUTS, TASKS, TEXT

REJECTS = "rejects"
READ_COLUMNS = {name: set(table.read_schema) for name, table in INPUTS.items()}
STORED = {name: table.read_schema for name, table in INPUTS.items()} | {
    # Users name the tasks' other columns, and they come and go, so they travel as one JSON value.
    TASKS.name: pl.Schema({**TASKS.read_schema, "attributes": TEXT}),
    REJECTS: pl.Schema({**REJECT_SCHEMA, "table_name": TEXT}),
}


def add_missing_columns(database: duckdb.DuckDBPyConnection) -> None:
    """So a new table or column needs no migration. Nor does a new kind, as enums are text here."""
    existing = set(database.sql("show tables").pl()["name"])
    for table, schema in STORED.items():
        if table not in existing:
            ids = {"file_id": pl.Int32(), "row_id": pl.Int64()}
            database.from_arrow(pl.DataFrame(schema={**ids, **schema})).create(table)
        for name in sorted(schema.keys() - set(database.table(table).columns)):
            (sql_type,) = database.from_arrow(pl.DataFrame(schema={name: schema[name]})).types
            database.execute(f'alter table {table} add column "{name}" {sql_type}')


def filled_columns(table: str, filled: Iterable[str]) -> list[str]:
    """`filled` has names such as `answers.time`."""
    wanted = {*filled, f"{table}.line"}
    return [name for name in STORED[table] if f"{table}.{name}" in wanted]


def attribute_names(batch: Batch) -> list[str]:
    return [name for name in batch.rows.columns if name not in READ_COLUMNS[batch.table]]


def to_stored(batch: Batch) -> Iterator[tuple[str, pl.DataFrame]]:
    """Its rows and its rejects by table, without the columns that hold nothing."""
    if batch.rows.height:
        ours = [cells for cells in batch.rows if cells.name in READ_COLUMNS[batch.table]]
        if names := attribute_names(batch):
            theirs = pl.DataFrame([batch.rows.get_column(name) for name in names])
            ours.append(theirs.to_struct("attributes").struct.json_encode())
        yield batch.table, _filled(ours)
    if batch.rejects.height:
        yield REJECTS, _filled(batch.rejects.with_columns(table_name=pl.lit(batch.table)))


def _filled(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([cells for cells in columns if cells.null_count() < len(cells)])


def in_schema(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return with_absent(rows, schema).select(schema.names())


def with_absent(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Absent columns are null constants, which take no memory."""
    absent = (pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in rows)
    return rows.with_columns(absent)
