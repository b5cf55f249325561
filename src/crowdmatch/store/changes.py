"""Say what a file's new version did to the rows of the one before."""

import shlex
from collections.abc import Mapping

import polars as pl

from crowdmatch.phrases import count
from crowdmatch.readers.source import quoted
from crowdmatch.store.counting import Fate, withdrawn_lines
from crowdmatch.store.database import Warehouse
from crowdmatch.store.ranges import labelled, to_ranges
from crowdmatch.store.tables import REJECTS, filled_columns
from crowdmatch.store.versions import Notice, StoredFile, Version, numbered

EXAMPLES = 3
VERBS = {
    Fate.REPLACED: "changed",
    Fate.REMOVED: "removed",
    Fate.CLOSED: "removed, and so closed unless another file lists them",
}


def describe(
    old: StoredFile,
    new: StoredFile,
    namesakes: list[StoredFile],
    tables: Mapping[str, pl.DataFrame],
    warehouse: Warehouse,
) -> list[Notice]:
    """`namesakes` are the other files that lay at its path. `tables` come from a recount."""
    if not old.read_versions:
        others = [file.logs for file in namesakes if file.logs != new.logs][:1]
        sentences = (f"{new.path} was also loaded from {logs}; both count." for logs in others)
        return [Notice(new.file_id, True, sentence) for sentence in sentences]
    numbers = numbered([new, *(file for file in namesakes if file.logs == new.logs)])
    number = numbers[new.file_id, new.versions[-1].number]
    version, previous = new.versions[-1], old.read_versions[-1]
    command = f"crowdmatch withdraw {shlex.quote(new.path)}"
    notices = []

    def tell(sentence: str, is_warning: bool) -> None:
        notices.append(Notice(new.file_id, is_warning, f"{new.path} {sentence}."))

    if previous.withdrawal and version.grew_past:
        tell(
            f"has grown since it was withdrawn, and only the new rows count; {command} --undo "
            "brings back the others",
            True,
        )
    elif withdrawn_lines(old, previous) and not version.grew_past:
        tell("was rewritten, so all of it counts, even rows that had been withdrawn", True)
    if previous.number == version.number and previous.row_count != version.row_count:
        tell(
            f"was read again, with another release or settings: its "
            f"{count(version.row_count, 'row')} replace the {previous.row_count:,} that it gave",
            False,
        )
    before = next((each for each in reversed(old.live_versions) if each.row_count), None)
    if before is None:
        return notices
    edits, left, is_warning = [], [], False
    for table, rows in tables.items():
        gone = rows.filter(version_id=before.version_id)
        if table == REJECTS or gone.is_empty():
            continue
        now = rows.filter(version_id=version.version_id)
        for fate, verb in VERBS.items():
            if (some := gone.filter(fate=fate)).height:
                shown = _examples(table, some, before, now, version, warehouse)
                edits.append(f"{count(some.height, 'row')} of {table} {verb} ({shown})")
                is_warning |= fate == Fate.REMOVED or (table == "gold" and not version.is_export)
        still = gone.filter(~pl.col("key").is_in(now["key"].implode()), fate=Fate.COUNTS)
        if still.height:
            left.append(f"{count(still.height, 'row')} of {table}")
    if edits:
        tell(
            f"was edited: {'; '.join(edits)}. What those rows said no longer counts; "
            f"{command} --version {number} brings back the earlier version",
            is_warning,
        )
    if left:
        tell(
            f"no longer holds {' and '.join(left)}, which still count from an earlier version; "
            f"to drop one, see {command} --list",
            False,
        )
    return notices


def stays_out(file: StoredFile, withdrawn: Version) -> Notice:
    sentence = (
        f"{file.path} holds what was withdrawn as {withdrawn.path}, and stays out; "
        f"crowdmatch withdraw {shlex.quote(file.path)} --undo lets it count."
    )
    return Notice(file.file_id, False, sentence)


def _examples(
    table: str,
    gone: pl.DataFrame,
    before: Version,
    now: pl.DataFrame,
    version: Version,
    warehouse: Warehouse,
) -> str:
    def cells(rows: pl.DataFrame, of: Version) -> dict[str, str]:
        ranges = labelled(to_ranges(rows.select("row_id", "line_shift")), of, table)
        return warehouse.rows(table, ranges, filled_columns(table, of.filled)).row(0, named=True)

    shown = []
    for row in gone.head(EXAMPLES).iter_slices(1):
        old = cells(row, before)
        successor = now.filter(key=pl.lit(row["key"][0], pl.UInt64)).tail(1)
        new = cells(successor, version) if successor.height else {}
        ids = [
            f"{who} {quoted(old[f'{who}_id'])}" for who in ("task", "user") if f"{who}_id" in old
        ]
        values = [each["value"] for each in (old, new) if "value" in each]
        change = " from {} to {}".format(*map(quoted, values)) if len(set(values)) > 1 else ""
        shown.append(" by ".join(ids) + change)
    return ", ".join(shown) + (f" and {gone.height - EXAMPLES:,} more" * (gone.height > EXAMPLES))
