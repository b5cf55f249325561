"""When the stored rows are dated, which tells what a night will see before any row is read."""

import hashlib
import json
from datetime import date, timedelta
from statistics import median

import polars as pl

from crowdmatch.readers.names import path_date, reading_order
from crowdmatch.schemas import TEXT
from crowdmatch.settings import Settings
from crowdmatch.staging import clock
from crowdmatch.store.database import Warehouse
from crowdmatch.store.manifest import VERSION, InputFile
from crowdmatch.store.strays import describe_strays, last_real_day

# A day's volume is unusual when it is this many times off the median of the days before it.
VOLUME_FACTOR = 3
VOLUME_DAYS = 14
VOLUME_LEAST_DAYS = 3
VOLUME_LEAST_ROWS = 30


class Timeline:
    def __init__(self, warehouse: Warehouse, settings: Settings) -> None:
        self._settings = settings
        # Of two rows with one time, that of the later file counts.
        files = sorted(warehouse.files(), key=lambda file: (reading_order(file.name), file.present))
        self.files = {file.file_id: file for file in files}
        names = pl.DataFrame(
            [(file.file_id, file.name, path_date(file.name)) for file in files],
            {"file_id": pl.Int32, "name": TEXT, "path_date": pl.Date},
            orient="row",
        )
        quarters = names.join(warehouse.quarter_hours(), on="file_id", maintain_order="left_right")
        time = clock.column_in_utc("time", settings.timezone)
        local = time.dt.replace_time_zone("UTC").dt.convert_time_zone(settings.timezone)
        quarters = quarters.with_columns(day=local.dt.date().fill_null(pl.col("path_date")))
        self._all_quarters, self._quarters = quarters, quarters.filter(~pl.col("replaced"))

    def newest_date(self) -> date:
        """The night to run when none is named: the newest date in the logs, strays aside."""
        return last_real_day(self._quarters, clock.date_of(clock.now(), self._settings.timezone))

    def strays(self, night: date) -> tuple[list[str], list[str]]:
        """Warnings and notes about the rows that are dated long after all others."""
        return describe_strays(self._quarters, self.newest_date(), night)

    def fingerprint(self, night: date) -> str:
        """Equal for two runs of a night only if they must give equal tables."""
        rows = self._seen(night).drop("file_id", "first_line").write_csv()
        text = json.dumps([VERSION, str(night), self._settings.of_results, rows], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def inputs(self, night: date) -> list[InputFile]:
        seen = self._all_quarters.filter(_is_seen(night))
        counts = seen.group_by("file_id", "name", maintain_order=True).agg(pl.sum("row_count"))
        return [
            InputFile(name=name, sha256=version.sha256, bytes=version.bytes, rows=rows)
            for file_id, name, rows in counts.iter_rows()
            for version in self.files[file_id].live_versions[-1:]
        ]

    def seen_tables(self, night: date) -> pl.DataFrame:
        """Each `file_id` and `table_name` that the night sees any rows of, in reading order."""
        return self._seen(night).select("file_id", "table_name").unique(maintain_order=True)

    def replaced(self, night: date) -> dict[str, int]:
        """By table, the rows that later versions replaced or removed. They are never read."""
        rows = self._all_quarters.filter(_is_seen(night), "replaced")
        return dict(rows.group_by("table_name").agg(pl.sum("row_count")).iter_rows())

    def daily_rows(self, table: str) -> dict[date, int]:
        dated = self._quarters.filter(pl.col("day").is_not_null(), table_name=table)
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
        return self._quarters.filter(_is_seen(night))


def _is_seen(night: date) -> pl.Expr:
    return (pl.col("day") <= night).fill_null(True)


def _is_unusual(rows: int, before: list[int]) -> bool:
    """Far from the median, and not like the same day last week: Sundays may always be quiet."""

    def far_from(usual: float) -> bool:
        return max(rows, usual) >= max(VOLUME_FACTOR * min(rows, usual), VOLUME_LEAST_ROWS)

    return far_from(median(before)) and (len(before) < 7 or far_from(before[6]))
