"""Keep a file's earlier rows from counting beside the same rows in another file.

A version may turn up again as a copy. And work in an export that is gone, which cannot be read
again, may turn up in a later download that another release or setting read under other task ids.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import PurePosixPath

import polars as pl

from crowdmatch.readers import path_date
from crowdmatch.readers.names import live_name
from crowdmatch.schemas import TEXT, TIME
from crowdmatch.store.counting import restated
from crowdmatch.store.database import Warehouse
from crowdmatch.store.history import History
from crowdmatch.store.ranges import to_rows
from crowdmatch.store.tables import REJECTS, with_absent
from crowdmatch.store.transaction import Transaction
from crowdmatch.store.versions import StoredFile, Version

WORK = ("answers", "events", "reviews", REJECTS)
ABOUT_TASKS = ("tasks", "gold")
TRACE = pl.Schema(
    dict.fromkeys(["task_id", "user_id", "expert_id"], TEXT)
    | {"time": TIME, "started": TIME, "line": pl.UInt32()}
)
# A reader may rename the item, a download an anonymous user, and lines may move; but not two.
SAME_WORK = (("time", "item", "user"), ("time", "item", "line"), ("time", "user", "line"))


def recount_overlaps(warehouse: Warehouse) -> None:
    """Recount the files whose overlaps have changed."""
    files, transaction = warehouse.files(), Transaction(warehouse)
    counting = {file.file_id: _counting_versions(file) for file in files}
    alike, exports, namesakes = defaultdict(list), defaultdict(list), defaultdict(list)
    for file in files:
        for version in counting[file.file_id]:
            alike[version.unpacked_sha256].append((file, version))
            if version.is_export:
                exports[version.read_with].append(version)
                namesakes[_plain_name(file)].append(version)
    traces = cache(partial(_traces, warehouse))
    for file in files:
        copied, rereads = [], {}
        for version in counting[file.file_id]:
            if _is_copied(file, version, alike[version.unpacked_sha256]):
                copied.append(version.version_id)
                continue
            others = (v for how, vs in exports.items() if how != version.read_with for v in vs)
            if not version.is_export:  # It may be one that an earlier reader did not know.
                others = (v for v in namesakes[_plain_name(file)])
            if later := [v.version_id for v in others if _may_repeat(v, version)]:
                rereads[version.version_id] = later
        beside = json.dumps([copied, rereads]) if copied or rereads else ""
        if beside != file.counted_beside:
            repeats = [
                _repeated(traces(old), pl.concat(map(traces, later)))
                for old, later in rereads.items()
            ]
            repeated = pl.concat(repeats) if repeats else None
            history = History(replace(file, counted_beside=beside), transaction)
            history.recount(copied, repeated)
            history.save()
    transaction.commit()


def _plain_name(file: StoredFile) -> str:
    """Without its folder, and the numbers of a rotation, a date or a browser's copy."""
    return re.sub(r"[\W\d_]", "", PurePosixPath(live_name(file.path)).stem)


def _counting_versions(file: StoredFile) -> list[Version]:
    again = restated(file)
    return [v for v in file.live_versions if v.row_count and v.version_id not in again]


def _is_copied(
    file: StoredFile, version: Version, alike: Iterable[tuple[StoredFile, Version]]
) -> bool:
    """What a file last held always counts. Of equal earlier versions, the newest does."""
    return version.number < file.versions[-1].number and any(
        other is not file
        and (copy is other.versions[-1] or copy.version_id > version.version_id)
        and (copy.tables == version.tables or copy.is_export)
        and (not version.has_undated or path_date(other.name) == path_date(file.name))
        for other, copy in alike
    )


def _may_repeat(later: Version, earlier: Version) -> bool:
    starts = [version.first_time or datetime.min for version in (later, earlier)]
    ends = [version.last_time or datetime.max for version in (later, earlier)]
    is_later = later.version_id > earlier.version_id and later.read_with != earlier.read_with
    return is_later and max(starts) <= min(ends)


def _traces(warehouse: Warehouse, version_id: int) -> pl.DataFrame:
    """Who did what and when, for each of an export's rows."""
    parts = []
    for (table,), ranges in warehouse.ranges(version_id).group_by("table_name"):
        rows = with_absent(warehouse.rows(table, ranges), TRACE)[TRACE.names()]
        parts.append(rows.with_columns(to_rows(ranges)["row_id"], table_name=pl.lit(table)))
    return pl.concat(parts).with_columns(
        item=pl.col("task_id").str.split(":").list.first(), user=pl.coalesce("user_id", "expert_id")
    )


def _repeated(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The old rows of work that the new ones give again, and the tasks that only they named."""
    is_work = pl.col("table_name").is_in(WORK)
    work, again = old.filter(is_work), new.filter(is_work | (pl.col("table_name") == "gold"))
    again = pl.concat([again, again.drop_nulls("started").with_columns(time="started")])
    found = [work.join(again, on=key, how="semi") for key in SAME_WORK]
    named, rejects = work.drop_nulls("item"), work.filter(table_name=REJECTS)
    found.append(named.join(again, on=SAME_WORK[0], how="semi", nulls_equal=True))
    if old.filter(table_name="tasks").is_empty():  # A form's questions were taken for its users.
        found.append(work.join(again.select("line", user="task_id"), ["line", "user"], "semi"))
    # A reject has no ids and often no time. Its line tells, where the other work kept its lines.
    refused, matched = again.filter(table_name=REJECTS), pl.concat(found)
    found.append(rejects.join(again, on="time", how="semi"))
    if matched.height and matched.join(again, on=["time", "line"], how="anti").is_empty():
        found.append(rejects.join(again, on="line", how="semi"))
        found.append(work.join(refused, on="line", how="semi"))
    repeated = pl.concat(found)
    rest = work.join(repeated, on=["table_name", "row_id"], how="anti")
    orphans = old.filter(
        pl.col("table_name").is_in(ABOUT_TASKS),
        ~pl.col("task_id").is_in(pl.concat([rest["task_id"], new["task_id"]]).implode()),
        pl.col("task_id").is_in(repeated["task_id"].implode())
        | pl.col("item").is_in(new["item"].implode()),
    )
    return pl.concat([repeated, orphans]).select("table_name", "row_id")
