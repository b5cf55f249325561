"""From batches of rows to a snapshot: the order in which the rules apply."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

import polars as pl

from crowdmatch.readers import read_frame
from crowdmatch.readers.batch import Batch
from crowdmatch.schemas import INPUTS, REJECTS
from crowdmatch.settings import Settings
from crowdmatch.staging import clock
from crowdmatch.staging.catalogue import list_tasks, list_users
from crowdmatch.staging.codes import recode
from crowdmatch.staging.intake import ATTRIBUTE, Intake
from crowdmatch.staging.kinds import decide_kinds, describe_kinds
from crowdmatch.staging.latest import latest
from crowdmatch.staging.marts import run_sql
from crowdmatch.staging.rejects import gather_rejects
from crowdmatch.staging.snapshot import Snapshot
from crowdmatch.staging.values import Values

Source = tuple[str, Batch]
"""A file's name, and rows from it."""

# The tables that hold a value, and what makes two of their rows repeats.
KEYS = {"answers": ("task", "user"), "gold": ("task",), "reviews": ("task",)}
TASK_COLUMNS = ("answers_needed", "opens_at", "closes_at", "payment", "lat", "lon", "text")


def stage_frames(
    frames: Mapping[str, object], settings: Settings, at: datetime | None = None
) -> Snapshot:
    """A snapshot of tables in memory, keyed by table name. One that is None is left out."""
    given = {table: frame for table, frame in frames.items() if frame is not None}
    sources = ((table, read_frame(frame, table, settings)) for table, frame in given.items())
    return stage(sources, settings, at)


def stage(sources: Iterable[Source], settings: Settings, at: datetime | None = None) -> Snapshot:
    """What is known at `at`, a UTC time, from sources that come in order of path.

    Without `at` every row counts, and what has closed is judged by the clock.
    """
    if at is not None:
        at = clock.to_utc(at, "UTC")
    intake = Intake(settings, cutoff=at)
    for file, batch in sources:
        intake.add(file, batch)
    at = at or clock.now()

    rows = {table: intake.take(table) for table in (*KEYS, "events")}
    users = list_users(intake.ids("user_id"), intake.take("users"))
    tasks, decisions = list_tasks(
        intake.ids("task_id"), intake.take("tasks"), rows.values(), at, settings
    )
    for table in rows:
        rows[table] = recode(rows[table], "task", tasks["task"])
        if "user" in rows[table]:
            rows[table] = recode(rows[table], "user", users["user"])
    events = rows.pop("events").select("user", "task", "event", "time", "lat", "lon")

    categories = tasks["category"].rle().struct["value"].alias("category")
    tasks = tasks.with_columns(
        category=pl.col("category").rle_id().cast(pl.Int32),
        options=intake.encode_options(tasks["options"]),
    )
    counted = {table: _latest_values(rows[table], table) for table in KEYS}
    numeric, choices = decide_kinds(tasks, counted.values(), intake.values(), settings)
    tasks = tasks.with_columns(numeric=numeric)

    values = Values(intake.values(), tasks)
    for table in KEYS:
        every_row = rows.pop(table)
        faults = values.faults(every_row)
        if faults.height:
            intake.rejects[table].append(_as_rejects(every_row, faults, intake, tasks, users))
            usable = every_row.with_row_index().join(
                faults, on="index", how="anti", maintain_order="left"
            )
            counted[table] = _latest_values(usable.drop("index"), table)
    (answers, gold, reviews), labels, options = values.resolve(list(counted.values()))

    attributes = tasks.select(pl.col(name) for name in sorted(tasks.columns) if ATTRIBUTE in name)
    tasks = tasks.select("task_id", "category", "numeric", options.alias("options"), *TASK_COLUMNS)
    return Snapshot(
        at=at,
        users=users.select("user_id", "lat", "lon", "blocked"),
        categories=categories,
        labels=labels,
        tasks=tasks,
        attributes=attributes.rename(lambda name: name.removeprefix(ATTRIBUTE)),
        answers=answers.select("task", "user", "label", "number", "time", "started"),
        gold=gold.select("task", "label", "number", "time"),
        reviews=reviews.select("task", "label", "number", "time"),
        events=events,
        completions=_count_completions(answers, events, tasks, at, settings),
        rejects=gather_rejects(intake.rejects, intake.rows_read, settings),
        rows_read={table: intake.rows_read[table] for table in INPUTS},
        decisions=(*dict.fromkeys(intake.notes), *decisions, *describe_kinds(choices, categories)),
    )


def _latest_values(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    return latest(rows.drop("file", "line", "expert_id", strict=False), *KEYS[table])


def _as_rejects(
    rows: pl.DataFrame,
    faults: pl.DataFrame,
    intake: Intake,
    tasks: pl.DataFrame,
    users: pl.DataFrame,
) -> pl.DataFrame:
    rows = rows[faults["index"]]
    cells = {"task_id": tasks["task_id"].gather(rows["task"])}
    if "user" in rows:
        cells["user_id"] = users["user_id"].gather(rows["user"])
    cells["value"] = intake.values().gather(rows["value"])
    return REJECTS.conform(
        rows.select(
            "line",
            file=pl.Series(intake.files).gather(rows["file"]),
            reason=faults["reason"],
            row=pl.DataFrame(cells).to_struct().struct.json_encode(),
        )
    )


def _count_completions(
    answers: pl.DataFrame,
    events: pl.DataFrame,
    tasks: pl.DataFrame,
    at: datetime,
    settings: Settings,
) -> pl.DataFrame:
    def with_category(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        category = tasks["category"].gather(rows["task"])
        return rows.select("user", "task", category, *columns)

    work = events.select("user", "task", "event", "time").filter(pl.col("event") != "browse")
    return run_sql(
        "marts/completions",
        settings,
        {"at": at, "stale_before": at - timedelta(hours=settings.abandon_after_hours)},
        answers=with_category(answers),
        events=with_category(work, "event", "time").with_columns(
            closes_at=tasks["closes_at"].gather(work["task"])
        ),
    )
