"""One file in the warehouse: add a version to it, and work out which of its rows count."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from itertools import pairwise
from typing import cast

import numpy as np
import polars as pl

from crowdmatch.readers import Batch
from crowdmatch.store.counting import Fate, edited_tables, fates, restated, withdrawn_lines
from crowdmatch.store.matching import INDEX_SCHEMA, Matcher, to_index
from crowdmatch.store.ranges import RANGE_SCHEMA, labelled, merged, to_ranges, to_rows
from crowdmatch.store.tables import STORED, attribute_names, filled_columns, to_stored
from crowdmatch.store.transaction import Transaction
from crowdmatch.store.versions import Notice, StoredFile, Version


class History:
    """What is done here is kept only if it ends with `save`."""

    def __init__(self, file: StoredFile, transaction: Transaction) -> None:
        self.file, self._transaction = file, transaction
        self._indexes: dict[str, pl.DataFrame] = {}
        self._added: dict[int, pl.DataFrame] = {}
        self._ranges = cache(transaction.warehouse.ranges)
        self._counted: pl.DataFrame | None = None
        self._edits: dict[str, list[str]] = json.loads(file.edits)

    def add(self, version: Version, batches: Iterable[Batch]) -> dict[str, pl.DataFrame]:
        """Store a version and recount. Returns `recount`'s tables, if rows had to be compared."""
        file = replace(self.file, versions=(*self.file.versions, version))
        again = restated(file)
        earlier = (each.version_id for each in self.file.live_versions if each.row_count)
        # Most files are new or only grew. Then this version alone counts, and needs no index.
        is_alone = version.is_live and all(each in again for each in earlier)
        is_alone = is_alone and not withdrawn_lines(file, version)
        self.store(version, batches, is_alone)
        if not is_alone:
            return self.recount()
        self._counted = self._added[version.version_id]
        self.file = replace(self.file, counted_beside="")
        return {}

    def store(self, version: Version, batches: Iterable[Batch], counts: bool = False) -> None:
        """Only the rows that the file never held are stored."""
        held = {table for each in self.file.versions for table in each.tables}
        matchers = {table: Matcher(table, partial(self._stored_rows, table)) for table in held}
        matched, totals = defaultdict(list), defaultdict[str, int](int)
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
                first, new = totals[table], rows
                if matcher := matchers.get(table):
                    ids, new = matcher.match(rows)
                    matched[table].append(to_ranges(ids))
                    first = matcher.next_id - new.height
                if new.height:
                    self._transaction.add_rows(table, version.file_id, first, new)
                if counts:
                    self._transaction.count_rows(table, version.file_id, totals[table], rows)
                totals[table] += rows.height
                filled |= {f"{table}.{name}" for name in rows.columns}
                has_undated |= "time" not in rows or rows["time"].has_nulls()
                last_line = max(last_line, cast(int, rows["line"].max()))
                if "time" in rows:
                    times += cast(list[datetime], [rows["time"].min(), rows["time"].max()])
        ids_ = (version.file_id, version.version_id)
        whole = [
            (*ids_, table, 0, total, 0) for table, total in totals.items() if table not in held
        ]
        ranges = pl.DataFrame(whole, RANGE_SCHEMA, orient="row")
        for table, parts in matched.items():
            ranges.vstack(labelled(merged(pl.concat(parts)), version, table), in_place=True)
        self._added[version.version_id] = ranges
        version = replace(
            version,
            row_count=sum(totals.values()),
            last_line=last_line,
            has_undated=has_undated,
            first_time=min(times, default=None),
            last_time=max(times, default=None),
            filled=sorted(filled),
            attributes=list(attributes),
            notes=list(notes),
            dates=sorted(dates),
        )
        self.file = replace(self.file, versions=(*self.file.versions, version))

    def recount(
        self, copied: Collection[int] = (), repeated: pl.DataFrame | None = None
    ) -> dict[str, pl.DataFrame]:
        """For each table, the index of its rows in order, with `version_id` and `fate`.

        The versions in `copied` count in another file, and so do the rows in `repeated`.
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
        tables, counted = {}, [pl.DataFrame(schema=RANGE_SCHEMA)]
        for table in STORED:
            if holders := [version for version in needed if table in version.tables]:
                rows = self._last_held(table, holders)
                fate = fates(rows, table, live[-1].version_id, lambda v: self._edited(*after[v]))
                rows = rows.with_columns(fate=fate)
                if silent:
                    rows = rows.filter(~pl.col("version_id").is_in(silent))
                if repeated is not None:
                    ids = repeated.filter(table_name=table)["row_id"].implode()
                    is_repeated = pl.when(pl.col("row_id").is_in(ids))
                    rows = rows.with_columns(fate=is_repeated.then(Fate.REPLACED).otherwise("fate"))
                tables[table] = rows
                counted.append(self._count(table, rows))
        self._counted = pl.concat(counted, how="diagonal")
        self.file = replace(self.file, edits=json.dumps(self._edits))
        return tables

    def save(self, notices: Iterable[Notice] = ()) -> None:
        self._transaction.save(self.file, self._added.values(), self._counted, notices)

    def _count(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        file_id, fate = pl.lit(self.file.file_id, pl.Int32), pl.col("fate")
        line = pl.col("line") + pl.col("line_shift")
        in_order = rows.with_columns(line, file_id=file_id, row_id=pl.int_range(pl.len()))
        self._transaction.quarter_hours.add(table, in_order)
        ranges = to_ranges(rows["row_id", "line_shift", "version_id", "fate"])
        return ranges.filter(fate <= Fate.CLOSED).select(
            pl.exclude("fate"),
            file_id=file_id,
            table_name=pl.lit(table),
            closed=fate == Fate.CLOSED,
        )

    def _stored_rows(self, table: str, *span: int) -> Iterator[pl.DataFrame]:
        columns = filled_columns(table, (n for each in self.file.versions for n in each.filled))
        return self._transaction.flushed().stored_rows(table, columns, self.file.file_id, *span)

    def _index(self, table: str) -> pl.DataFrame:
        """Row `row_id` stands for that stored row."""
        if table not in self._indexes:
            is_held = any(table in version.tables for version in self.file.versions)
            parts = [to_index(rows, table) for rows in self._stored_rows(table)] if is_held else []
            self._indexes[table] = pl.concat([INDEX_SCHEMA.to_frame(), *parts])
        return self._indexes[table]

    def _held(self, version: Version, table: str) -> pl.DataFrame:
        added = self._added.get(version.version_id)
        ranges = self._ranges(version.version_id) if added is None else added
        rows = to_rows(ranges.filter(table_name=table))
        # An export lists a task on its first line alone, and later answers need it too.
        if not (table == "tasks" and version.is_export):
            for first, last in withdrawn_lines(self.file, version):
                lines = self._index(table)["line"].gather(rows["row_id"]) + rows["line_shift"]
                rows = rows.filter(~lines.is_between(first, last))
        return rows

    def _last_held(self, table: str, versions: list[Version]) -> pl.DataFrame:
        """Each row once, in the place that it had in the last version that held it."""
        index = self._index(table)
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
                {table: self._index(table)[self._held(v, table)["row_id"]] for table in STORED}
                for v in (earlier, later)
            )
            self._edits[pair] = edited_tables(*both)
        return self._edits[pair]
