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
        "arrow_output_version": "1.4",
        "produce_arrow_string_view": True,  # Polars' own layout.
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }


def with_event_flags(events: pl.DataFrame) -> pl.DataFrame:
    """`selects`, `skips` and `completes` in place of `event`, which DuckDB would read as text."""
    flags = {f"{event}s": pl.col("event") == event for event in ("select", "skip", "complete")}
    return events.with_columns(**flags).drop("event")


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
