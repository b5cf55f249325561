"""Read a published night's tables."""

from pathlib import Path

import polars as pl


def scan(night: Path, table: str) -> pl.LazyFrame:
    """The path is taken as it is: `date=` adds no column, and `[` is no pattern."""
    return pl.scan_parquet(night / f"{table}.parquet", glob=False, hive_partitioning=False)
