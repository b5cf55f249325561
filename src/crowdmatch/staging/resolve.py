"""Decide each task's kind, reject the values that it cannot take, and keep the latest others."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from crowdmatch.kinds import DEFAULT
from crowdmatch.kinds.kind import every_kind
from crowdmatch.kinds.texts import label_key, read_texts
from crowdmatch.readers.cells import as_text
from crowdmatch.schemas import KIND
from crowdmatch.settings import Settings
from crowdmatch.staging.account import Account
from crowdmatch.staging.codes import recode
from crowdmatch.staging.deduplicate import latest
from crowdmatch.staging.dimensions import Dimensions
from crowdmatch.staging.disputes import find_disputes
from crowdmatch.staging.intake import Intake
from crowdmatch.staging.kinds import describe_flips, guess_kinds, stated_kinds
from crowdmatch.staging.values import Values, groups_of

WITH_VALUES = ("answers", "gold", "reviews")
DAY = timedelta(days=1)
DRAWN = (
    "task",
    "The boxes, points, spans or shapes of {} were compared by their labels only, not their "
    "positions, so without gold none of them is settled.",
)


def resolve_values(
    rows: dict[str, pl.DataFrame],
    known: Dimensions,
    intake: Intake,
    night_end: datetime | None,
    settings: Settings,
    account: Account,
) -> tuple[Dimensions, pl.DataFrame]:
    """Leaves in `rows` those that count. Returns the tasks, now in order of kind, and the values.

    Each table in `rows` has a `task`, which is renumbered if a category mixes kinds.
    """
    texts = read_texts(intake.words("value"))
    for table in WITH_VALUES:
        rows[table] = _without_abstentions(rows[table], texts, settings)
    counted = {table: _latest_values(rows[table], settings) for table in WITH_VALUES}
    tasks = _with_kinds(known, list(counted.values()), texts, night_end, settings, account)
    if not (group := groups_of(tasks)).is_sorted():
        order = tasks.select(pl.arg_sort_by(group, maintain_order=True)).to_series()
        tasks = tasks[order]
        rows.update(
            {table: some.with_columns(recode(some["task"], order)) for table, some in rows.items()}
        )
        counted = {table: _latest_values(rows[table], settings) for table in WITH_VALUES}
    known = replace(known, tasks=tasks)

    values = Values(texts, tasks, [rows[table] for table in WITH_VALUES])
    for table in WITH_VALUES:
        faulty, usable = values.split_off_faults(rows.pop(table))
        if faulty.height:  # An earlier answer stands in for one that was rejected.
            account.rejects.append(_as_rejects(table, faulty, known, intake))
            counted[table] = _latest_values(usable, settings)
        if table != "answers":
            ids, files = tasks["task_id"], intake.words("file")
            account.disputes += find_disputes(
                usable, "task", "value", values.meaning, ids, files, True
            )
        account.rows_used[table] = counted[table].height
        del usable
    tasks = _with_drawn(tasks, counted["answers"], texts["drawn"])
    account.tallies[DRAWN] = int(tasks["drawn"].sum())
    counted, distinct, options = values.renumbered(counted)
    rows.update(counted)
    return replace(known, tasks=tasks.with_columns(options=options)), distinct


def _with_kinds(
    known: Dimensions,
    tables: list[pl.DataFrame],
    texts: pl.DataFrame,
    night_end: datetime | None,
    settings: Settings,
    account: Account,
) -> pl.DataFrame:
    tasks = known.tasks.with_columns(kind=stated_kinds(known.tasks, known.categories, settings))
    guesses = guess_kinds(tasks, known.categories, tables, texts, settings)
    account.guessed_kinds |= guesses
    now = {name: guess.kind for name, guess in guesses.items()}
    if night_end and guesses:  # What the rows gave a day ago, whether or not a night ran then.
        was_known = (pl.col("time") < night_end - DAY).fill_null(True)
        earlier = (rows.select("task", "value", "time").filter(was_known) for rows in tables)
        before = guess_kinds(tasks, known.categories, earlier, texts, settings)
        account.warnings += describe_flips({name: before[name].kind for name in before}, now)
    guessed = pl.Series([now.get(name, DEFAULT) for name in known.categories], dtype=KIND)
    return tasks.with_columns(pl.col("kind").fill_null(guessed.gather(tasks["category"])))


def _without_abstentions(
    rows: pl.DataFrame, texts: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    if not settings.abstain:
        return rows
    abstains = label_key(texts["label"]).is_in(label_key(pl.Series(settings.abstain)).implode())
    return rows.filter(~abstains.gather(rows["value"]))


def _latest_values(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    rows = rows.drop("file", "line", "expert_id", strict=False)
    return latest(rows, "task", "user" if "user" in rows else None, settings.thread_count)


def _with_drawn(tasks: pl.DataFrame, answers: pl.DataFrame, is_drawn: pl.Series) -> pl.DataFrame:
    """A task's text keeps its padding only where answers have positions, since spans count it."""
    drawn = pl.repeat(False, tasks.height, eager=True)
    if is_drawn.any():
        drawn.scatter(answers["task"].filter(is_drawn.gather(answers["value"])).unique(), True)
    is_read = pl.col("kind").is_in([kind.name for kind in every_kind() if kind.reads_positions])
    text = pl.when(drawn).then("text").otherwise(as_text(tasks["text"]))
    return tasks.with_columns(drawn=~is_read & drawn, text=text)


def _as_rejects(table: str, rows: pl.DataFrame, known: Dimensions, intake: Intake) -> pl.DataFrame:
    """Coded rows, each with a `reason`, spelt out again."""
    cells = {"task_id": known.tasks["task_id"].gather(rows["task"])}
    if "user" in rows:
        cells["user_id"] = known.users["user_id"].gather(rows["user"])
    cells["value"] = intake.words("value").gather(rows["value"])
    file = intake.words("file").gather(rows["file"])
    row = pl.DataFrame(cells).to_struct().struct.json_encode()
    return rows.select("line", "reason", file=file, row=row, table_name=pl.lit(table))
