"""Open a home's warehouse, making it or bringing it up to this format first."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from crowdmatch.errors import CrowdmatchError, describe
from crowdmatch.settings import Settings
from crowdmatch.staging.run_sql import DUCKDB_MEMORY_SHARE, duckdb_config
from crowdmatch.store.database import Warehouse
from crowdmatch.store.disk import close_to_others, owner_only
from crowdmatch.store.home import Home
from crowdmatch.store.manifest import require_known_format
from crowdmatch.store.migration import copy_format_1
from crowdmatch.store.tables import add_missing_columns
from crowdmatch.store.versions import FORMAT

WRITING: dict[str, str | int] = {
    "storage_compatibility_version": "v1.4.0",
    # Each of our threads does its own inserts. DuckDB's would leave row groups half full, and
    # write them all again at the next checkpoint.
    "threads": 1,
    "write_buffer_row_group_count": 1,
}


@contextmanager
def open_warehouse(home: Home, settings: Settings, read_only: bool = False) -> Iterator[Warehouse]:
    """For the holder of the home's lock. Once a writer has closed it, any number may read it."""
    if read_only:
        # An instance of its own: those that `connect` shares must agree on every setting.
        with duckdb.connect(config=duckdb_config(settings) | {"temp_directory": ""}) as database:
            path = str(home.warehouse).replace("'", "''")
            database.execute(f"attach '{path}' as warehouse (read_only); use warehouse")
            yield Warehouse(database)
        return
    if not home.warehouse.exists():
        with _drafted(home, settings):
            pass
    with _connect(home.warehouse, settings) as database:
        found = database.table("format").pl().item()
        require_known_format(found, FORMAT, home.warehouse)
        if found == FORMAT:
            yield _completed(database, settings)
            return
        database.execute("checkpoint")  # Its write-ahead log must not outlive it.
    with _drafted(home, settings) as draft, _connect(home.warehouse, settings) as old:
        copy_format_1(old, draft)
    with open_warehouse(home, settings) as warehouse:
        yield warehouse


@contextmanager
def _drafted(home: Home, settings: Settings) -> Iterator[Warehouse]:
    """A new warehouse, made aside and renamed, so that a kill leaves the old one or the new."""
    draft = home.private / "new.duckdb"
    home.private.mkdir(exist_ok=True)
    _remove(draft)
    try:
        with _connect(draft, settings) as database:
            database.execute(f"create table format as select {FORMAT} as version")
            yield _completed(database, settings)
            database.execute("checkpoint")
        close_to_others(draft)  # A folder's default ACL overrides the umask.
        draft.replace(home.warehouse)
    finally:
        _remove(draft)


def _remove(draft: Path) -> None:
    for leftover in (draft, draft.with_name(f"{draft.name}.wal")):
        leftover.unlink(missing_ok=True)


@contextmanager
def _connect(path: Path, settings: Settings) -> Iterator[duckdb.DuckDBPyConnection]:
    with owner_only():
        try:
            database = duckdb.connect(path, config=duckdb_config(settings) | WRITING)
        except duckdb.IOException as error:
            raise CrowdmatchError(f"Cannot open {path}. {describe(error)}") from error
        with database:
            yield database


def _completed(database: duckdb.DuckDBPyConnection, settings: Settings) -> Warehouse:
    database.begin()
    add_missing_columns(database)
    database.commit()
    warehouse = Warehouse(database, int(DUCKDB_MEMORY_SHARE * settings.memory_bytes))
    warehouse.limit_memory()
    return warehouse
