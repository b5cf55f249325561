"""The whole platform as partitions: what the steps that look across categories start from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Self

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.staging.snapshot import Snapshot

Tables = Mapping[str, pl.DataFrame | pl.LazyFrame]
"""What a step makes of one partition. Its `task`, `user` and `category` are that one's codes."""

# Reliability has a row for every user in every category.
MOST_PAIRS = 200_000_000
# The window is the newest days with rows: at least this many, and enough to hold this many rows.
WINDOW_DAYS = 30
WINDOW_ROWS = 5_000_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Some whole categories, consecutive by name. Its tables may be in memory or on disk."""

    tables: Tables
    """Its snapshot's, and those that steps have added."""
    snapshot: Callable[[], Snapshot]
    users: pl.Series
    """Item `user` is the platform's code for that user. It increases."""
    first_category: int

    def scan(self, table: str) -> pl.LazyFrame:
        """With the platform's codes in `user` and `category`. A `task` is still this one's."""
        rows = self.tables[table].lazy()
        codes = {
            "user": pl.lit(self.users).gather(pl.col("user")),
            "category": pl.col("category") + self.first_category,
        }
        coded = [name for name, dtype in rows.collect_schema().items() if dtype == pl.Int32]
        return rows.with_columns(**{name: codes[name] for name in coded if name in codes})


@dataclass(frozen=True, eq=False)
class Platform:
    """No result may depend on how the categories are cut into partitions."""

    at: datetime
    users: pl.DataFrame
    """Row `user`, in order of id: user_id, lat, lon, blocked, paused."""
    categories: pl.Series
    partitions: Sequence[Partition]
    """In order of category. There is at least one."""

    def __post_init__(self) -> None:
        if self.users.height * len(self.categories) > MOST_PAIRS:
            raise InputError(
                f"{self.users.height:,} users in {len(self.categories):,} categories are over the "
                f"limit of {MOST_PAIRS:,} pairs; is the column 'category' the right one?"
            )

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """One partition that holds everything."""
        everyone = pl.int_range(snapshot.users.height, dtype=pl.Int32, eager=True)
        whole = Partition(snapshot.tables, lambda: snapshot, everyone, 0)
        return cls(snapshot.at, snapshot.users, snapshot.categories, [whole])

    def with_tables(self, added: Iterable[Tables]) -> Self:
        """`added` has a step's result for each partition."""
        pairs = zip(self.partitions, added, strict=True)
        return replace(self, partitions=[replace(p, tables={**p.tables, **t}) for p, t in pairs])

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.concat(partition.scan(table) for partition in self.partitions)

    @cached_property
    def window_start(self) -> date:
        """The first UTC day of the rows that show what users do now. Undated rows always do."""
        days = self.scan("daily_rows").drop_nulls().group_by("day").agg(pl.sum("rows"))
        newer = pl.col("rows").cum_sum() - pl.col("rows")
        is_inside = (pl.int_range(pl.len()) < WINDOW_DAYS) | (newer < WINDOW_ROWS)
        inside = days.sort("day", descending=True).filter(is_inside).collect()
        return inside["day"].last() if inside.height else date.min  # type: ignore[return-value]

    def is_recent(self, partition: Partition) -> bool:
        """It has an answer or event in the window."""
        is_inside = (pl.col("day") >= self.window_start).fill_null(True)
        return not partition.scan("daily_rows").filter(is_inside).collect().is_empty()
