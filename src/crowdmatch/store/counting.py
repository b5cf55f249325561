"""The rules by which the rows of a file's earlier versions count, once they have left the file.

- A row that a later version holds with other values, or that an edit corrects, is replaced.
- Answers and events are a log: the other rows count on, however they left.
- In the other tables, and among rejects, an edit removes what it leaves out. A version that starts
  afresh removes nothing.
- A version without a row's category or block only updates others, and does not remove that row.
- A task that an edit removes is closed instead, because its answers still need its category.
- What was withdrawn stays out while its file only grows.
"""

from collections.abc import Callable, Collection, Mapping
from enum import IntEnum

import polars as pl

from crowdmatch.schemas import GIVEN
from crowdmatch.store.matching import keys_without_time
from crowdmatch.store.tables import REJECTS
from crowdmatch.store.versions import StoredFile, Version

LOGS = ("answers", "events")
DEFINING = {"tasks": ("category",), "users": ("blocked", "paused")}


class Fate(IntEnum):
    COUNTS = 0
    CLOSED = 1
    REPLACED = 2
    REMOVED = 3


def restated(file: StoredFile) -> dict[int, Version]:
    """By id, the versions whose whole content a later one gives again, and the first that does.

    Only the later reading counts, since a reader or a setting may have changed the rows.
    """
    found: dict[int, Version] = {}
    later = None
    for version in reversed(file.read_versions):
        if later:
            found[version.version_id] = later
        later = (version if version.is_live else later) if version.extends else None
    return found


def withdrawn_start(file: StoredFile) -> list[int]:
    """The numbers of the withdrawn versions that stay out if the file now grows."""
    numbers = set(file.read_versions[-1].grew_past)
    for version in reversed(file.read_versions):
        if version.withdrawal:
            numbers.add(version.number)
        if not (version.withdrawal and version.extends):
            break
    return sorted(numbers)


def withdrawn_lines(file: StoredFile, version: Version) -> list[tuple[int, int]]:
    """The first and last of each run of a version's lines that came with a withdrawn one."""
    runs, before = list[tuple[int, int]](), 0
    for earlier in file.read_versions if version.grew_past else []:
        if earlier.withdrawal and earlier.number in version.grew_past:
            first = before + 1 if earlier.extends else 1
            joins = runs and runs[-1][1] + 1 == first
            runs.append((runs.pop()[0] if joins else first, earlier.last_line))
        before = earlier.last_line
    return runs


def edited_tables(
    earlier: Mapping[str, pl.DataFrame], later: Mapping[str, pl.DataFrame]
) -> list[str]:
    """The tables in which `later` is an edit of `earlier`, and its `DEFINING` columns.

    Both hold the index of each table.
    """
    is_kept = {t: rows["key"].is_in(later[t]["key"].implode()) for t, rows in earlier.items()}
    # The gold and tasks of an export leave with its answers.
    has_rolled = not all(is_kept[table].all() for table in LOGS)
    edited = [
        table
        for table, rows in earlier.items()
        if is_kept[table].all()
        or ((table in LOGS or not has_rolled) and _is_edit(rows, later[table], is_kept[table]))
    ]
    return edited + [
        name
        for table, names in DEFINING.items()
        for name in names
        if later[table].select(_gives(name).any()).item()
    ]


def _gives(column: str) -> pl.Expr:
    return pl.col(GIVEN).str.contains(f"(?m)^{column}$").fill_null(False)


def _is_edit(earlier: pl.DataFrame, later: pl.DataFrame, is_kept: pl.Series) -> bool:
    """It keeps most keys, or only leaves rows out. A window that moves on in time is no edit."""
    kept, gone = earlier.filter(is_kept), earlier.filter(~is_kept)
    adds = later["key"].n_unique() > kept["key"].n_unique()
    start = later.select(pl.min("time")).item()
    drops_oldest = start is not None and (gone["time"] < start).fill_null(False).all()
    if kept["key"].n_unique() > gone["key"].n_unique():
        return not (adds and drops_oldest)
    return not (adds or drops_oldest) and kept["content"].is_in(later["content"].implode()).any()


def fates(
    rows: pl.DataFrame, table: str, newest: int, edited_after: Callable[[int], Collection[str]]
) -> pl.Series:
    """`rows` is an index with `version_id`, the last version that held each row.

    `edited_after` gives the `edited_tables` of the version after a given one.
    """
    fate = pl.repeat(Fate.COUNTS.value, rows.height, dtype=pl.Int8, eager=True)
    if (rows["version_id"] == newest).all():
        return fate
    rows = rows.with_row_index()
    if table in LOGS:
        earlier = rows["version_id"].unique().sort()
        edited = [each for each in earlier if each < newest and table in edited_after(each)]
        if edited:
            fate.scatter(_corrected(rows, edited), Fate.REPLACED)
    else:
        last = rows.select("index", "table_name", GIVEN, pl.max("version_id").over("key"))
        last = last.filter(pl.col("version_id") < newest)
        for (version_id, name), gone in last.group_by("version_id", "table_name"):
            if name in (edit := edited_after(version_id)):
                lacked = [column for column in DEFINING.get(table, ()) if column not in edit]
                removed = gone.filter(True, *(~_gives(column) for column in lacked))["index"]
                fate.scatter(removed, Fate.CLOSED if table == "tasks" else Fate.REMOVED)
    if table != REJECTS:
        # A row with other columns replaces nothing here: staging merges the two.
        repeats = rows.select("index", "key", GIVEN, "version_id")
        repeats = repeats.filter(pl.col("key").is_duplicated())
        is_replaced = pl.col("version_id") < pl.max("version_id").over("key", GIVEN)
        fate.scatter(repeats.filter(is_replaced)["index"], Fate.REPLACED)
    return fate


def _corrected(rows: pl.DataFrame, edited: list[int]) -> pl.Series:
    """The rows that an edit gave an earlier time, or other ids on the same line and at a time that
    no other row has. A later time is the user's next try."""
    rows = rows.with_columns(
        line=pl.col("line") + pl.col("line_shift"), subject=keys_without_time(rows)
    )
    gone = rows.filter(pl.col("version_id").is_in(edited))
    is_newer = (pl.col("version_id_right") > pl.col("version_id")) & (
        pl.col("row_id_right") > pl.col("row_id")
    )
    backdated = gone.join(rows, on="subject").filter(pl.col("time_right") < pl.col("time"))
    twins = rows.filter(pl.col("time").is_in(gone["time"].implode()))
    renamed = gone.join(twins.filter(pl.len().over("time") == 2), on=["time", "line"])
    return pl.concat(pairs.filter(is_newer)["index"] for pairs in (backdated, renamed)).unique()
