"""Read a published night's tables."""

from pathlib import Path

import polars as pl

from crowdmatch.schemas import OUTPUTS

# The folder that `infer` writes lacks these.
ONLY_IN_NIGHTS = {"preferences", "recommendations", "open_tasks"}


def scan(night: Path, table: str) -> pl.LazyFrame:
    """The path is taken as it is: `date=` adds no column, and `[` is no pattern."""
    path = night / f"{table}.parquet"
    if table in ONLY_IN_NIGHTS and not path.exists():
        return OUTPUTS[table].empty().lazy()
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
