"""One file in the warehouse: add a version to it, and work out which of its rows count."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import cast

import numpy as np
import polars as pl

from crowdmatch.readers import Batch
from crowdmatch.schemas import UPDATED_BY_COLUMN
from crowdmatch.store.counting import Fate, edited_tables, fates, restated, withdrawn_lines
from crowdmatch.store.database import Warehouse
from crowdmatch.store.ranges import COUNTED_SCHEMA, RANGE_SCHEMA, to_ranges, to_rows
from crowdmatch.store.row_index import RowIndex
from crowdmatch.store.tables import REJECTS, STORED, attribute_names, to_stored
from crowdmatch.store.versions import StoredFile, Version

QUARTER_HOUR = "15m"


class History:
    """For use within one transaction, which clears the file's count and ends with `recount`."""

    def __init__(self, file: StoredFile, warehouse: Warehouse) -> None:
        self.file, self._warehouse = file, warehouse
        self._indexes: dict[str, RowIndex] = {}
        self._ranges: dict[int, pl.DataFrame] = {}
        self._edits: dict[str, list[str]] = json.loads(file.edits)
        self._stored = {name for version in file.versions for name in version.filled}

    def add(self, version: Version, batches: Iterable[Batch] = ()) -> Version:
        """Only the rows that the file never held are stored."""
        for index in self._indexes.values():
            index.begin_version()
        ranges = [pl.DataFrame(schema=RANGE_SCHEMA)]
        filled, dates = set[str](), set[str]()
        attributes: dict[str, None] = {}
        notes: dict[str, None] = {}
        times: list[datetime] = []
        has_undated, last_line = False, 0
        for batch in batches:
            attributes |= dict.fromkeys(attribute_names(batch))
            notes |= dict.fromkeys(batch.notes)
            dates |= {f"{batch.table}.{written}" for written in batch.dates}
            for table, rows in to_stored(batch):
                ranges.append(self._store(table, rows))
                filled |= {f"{table}.{name}" for name in rows.columns}
                has_undated |= "time" not in rows or rows["time"].has_nulls()
                last_line = max(last_line, cast(int, rows["line"].max()))
                if "time" in rows:
                    times += cast(list[datetime], [rows["time"].min(), rows["time"].max()])
        held = pl.concat(ranges)
        version = replace(
            version,
            version_id=self._warehouse.new_version_id(),
            row_count=int(held["row_count"].sum()),
            last_line=last_line,
            has_undated=has_undated,
            first_time=min(times, default=None),
            last_time=max(times, default=None),
            filled=sorted(filled),
            attributes=list(attributes),
            notes=list(notes),
            dates=sorted(dates),
        )
        self._warehouse.add_version(version, held)
        self._ranges[version.version_id] = held
        self.file = replace(self.file, versions=(*self.file.versions, version))
        return version

    def recount(
        self,
        copied: Collection[int] = (),
        repeated: pl.DataFrame | None = None,
        beside: str = "",
    ) -> dict[str, pl.DataFrame]:
        """Returns `judge`'s tables. `repeated` names rows that other files give again."""
        judged = self.judge(copied)
        counted, quarters = [pl.DataFrame(schema=COUNTED_SCHEMA)], []
        for table, rows in judged.items():
            if repeated is not None:
                ids = repeated.filter(table_name=table)["row_id"]
                is_repeated = pl.col("row_id").is_in(ids.implode())
                rows = rows.with_columns(
                    fate=pl.when(is_repeated).then(Fate.REPLACED).otherwise("fate")
                )
            ranges = to_ranges(rows["row_id", "line_shift", "version_id", "fate"], table)
            ranges = ranges.filter(pl.col("fate") <= Fate.CLOSED)
            counted.append(ranges.select(pl.exclude("fate"), closed=pl.col("fate") == Fate.CLOSED))
            quarters.append(_quarters(rows, table))
        self.file = replace(self.file, edits=json.dumps(self._edits), counted_beside=beside)
        all_quarters = pl.concat(quarters) if quarters else pl.DataFrame()
        self._warehouse.set_count(self.file, pl.concat(counted), all_quarters)
        return judged

    def judge(self, copied: Collection[int] = ()) -> dict[str, pl.DataFrame]:
        """For each table, the index of its rows in order, with `version_id` and `fate`.

        The versions in `copied` count in another file, and like restated ones leave no rows here.
        """
        live = [version for version in self.file.live_versions if version.row_count]
        again = restated(self.file)
        # What a file held before it grew is all in the next version, unless that was read anew.
        needed = [
            version
            for version in live
            if version.version_id not in again
            or again[version.version_id].read_with != version.read_with
        ]
        silent = [v.version_id for v in needed if v.version_id in again or v.version_id in copied]
        after = {one.version_id: (one, other) for one, other in pairwise(live)}
        judged = {}
        for table in STORED:
            if holders := [version for version in needed if table in version.tables]:
                rows = self._last_held(table, holders)
                fate = fates(rows, table, live[-1].version_id, lambda v: self._edited(*after[v]))
                rows = rows.with_columns(fate=fate)
                judged[table] = rows.filter(~pl.col("version_id").is_in(silent)) if silent else rows
        return judged

    def _store(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        placed, is_new = self._index(table).place(rows)
        rows = rows.with_columns(placed["row_id"], file_id=self.file.file_id)
        self._warehouse.add_rows(table, rows if is_new is None else rows.filter(is_new))
        return to_ranges(placed, table)

    def _index(self, table: str) -> RowIndex:
        if table not in self._indexes:
            index = self._indexes[table] = RowIndex(table)
            if self.file.versions:
                for rows in self._warehouse.all_rows(self.file.file_id, table, self._stored):
                    index.extend(rows)
            index.begin_version()
        return self._indexes[table]

    def _held(self, version: Version, table: str) -> pl.DataFrame:
        if version.version_id not in self._ranges:
            self._ranges[version.version_id] = self._warehouse.ranges(version)
        rows = to_rows(self._ranges[version.version_id].filter(table_name=table))
        # An export lists a task on its first line alone, and later answers need it too.
        if not (table == "tasks" and version.is_export):
            for first, last in withdrawn_lines(self.file, version):
                lines = self._index(table).rows["line"].gather(rows["row_id"]) + rows["line_shift"]
                rows = rows.filter(~lines.is_between(first, last))
        return rows

    def _last_held(self, table: str, versions: list[Version]) -> pl.DataFrame:
        """Each row once, in the place that it had in the last version that held it."""
        index = self._index(table).rows
        unseen, parts = np.ones(index.height, np.bool_), list[pl.DataFrame]()
        for version in reversed(versions):
            rows = self._held(version, table)
            rows = rows.filter(unseen[rows["row_id"].to_numpy()]) if parts else rows
            parts.append(rows.with_columns(version_id=pl.lit(version.version_id, pl.Int32)))
            if sum(map(len, parts)) == index.height:
                break
            unseen[rows["row_id"].to_numpy()] = False
        rows = pl.concat(parts[::-1])
        is_as_stored = rows.height == index.height and rows["row_id"].is_sorted()
        return rows.hstack(index if is_as_stored else index[rows["row_id"]])

    def _edited(self, earlier: Version, later: Version) -> list[str]:
        pair = str([(v.version_id, withdrawn_lines(self.file, v)) for v in (earlier, later)])
        if pair not in self._edits:
            both = (
                {table: self._index(table).rows[self._held(v, table)["row_id"]] for table in STORED}
                for v in (earlier, later)
            )
            self._edits[pair] = edited_tables(*both)
        return self._edits[pair]


def _quarters(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    line = pl.col("line") + pl.col("line_shift")
    # Rows that are merged by column depend on their order across versions, and may be closed.
    in_order = len(Fate) * pl.int_range(pl.len()) + pl.col("fate")
    place = in_order if table in UPDATED_BY_COLUMN else line
    digest = (pl.col("content") + place.hash()).hash()
    # Grouping by text is slow, and only rejects need it.
    tables = ["table_name"] if table == REJECTS else []
    return (
        rows.lazy()
        .select(
            *tables,
            pl.col("time").dt.truncate(QUARTER_HOUR),
            "time_zoned",
            replaced=pl.col("fate") > Fate.CLOSED,
            line=line,
            digest=digest,
        )
        .group_by(*tables, "time", "time_zoned", "replaced")
        .agg(row_count=pl.len(), first_line=pl.min("line"), digest=pl.col("digest").bitwise_xor())
        .select(pl.exclude(tables), table_name="table_name" if tables else pl.lit(table))
        .collect()
    )
