"""Decide each task's kind, reject the values that it cannot take, and keep the latest others."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import polars as pl

from crowdmatch.settings import Settings
from crowdmatch.staging.account import Account
from crowdmatch.staging.deduplicate import latest
from crowdmatch.staging.dimensions import Dimensions
from crowdmatch.staging.disputes import find_disputes
from crowdmatch.staging.intake import Intake
from crowdmatch.staging.kinds import as_number, decide_kinds, describe_flips, kinds_by_name
from crowdmatch.staging.values import DRAWN, Values, label_key, with_drawn, without_abstentions

WITH_VALUES = ("answers", "gold", "reviews")
DAY = timedelta(days=1)


def resolve_values(
    rows: dict[str, pl.DataFrame],
    known: Dimensions,
    intake: Intake,
    night_end: datetime | None,
    settings: Settings,
    account: Account,
) -> tuple[pl.DataFrame, pl.Series]:
    """Leaves in `rows` those that count. Returns the tasks and the labels."""
    for table in WITH_VALUES:
        rows[table] = without_abstentions(rows[table], intake.values(), settings.abstain)
    counted = {table: _latest_values(rows[table], table, settings) for table in WITH_VALUES}
    numeric, choices = decide_kinds(known.tasks, counted.values(), intake.values(), settings)
    kinds = kinds_by_name(choices, known.categories)
    account.guessed_kinds += [
        (name, kind, choices[code] is not None)
        for code, (name, kind) in zip(sorted(choices), kinds.items(), strict=True)
    ]
    if night_end and kinds:
        before = _kinds_before(night_end - DAY, counted.values(), known, intake, settings)
        account.warnings += describe_flips(before, kinds)
    tasks = known.tasks.with_columns(numeric=numeric)
    values = Values(intake.values(), tasks)

    def meaning(rows: pl.DataFrame) -> pl.Series:
        text = intake.values().gather(rows["value"])
        is_numeric = tasks["numeric"].gather(rows["task"])
        return as_number(text).cast(pl.String).zip_with(is_numeric, label_key(text))

    for table in WITH_VALUES:
        usable = rows.pop(table)
        if (faults := values.faults(usable)).height:
            faulty = usable[faults["index"]].with_columns(faults["reason"])
            account.rejects.append(_as_rejects(table, faulty, known, intake))
            is_faulty = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(faults["index"].implode())
            usable = usable.filter(~is_faulty)  # An earlier answer stands in for such a one.
            counted[table] = _latest_values(usable, table, settings)
        if table != "answers":
            ids, files = tasks["task_id"], intake.words("file")
            account.disputes += find_disputes(usable, "task", "value", meaning, ids, files, True)
        account.rows_used[table] = counted[table].height
        del usable
    tasks = with_drawn(tasks, counted["answers"], intake.lists["drawn"])
    account.tallies[DRAWN] = int(tasks["drawn"].sum())
    resolved, labels, options = values.resolve(list(map(counted.pop, WITH_VALUES)))
    rows.update(zip(WITH_VALUES, resolved, strict=True))
    return tasks.with_columns(options), labels


def _kinds_before(
    moment: datetime,
    tables: Iterable[pl.DataFrame],
    known: Dimensions,
    intake: Intake,
    settings: Settings,
) -> dict[str, str]:
    """What the rows dated before `moment` gave, whether or not a night ran then."""
    was_known = (pl.col("time") < moment).fill_null(True)
    earlier = (rows.select("task", "value", "time").filter(was_known) for rows in tables)
    _, choices = decide_kinds(known.tasks, earlier, intake.values(), settings)
    return kinds_by_name(choices, known.categories)


def _latest_values(rows: pl.DataFrame, table: str, settings: Settings) -> pl.DataFrame:
    rows = rows.drop("file", "line", "expert_id", strict=False)
    return latest(rows, "task", "user" if table == "answers" else None, settings.thread_count)


def _as_rejects(table: str, rows: pl.DataFrame, known: Dimensions, intake: Intake) -> pl.DataFrame:
    """Coded rows, each with a `reason`, spelt out again."""
    cells = {"task_id": known.tasks["task_id"].gather(rows["task"])}
    if "user" in rows:
        cells["user_id"] = known.users["user_id"].gather(rows["user"])
    cells["value"] = intake.words("value").gather(rows["value"])
    file = intake.words("file").gather(rows["file"])
    row = pl.DataFrame(cells).to_struct().struct.json_encode()
    return rows.select("line", "reason", file=file, row=row, table_name=pl.lit(table))
