"""Copy a warehouse of format 1, which held one version of each file, into a new one."""

from collections.abc import Iterator
from typing import Any

import duckdb
import polars as pl

from crowdmatch.progress import announce
from crowdmatch.readers.batch import NO_REJECTS, Batch
from crowdmatch.schemas import GIVEN, TEXT
from crowdmatch.store.database import BATCH_ROWS, Warehouse
from crowdmatch.store.history import History
from crowdmatch.store.tables import REJECTS, STORED
from crowdmatch.store.transaction import Transaction
from crowdmatch.store.versions import StoredFile, Version


def copy_format_1(old: duckdb.DuckDBPyConnection, new: Warehouse) -> None:
    """No log is needed. Those that are still there are read again by the next load."""
    files = pl.DataFrame(old.table("files").order("file_id").pl())
    held = set(old.table("slots").select("file_id, table_name").distinct().pl().rows())
    held |= {(each, REJECTS) for each in old.table(REJECTS).select("file_id").pl()["file_id"]}
    transaction = Transaction(new)
    for done, row in enumerate(files.iter_rows(named=True), 1):
        file_id, name = row["file_id"], row["name"]
        version = Version(
            version_id=done,
            file_id=file_id,
            number=1,
            path=name,
            sha256=row["sha256"],
            bytes=row["bytes"],
            unpacked_sha256=row["sha256"],
            unpacked_bytes=row["bytes"],
            read_with=row["read_with"],
            withdrawal=int(row["withdrawn"]),
        )
        file = StoredFile(file_id=file_id, logs=row["logs"], path=name, name=name, etag=row["etag"])
        history = History(file, transaction)
        history.add(version, _batches(old, row, [t for t in STORED if (file_id, t) in held]))
        history.save()
        announce(detail=f"upgrading the warehouse, {done:,} of {files.height:,} files")
    transaction.commit()


def _batches(
    old: duckdb.DuckDBPyConnection, file: dict[str, Any], tables: list[str]
) -> Iterator[Batch]:
    for table in tables:
        statement = f"select * exclude (file_id) from {table} where file_id = ?"
        for part in old.sql(statement, params=[file["file_id"]]).to_arrow_reader(BATCH_ROWS):
            rows = pl.DataFrame(part)
            rows = rows.cast({name: STORED[table][name] for name in rows.columns})
            notes = tuple(file["notes"])
            if table != REJECTS:
                yield Batch(table, _as_read(table, rows, file["attributes"]), NO_REJECTS, notes)
                continue
            for (name,), rejects in rows.group_by("table_name", maintain_order=True):
                yield Batch(name, pl.DataFrame(), rejects.drop("table_name"), notes)


def _as_read(table: str, rows: pl.DataFrame, attributes: list[str]) -> pl.DataFrame:
    """Format 1 did not record a file's columns. One that is empty throughout counts as absent."""
    if "attributes" in rows:
        packed = rows.drop_in_place("attributes")
        if attributes:
            theirs = packed.str.json_decode(pl.Struct(dict.fromkeys(attributes, TEXT)))
            rows = rows.hstack(theirs.struct.unnest())
    if GIVEN not in STORED[table]:
        return rows
    filled = sorted(cells.name for cells in rows if cells.count())
    given = (name for name in filled if name != "line" and not name.endswith("_zoned"))
    return rows.with_columns(pl.lit("".join(f"\n{name}" for name in given)).alias(GIVEN))
