"""Run the SQL files over frames, in a DuckDB that lives only for the query."""

from collections.abc import Mapping
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from crowdmatch.settings import Settings
from crowdmatch.sql import query

# DuckDB can spill to disk and the frames cannot, so it gets the smaller part of the limit.
DUCKDB_MEMORY_SHARE = 0.25


def duckdb_config(settings: Settings) -> dict[str, str | bool | int | float | list[str]]:
    return {
        "threads": settings.thread_count,
        "memory_limit": f"{int(DUCKDB_MEMORY_SHARE * settings.memory_bytes)}B",
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }


def run_sql(
    name: str,
    settings: Settings,
    params: Mapping[str, object] | None = None,
    **frames: pl.DataFrame,
) -> pl.DataFrame:
    """The result of `sql/<name>.sql`, in which each keyword is a table."""
    with (
        TemporaryDirectory(prefix="crowdmatch-") as spill,
        duckdb.connect(config={**duckdb_config(settings), "temp_directory": spill}) as database,
    ):
        for table, frame in frames.items():
            database.register(table, frame)
        return pl.DataFrame(database.sql(query(name), params=dict(params or {})).pl())
