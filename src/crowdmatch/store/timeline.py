"""When the stored rows are dated, which tells what a night will see before any row is read."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

import polars as pl

from crowdmatch.settings import Settings
from crowdmatch.settings.operating import OperatingSettings
from crowdmatch.staging import Snapshot, Source, clock
from crowdmatch.store.manifest import VERSION, InputFile
from crowdmatch.store.warehouse import Warehouse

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
        self._files = {file.file_id: file for file in warehouse.files()}
        slots = warehouse.slots()
        names = slots["name"].unique()
        path_times = [clock.path_time(name, settings.timezone) for name in names]
        from_path = pl.col("name").replace_strict(names, pl.Series(path_times, dtype=pl.Datetime))
        time = clock.column_in_utc("time", settings.timezone).fill_null(from_path)
        local = time.dt.replace_time_zone("UTC").dt.convert_time_zone(settings.timezone)
        self._slots = slots.with_columns(day=local.dt.date())

    def newest_date(self) -> date:
        """The night to run when none is named: the newest date in the logs, at most today."""
        today = clock.date_of(clock.now(), self._settings.timezone)
        newest = self._slots["day"].max()
        return min(newest, today) if isinstance(newest, date) else today

    def fingerprint(self, night: date) -> str:
        """Equal for two runs of a night only if they must give equal tables."""
        settings = self._settings.model_dump(mode="json", exclude={*OperatingSettings.model_fields})
        rows = self._seen(night).drop("file_id").write_csv()
        text = json.dumps([VERSION, str(night), settings, rows], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def inputs(self, night: date) -> list[InputFile]:
        counts = self._seen(night).group_by("file_id", maintain_order=True).agg(pl.sum("row_count"))
        files = ((self._files[file_id], rows) for file_id, rows in counts.iter_rows())
        return [
            InputFile(name=file.name, sha256=file.sha256, bytes=file.bytes, rows=rows)
            for file, rows in files
        ]

    def row_counts(self, night: date) -> dict[str, int]:
        return dict(self._seen(night).group_by("table_name").agg(pl.sum("row_count")).iter_rows())

    def sources(self, night: date, warehouse: Warehouse) -> Iterator[Source]:
        """The rows of the files that the night sees any of, in order of path."""
        sources = self._sources(night, warehouse)
        with ThreadPoolExecutor(1) as reader:  # The next batch is read while this one is staged.
            coming = reader.submit(next, sources, None)
            while source := coming.result():
                coming = reader.submit(next, sources, None)
                yield source

    def _sources(self, night: date, warehouse: Warehouse) -> Iterator[Source]:
        tables = pl.col("table_name").unique(maintain_order=True)
        seen = self._seen(night).group_by("file_id", maintain_order=True).agg(tables)
        for file_id, names in seen.iter_rows():
            file = self._files[file_id]
            yield from ((file.name, batch) for batch in warehouse.batches(file, names))

    def daily_rows(self, table: str) -> dict[date, int]:
        dated = self._slots.filter(pl.col("day").is_not_null(), table_name=table)
        return dict(dated.group_by("day").agg(pl.sum("row_count")).iter_rows())

    def volume_warnings(self, night: date) -> list[str]:
        warnings = []
        for table in ("answers", "events"):
            daily = self.daily_rows(table)
            first = min(daily, default=night)
            days = [night - timedelta(back) for back in range(1, VOLUME_DAYS + 1)]
            before = [daily.get(day, 0) for day in days if day >= first]
            rows = daily.get(night, 0)
            if len(before) >= VOLUME_LEAST_DAYS and _is_unusual(rows, before):
                warnings.append(
                    f"{night} has {rows:,} rows of {table}, where {median(before):,.0f} is usual."
                )
        return warnings

    def _seen(self, night: date) -> pl.DataFrame:
        return self._slots.filter((pl.col("day") <= night).fill_null(True))


def _is_unusual(rows: int, before: list[int]) -> bool:
    """Far from the median, and not like the same day last week: Sundays may always be quiet."""

    def far_from(usual: float) -> bool:
        return max(rows, usual) >= max(VOLUME_FACTOR * min(rows, usual), VOLUME_LEAST_ROWS)

    return far_from(median(before)) and (len(before) < 7 or far_from(before[6]))
