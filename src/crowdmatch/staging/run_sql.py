"""Run the SQL files over frames."""

from collections.abc import Mapping
from functools import lru_cache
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
    with _database(settings.memory_bytes)[0].cursor() as cursor:
        for table, frame in frames.items():
            cursor.register(table, frame)
        return pl.DataFrame(cursor.sql(query(name), params=dict(params or {})).pl())


@lru_cache(maxsize=1)
def _database(memory: int) -> tuple[duckdb.DuckDBPyConnection, TemporaryDirectory[str]]:
    """It holds no data, and has no threads: each query runs on its caller's, as a scan of a frame
    would anyway. To start one takes as long as a small query."""
    spill, alone = (
        TemporaryDirectory(prefix="crowdmatch-"),
        Settings.model_construct(threads=1, memory_limit=memory),
    )
    return duckdb.connect(config={**duckdb_config(alone), "temp_directory": spill.name}), spill
