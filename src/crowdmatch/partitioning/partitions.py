"""Cut the categories into partitions, stage those that changed, and open them as a platform."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, time, timedelta
from functools import cache as cached
from functools import partial
from itertools import groupby
from typing import Any, Self

import polars as pl

from crowdmatch.errors import CrowdmatchError
from crowdmatch.partitioning.cache import Cache, Entry, digest
from crowdmatch.partitioning.grouping import stable_groups
from crowdmatch.partitioning.routing import Split
from crowdmatch.settings import Settings
from crowdmatch.staging import Partition, Platform, Snapshot, Tables
from crowdmatch.staging.account import Account
from crowdmatch.staging.cutoff import Rows
from crowdmatch.staging.dimensions import described_users
from crowdmatch.staging.stage import stage_partition

DAY = timedelta(days=1)
BATCH_ROWS = 250_000


@dataclass(frozen=True)
class Order:
    """How to stage one partition."""

    categories: list[str]
    slices: list[tuple[str, Entry, int, int]]
    """In reading order: a table, a split of it, and the start and length of the rows there."""
    content: str
    """A digest of those rows, and of as much of the night's date as matters to them."""

    @property
    def rows(self) -> int:
        return sum(length for *_, length in self.slices)

    @property
    def title(self) -> str:
        more = f" and {len(self.categories) - 1:,} more" if len(self.categories) > 1 else ""
        return "".join(self.categories[:1]) + more


@dataclass(frozen=True)
class Stored:
    """A partition in the cache."""

    title: str
    rows: int
    entries: tuple[Entry, ...]
    """Its snapshot, then what each step has made of that."""

    def plus(self, entry: Entry) -> Self:
        return replace(self, entries=(*self.entries, entry))

    @property
    def tables(self) -> Tables:
        return ChainMap(*self.entries[::-1])  # type: ignore[arg-type]

    @property
    def content(self) -> list[str]:
        """Stands for its snapshot, which is its staged tables and its completions."""
        return [entry.content for entry in self.entries[:2]]

    def snapshot(self, at: datetime, *unread: str) -> Snapshot:
        tables, cells = self.tables, dict[str, Any](dict.fromkeys(unread, pl.DataFrame()))
        for field in fields(Snapshot):
            if field.name in tables and field.name not in unread:
                rows = tables[field.name].lazy().collect().rechunk()
                cells[field.name] = rows.to_series() if field.type is pl.Series else rows
        return Snapshot(at=at, **cells)


def cut_partitions(splits: Sequence[Split], at: datetime, settings: Settings) -> list[Order]:
    """In order of category. There is at least one."""
    if not splits:
        return [Order([], [], "")]
    pieces = pl.concat(
        split.entry.load("pieces").with_columns(split=place, table=pl.lit(split.extract.table))
        for place, split in enumerate(splits)
    )
    sizes = pieces.group_by("category").agg(pl.sum("size")).sort("category")
    groups = stable_groups(sizes["category"], sizes["size"], settings.partition_rows)
    group = pl.col("category").replace_strict(sizes["category"], pl.Series(groups))
    orders = []
    for _, own in sorted(pieces.group_by(group.alias("group")), key=lambda pair: pair[0]):
        runs = own.group_by("split", "table", maintain_order=True).agg(
            pl.min("start"), pl.sum("size")
        )
        slices = [(table, splits[n].entry, *span) for n, table, *span in runs.iter_rows()]
        rows = own.sort("table", maintain_order=True).select("table", "category", "content")
        content = digest(rows, min(at, _at_rest(own, at.date(), settings)))
        orders.append(Order(own["category"].unique().sort().to_list(), slices, content))
    return orders


def stage_order(
    order: Order, blocked: pl.DataFrame, at: datetime, settings: Settings, cache: Cache
) -> tuple[Stored, Entry]:
    """Also gives the entry that lists its users. Only their own blocks make it be staged anew."""
    mentions = cache.entry("users", order.content, settings.of_results)

    @cached
    def entry() -> Entry:
        ids = mentions.load("ids") if blocked.height else blocked
        return cache.entry("stage", mentions, blocked.join(ids, "user_id", "semi").sort("user_id"))

    if not (mentions.exists() and entry().exists()):
        account = Account()
        snapshot = stage_partition(_rows(order), blocked, at, True, settings, account)
        if strays := set(snapshot.categories) - set(order.categories):
            raise CrowdmatchError(f"Two task ids have one hash, and one is in {min(strays)!r}.")
        mentions.save({"ids": snapshot.users.select("user_id")})
        series = {n: c.to_frame() for n, c in vars(snapshot).items() if isinstance(c, pl.Series)}
        entry().save({**snapshot.tables, **series, "account": account})
    return Stored(order.title, order.rows, (entry(),)), mentions


def save_dimensions(parts: Sequence[Stored], listed: pl.DataFrame, entry: Entry) -> None:
    """All users and categories, and where each partition's own lie among them."""

    def ids(part: Stored) -> pl.Series:
        return part.tables["users"].lazy().select("user_id").collect().to_series()

    everyone = listed["user_id"]
    for part in parts:
        if len(new := (own := ids(part)).filter(~own.is_in(everyone.implode()))):
            everyone = pl.concat([everyone, new], rechunk=True)
    everyone = everyone.sort()
    code = pl.Enum(everyone)
    categories = [part.entries[0].load("categories") for part in parts]
    entry.save(
        {
            "users": described_users(everyone.to_frame(), listed),
            "categories": pl.concat(categories),
            "category_counts": [len(names) for names in categories],
            "codes": [ids(part).cast(code).to_physical().cast(pl.Int32) for part in parts],
        }
    )


def open_platform(parts: Sequence[Stored], dimensions: Entry, at: datetime) -> Platform:
    partitions, first = [], 0
    placed = zip(parts, dimensions.load("codes"), dimensions.load("category_counts"), strict=True)
    for part, users, categories in placed:
        partitions.append(Partition(part.tables, partial(part.snapshot, at), users, first))
        first += categories
    names = dimensions.load("categories").to_series()
    return Platform(at, dimensions.load("users"), names, partitions)


def _rows(order: Order) -> Iterator[Rows]:
    """Small slices are joined, since each batch has a cost of its own."""
    for table, slices in groupby(order.slices, lambda each: each[0]):
        batch, size = [], 0
        for _, entry, start, length in slices:
            batch.append(entry["rows"].slice(start, length))
            if (size := size + length) >= BATCH_ROWS:
                yield table, pl.concat(batch, how="diagonal").collect().rechunk()
                batch, size = [], 0
        if batch:
            yield table, pl.concat(batch, how="diagonal").collect().rechunk()


def _at_rest(pieces: pl.DataFrame, today: date, settings: Settings) -> datetime:
    """From then until today, the passing of time changes nothing in these rows.

    Until then a task may open, close or be abandoned, or a kind may differ from the day before's.
    """
    wait = max(timedelta(hours=min(settings.abandon_after_hours, 1e6)), DAY)
    newest, limit = pieces.select(
        pl.max("newest"),
        pl.col("limits").explode().filter(pl.col("limits").explode() <= today).max(),
    ).row(0)
    after_rows = newest + wait + DAY if newest else datetime.min
    return max(after_rows, datetime.combine(limit, time.min) + 2 * DAY if limit else datetime.min)
