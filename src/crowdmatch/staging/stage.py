"""From rows to a snapshot: the order in which the rules apply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

import polars as pl

from crowdmatch.readers import Batch, read_tables
from crowdmatch.settings import Settings
from crowdmatch.staging import clock
from crowdmatch.staging.account import Account, Statement, draw_up
from crowdmatch.staging.completions import count_completions
from crowdmatch.staging.cutoff import REJECTS, Rows, before, rows_of
from crowdmatch.staging.deduplicate import distinct, latest
from crowdmatch.staging.dimensions import make_dimensions
from crowdmatch.staging.intake import Intake
from crowdmatch.staging.outline import Outline, outline_of
from crowdmatch.staging.resolve import WITH_VALUES, resolve_values
from crowdmatch.staging.rulings import Rulings, listed_users, make_rulings
from crowdmatch.staging.snapshot import Snapshot

FileBatch = tuple[str, Batch]
"""A file's name, and rows from it."""

PARTITIONED = (*WITH_VALUES, "events", "tasks")
"""The tables whose rows go to the partition of their task."""
TASK_COLUMNS = ("answers_needed", "opens_at", "closes_at", "payment", "lat", "lon", "text")


@dataclass(frozen=True, eq=False)
class Staged(Snapshot, Statement):
    """Logs that are staged in memory, as one partition."""


def stage_frames(
    frames: Mapping[str, object], settings: Settings, at: datetime | None = None
) -> Staged:
    return stage(frame_sources(frames, settings), settings, at)


def frame_sources(frames: Mapping[str, object], settings: Settings) -> Iterator[FileBatch]:
    """Tables in memory, keyed by table name. One that is None is left out."""
    for table, frame in frames.items():
        if frame is not None:
            yield from ((table, batch) for batch in read_tables(frame, table, settings))


def stage(sources: Iterable[FileBatch], settings: Settings, at: datetime | None = None) -> Staged:
    """What is known at `at`, a UTC time, from sources that come in order of path.

    Without `at` every row counts, and what has closed is judged by the clock.
    """
    cutoff = at and clock.to_utc(at, "UTC")
    parts, outlines = [], []
    for file, batch in sources:
        for table, rows in rows_of(file, batch, settings.timezone):
            if (known := before(rows, cutoff)).height:
                parts.append((table, known))
                outlines.append(outline_of(table, known, batch.notes))
    at = cutoff or clock.now()
    rulings, users, account = rule_on(outlines, at, settings)
    ruled: Iterable[Rows] = (
        (table, rulings.on(place, outlines[place]).apply(table, rows))
        for place, (table, rows) in enumerate(parts)
        if table in PARTITIONED
    )
    ruled = chain(ruled, [("users", users.select("user_id"))])
    snapshot = stage_partition(ruled, users, at, cutoff is not None, settings, account)
    snapshot = replace(snapshot, completions=count_completions(snapshot.tables, at, settings))
    return Staged(**vars(snapshot), **vars(draw_up(account, cutoff, {}, settings)))


def rule_on(
    outlines: Sequence[Outline], at: datetime, settings: Settings
) -> tuple[Rulings, pl.DataFrame, Account]:
    """What is settled before any partition is staged, with the listed users."""
    account = Account()
    for outline in outlines:
        account.rows_read += outline.rows_read
        account.times += filter(None, [outline.newest])
    # A night's outlines come table by table, and the library's file by file.
    account.notes += sorted({note for outline in outlines for note in outline.notes})
    rejected = (each.source["rows"] for each in outlines if each.table == REJECTS)
    account.rejects += (rows.collect() for rows in rejected)
    rulings = make_rulings(outlines, at, settings, account)
    return rulings, listed_users(outlines, rulings, account), account


def stage_partition(
    parts: Iterable[Rows],
    users: pl.DataFrame,
    at: datetime,
    is_night: bool,
    settings: Settings,
    account: Account,
) -> Snapshot:
    """All the rows of some tasks, after the rulings. The `completions` are left to be counted.

    `users` has user_id, blocked and any other columns. It describes those whom the rows mention.
    """
    intake = Intake(settings, account)
    for table, some in parts:
        intake.add(table, some)
    rows = {table: intake.take(table) for table in (*WITH_VALUES, "events")}
    rows["corrections"] = intake.corrections()
    known = make_dimensions(intake, rows.values(), users, at, account)
    rows = {table: known.recode(rows.pop(table)) for table in list(rows)}
    rows["events"] = distinct(rows["events"].select("user", "task", "event", "time", "lat", "lon"))
    account.rows_used["events"] = rows["events"].height
    rows["answers"], rows["set_aside"] = _without_blocked(rows["answers"], known.users, account)
    known, values = resolve_values(rows, known, intake, at if is_night else None, settings, account)
    return Snapshot(
        at=at,
        users=known.users.drop("user"),
        categories=known.categories,
        values=values,
        tasks=known.tasks.select("task_id", "category", "kind", "drawn", "options", *TASK_COLUMNS),
        long_options=known.tasks["long_options"],
        attributes=known.attributes,
        answers=rows["answers"].select("task", "user", "value", "time", "started"),
        gold=rows["gold"].select("task", "value", "time"),
        reviews=rows["reviews"].select("task", "value", "time"),
        corrections=rows["corrections"].sort("task", "user"),
        set_aside=rows["set_aside"],
        events=rows["events"],
        completions=pl.DataFrame(),
    )


def _without_blocked(
    answers: pl.DataFrame, users: pl.DataFrame, account: Account
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A blocked user's answers do not count, whenever they were given."""
    if not users["blocked"].any():
        return answers, answers.select("task", "user").clear()
    is_blocked = users["blocked"].gather(answers["user"])
    set_aside = latest(answers.select("task", "user").filter(is_blocked), "task", "user")
    account.set_aside.update(dict(users["user_id"].gather(set_aside["user"]).value_counts().rows()))
    return answers.filter(~is_blocked), set_aside
