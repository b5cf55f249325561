"""Copy the rows that count out of the warehouse, a segment at a time, and only once."""

from dataclasses import dataclass, replace
from datetime import date, datetime

import polars as pl

from crowdmatch.partitioning.cache import Cache, Entry
from crowdmatch.partitioning.grouping import stable_groups
from crowdmatch.schemas import TEXT, TEXTS, TIME
from crowdmatch.settings import Settings
from crowdmatch.staging.clock import path_time
from crowdmatch.staging.cutoff import ATTRIBUTE, REJECTS, before, dated
from crowdmatch.staging.outline import Outline, outline_of
from crowdmatch.store.database import Warehouse
from crowdmatch.store.home import Home
from crowdmatch.store.ranges import in_batches
from crowdmatch.store.timeline import Timeline
from crowdmatch.store.warehouse import open_warehouse

# Small files share a segment of about the first size, and large ones are cut at the second.
USUAL_ROWS, MOST_ROWS = 50_000, 500_000
VERSION_SCHEMA = pl.Schema(
    {
        **{"version_id": pl.Int32(), "file": TEXT, "of_path": TIME},
        **{"content": TEXT, "attributes": TEXTS, "notes": TEXTS},
    }
)


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive rows of one table, in reading order."""

    table: str
    ranges: pl.DataFrame
    """As `Warehouse.counted` gives them, with the columns of `VERSION_SCHEMA`."""


@dataclass(frozen=True)
class Extract:
    """The rows of a segment that a night sees."""

    table: str
    entry: Entry
    """Holds the `rows`, their `outline`, and their sorted `task_keys`."""
    whole: Entry
    """The same for all the segment's rows."""

    @property
    def outline(self) -> Outline:
        outline: Outline = self.entry.load("outline")
        return replace(outline, source=self.entry)


def cut_segments(timeline: Timeline, night: date, warehouse: Warehouse, zone: str) -> list[Segment]:
    """Of the files that the night sees any of."""
    seen = timeline.seen_tables(night)
    versions = [
        (
            *(version.version_id, file.name, path_time(file.name, zone)),
            f"{version.sha256} {version.read_with} {version.loaded_at}",
            *(version.attributes, version.notes),
        )
        for file in map(timeline.files.__getitem__, seen["file_id"].unique(maintain_order=True))
        for version in file.live_versions
    ]
    wanted = pl.concat([seen, seen.with_columns(table_name=pl.lit(REJECTS))])
    counted = warehouse.counted().join(wanted, seen.columns, "semi", maintain_order="left")
    ranges = pl.DataFrame(versions, VERSION_SCHEMA, orient="row")
    ranges = ranges.join(counted, "version_id", maintain_order="left_right")
    segments = []
    for (table,), of_table in ranges.group_by("table_name", maintain_order=True):
        files = of_table.group_by("file_id", "file", maintain_order=True).agg(
            pl.sum("row_count"), pl.len()
        )
        groups = stable_groups(files["file"], files["row_count"], USUAL_ROWS).repeat(files["len"])
        for group in of_table.with_columns(group=groups).partition_by("group", include_key=False):
            is_small = group["row_count"].sum() <= MOST_ROWS
            cut = [group] if is_small else in_batches(group, MOST_ROWS)
            segments += [Segment(table, some) for some in cut]
    return segments


def extract(segment: Segment, cutoff: datetime, home: Home, settings: Settings) -> Extract:
    cache, timezone = Cache(home.cache), settings.timezone
    whole = cache.entry("extract", segment.ranges.drop("attributes", "notes"), timezone)
    if not whole.exists():
        with open_warehouse(home, settings, read_only=True) as warehouse:
            stored = warehouse.rows(segment.table, segment.ranges)
        _save(whole, segment, _as_read(stored, segment.ranges, timezone))
    if (whole.load("last") or datetime.min) < cutoff:
        return Extract(segment.table, whole, whole)
    known = cache.entry("extract", whole, cutoff)
    if not known.exists():
        _save(known, segment, before(whole.load("rows"), cutoff))
    return Extract(segment.table, known, whole)


def task_keys(ids: pl.Series) -> pl.Series:
    """Stand for the ids where rows are sent to partitions, which then check what they got."""
    return ids.hash().alias("key")


def _as_read(rows: pl.DataFrame, ranges: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Stored rows as `cutoff.rows_of` gives a reader's."""
    place = rows.drop_in_place("range")

    def of_range(name: str) -> pl.Series:
        cells = ranges[name]
        return cells.new_from_index(0, len(place)) if len(cells) == 1 else cells.gather(place)

    rows = rows.with_columns(file=of_range("file"), version=of_range("version_id"))
    if ranges["closed"].any():
        rows = rows.with_columns(removed=pl.when(of_range("closed")).then(True))
    if "attributes" in rows:
        names = ranges["attributes"].explode().drop_nulls().unique(maintain_order=True)
        packed = rows.drop_in_place("attributes")
        theirs = packed.str.json_decode(pl.Struct(dict.fromkeys(names, TEXT))).struct.unnest()
        rows = rows.hstack(theirs.rename(lambda name: ATTRIBUTE + name))
    return dated(rows, of_range("of_path"), timezone)


def _save(entry: Entry, segment: Segment, rows: pl.DataFrame) -> None:
    shown = segment.ranges.filter(pl.col("version_id").is_in(rows["version"].unique().implode()))
    notes = shown["notes"].explode().drop_nulls().unique(maintain_order=True).to_list()
    outline = outline_of(segment.table, rows, notes)
    if segment.table == "events" and "answer_id" not in rows:  # No rule asks where they stood.
        rows = rows.drop("file", "line", strict=False)
    keys = task_keys(rows["task_id"]) if "task_id" in rows else pl.Series("key", [], pl.UInt64)
    facts = {"outline": replace(outline, source={}), "last": rows["time"].max()}
    entry.save({"rows": rows, "task_keys": keys.unique().sort().to_frame(), **facts})
