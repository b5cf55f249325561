"""When the stored rows are dated, which tells what a night will see before any row is read."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

import polars as pl

from crowdmatch.readers.names import path_date, reading_order
from crowdmatch.schemas import TEXT
from crowdmatch.settings import Settings
from crowdmatch.settings.operating import OperatingSettings
from crowdmatch.staging import Snapshot, Source, clock, stage
from crowdmatch.store.database import Warehouse
from crowdmatch.store.history import counted_batches
from crowdmatch.store.manifest import VERSION, InputFile
from crowdmatch.store.strays import describe_strays, last_real_day
from crowdmatch.store.tables import REJECTS

# A day's volume is unusual when it is this many times off the median of the days before it.
VOLUME_FACTOR = 3
VOLUME_DAYS = 14
VOLUME_LEAST_DAYS = 3
VOLUME_LEAST_ROWS = 30


@dataclass(frozen=True, eq=False)
class Night:
    """A date, with what it sees."""

    date: date
    timeline: "Timeline"
    snapshot: Snapshot


class Timeline:
    def __init__(self, warehouse: Warehouse, settings: Settings) -> None:
        self._settings = settings
        # Of two rows with one time, that of the later file counts.
        files = sorted(warehouse.files(), key=lambda file: (reading_order(file.name), file.present))
        self._files = {file.file_id: file for file in files}
        names = pl.DataFrame(
            [(file.file_id, file.name, path_date(file.name)) for file in files],
            {"file_id": pl.Int32, "name": TEXT, "path_date": pl.Date},
            orient="row",
        )
        slots = names.join(warehouse.quarter_hours(), on="file_id", maintain_order="left_right")
        time = clock.column_in_utc("time", settings.timezone)
        local = time.dt.replace_time_zone("UTC").dt.convert_time_zone(settings.timezone)
        slots = slots.with_columns(day=local.dt.date().fill_null(pl.col("path_date")))
        self._all_slots, self._slots = slots, slots.filter(~pl.col("replaced"))

    def newest_date(self) -> date:
        """The night to run when none is named: the newest date in the logs, strays aside."""
        return last_real_day(self._slots, clock.date_of(clock.now(), self._settings.timezone))

    def strays(self, night: date) -> tuple[list[str], list[str]]:
        """Warnings and notes about the rows that are dated long after all others."""
        return describe_strays(self._slots, self.newest_date(), night)

    def fingerprint(self, night: date) -> str:
        """Equal for two runs of a night only if they must give equal tables."""
        settings = self._settings.model_dump(mode="json", exclude={*OperatingSettings.model_fields})
        rows = self._seen(night).drop("file_id", "first_line").write_csv()
        text = json.dumps([VERSION, str(night), settings, rows], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def inputs(self, night: date) -> list[InputFile]:
        seen = self._all_slots.filter(_is_seen(night))
        counts = seen.group_by("file_id", "name", maintain_order=True).agg(pl.sum("row_count"))
        return [
            InputFile(name=name, sha256=version.sha256, bytes=version.bytes, rows=rows)
            for file_id, name, rows in counts.iter_rows()
            for version in self._files[file_id].live_versions[-1:]
        ]

    def snapshot(self, night: date, warehouse: Warehouse) -> Snapshot:
        """Rows that later versions replaced or removed are counted, and never read."""
        replaced = _by_table(self._all_slots.filter(_is_seen(night), "replaced"))
        end = clock.end_of(night, self._settings.timezone)
        return stage(self.sources(night, warehouse), self._settings, end, replaced)

    def row_counts(self, night: date) -> dict[str, int]:
        return _by_table(self._seen(night))

    def sources(self, night: date, warehouse: Warehouse) -> Iterator[Source]:
        """The rows of the files that the night sees any of, in order of path."""
        sources = self._sources(night, warehouse)
        with ThreadPoolExecutor(1) as reader:  # The next batch is read while this one is staged.
            coming = reader.submit(next, sources, None)
            while source := coming.result():
                coming = reader.submit(next, sources, None)
                yield source

    def _sources(self, night: date, warehouse: Warehouse) -> Iterator[Source]:
        counted = warehouse.counted().partition_by("file_id", as_dict=True)
        tables = pl.col("table_name").unique()
        seen = self._seen(night).group_by("file_id", maintain_order=True).agg(tables)
        for file_id, names in seen.iter_rows():
            file = self._files[file_id]
            ranges = counted[file_id,].filter(pl.col("table_name").is_in([*names, REJECTS]))
            yield from ((file.name, batch) for batch in counted_batches(file, ranges, warehouse))

    def daily_rows(self, table: str) -> dict[date, int]:
        dated = self._slots.filter(pl.col("day").is_not_null(), table_name=table)
        return dict(dated.group_by("day").agg(pl.sum("row_count")).iter_rows())

    def volume_warnings(self, night: date) -> list[str]:
        warnings = []
        for table in ("answers", "events"):
            daily = self.daily_rows(table)
            days = [night - timedelta(back) for back in range(1, VOLUME_DAYS + 1)]
            first = min(daily.keys() & days, default=night)
            before = [daily.get(day, 0) for day in days if day >= first]
            rows = daily.get(night, 0)
            if len(before) >= VOLUME_LEAST_DAYS and _is_unusual(rows, before):
                warnings.append(
                    f"{night} has {rows:,} rows of {table}, where {median(before):,.0f} is usual."
                )
        return warnings

    def _seen(self, night: date) -> pl.DataFrame:
        return self._slots.filter(_is_seen(night))


def _by_table(slots: pl.DataFrame) -> dict[str, int]:
    return dict(slots.group_by("table_name").agg(pl.sum("row_count")).iter_rows())


def _is_seen(night: date) -> pl.Expr:
    return (pl.col("day") <= night).fill_null(True)


def _is_unusual(rows: int, before: list[int]) -> bool:
    """Far from the median, and not like the same day last week: Sundays may always be quiet."""

    def far_from(usual: float) -> bool:
        return max(rows, usual) >= max(VOLUME_FACTOR * min(rows, usual), VOLUME_LEAST_ROWS)

    return far_from(median(before)) and (len(before) < 7 or far_from(before[6]))
