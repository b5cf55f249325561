"""Who saw, took and finished what, and where they were: the SQL marts as arrays."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.preference.dataset import LONG_AGO, Columns, History, Singles, Visits
from crowdmatch.models.preference.places import to_places
from crowdmatch.settings import Settings
from crowdmatch.staging.marts import run_sql, with_event_flags
from crowdmatch.staging.snapshot import Snapshot

# The preference matrix is built for a range of users at a time, which bounds DuckDB's memory.
ROWS_AT_ONCE = 1_000_000
MOST_PARTS = 64
UPTAKE_COUNTS = ("looks", "takes", "takes_in_a_day", "takes_in_three_days")


@dataclass(frozen=True, eq=False)
class Past:
    matrix: pl.DataFrame
    """`preference_matrix.sql`."""
    history: History
    progress: pl.DataFrame
    """`task_progress.sql`, with a row for every task."""
    homes: Singles
    whereabouts: pl.DataFrame
    """`whereabouts.sql`."""

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> Self:
        matrix = preference_matrix(snapshot, snapshot.at, settings)
        taken = matrix["taken"].fill_null(np.inf)
        columns = (matrix["user"], matrix["task"], matrix["seen"], taken)
        user, task, seen, when = (column.to_numpy(writable=True) for column in columns)
        tasks = pl.DataFrame({"task": np.arange(snapshot.tasks.height, dtype=np.int32)})
        work, blocked = matrix.select("task", "finished"), snapshot.users["blocked"]
        if blocked.any():  # A task still needs the answers that they gave.
            work = work.filter(~blocked.gather(matrix["user"]))
        progress = run_sql("marts/task_progress", settings, matrix=work)
        progress = tasks.join(progress, on="task", how="left", maintain_order="left")
        located = snapshot.events.drop_nulls(["lat", "lon"])
        return cls(
            matrix.with_columns(user=user, task=task, seen=seen),
            History.of(user, task, seen, when, snapshot.users.height, tasks.height),
            progress.with_columns(pl.col("finishers").fill_null(0)),
            places_of(snapshot.users),
            run_sql("marts/whereabouts", settings, _clock(snapshot.at), events=located),
        )

    def visits(self, user: Codes, moment: Singles) -> Visits:
        """`moment` must not decrease."""
        asked = pl.DataFrame({"user": user, "moment": moment})
        found = asked.join_asof(self.whereabouts, on="moment", by="user", check_sortedness=False)
        home, position = self.homes.take(user, axis=1), places_of(found)
        return Visits(user, moment, np.where(np.isnan(home), position, home), position)


def uptake(matrix: pl.DataFrame, task: Codes, moment: Singles, settings: Settings) -> Columns:
    """`task_uptake.sql` for each of the given tasks and moments."""
    asked = pl.DataFrame({"task": task, "moment": moment})
    found = run_sql("marts/task_uptake", settings, matrix=matrix, asked=asked.unique())
    rows = asked.join(found, on=["task", "moment"], how="left", maintain_order="left")
    rows = rows.drop("task", "moment").with_columns(pl.col(UPTAKE_COUNTS).fill_null(0))
    return {column.name: singles(column) for column in rows}


def places_of(rows: pl.DataFrame) -> Singles:
    return to_places(rows["lat"].to_numpy(), rows["lon"].to_numpy())


def singles(column: pl.Series) -> Singles:
    return column.cast(pl.Float32).to_numpy(writable=True)


def preference_matrix(snapshot: Snapshot, at: datetime, settings: Settings) -> pl.DataFrame:
    """`preference_matrix.sql`, with days counted from `at`."""
    events = snapshot.events.select("user", "task", "event", "time")
    answers = snapshot.answers.select("user", "task", "time")
    n_parts = min(1 + (events.height + answers.height) // ROWS_AT_ONCE, MOST_PARTS)
    # DuckDB scans a frame on one thread, so it is the parts that run side by side.
    alone = settings.model_copy(update={"threads": 1})

    def part(theirs: pl.Expr) -> pl.DataFrame:
        tables = {
            "events": with_event_flags(events.filter(theirs)),
            "answers": answers.filter(theirs),
        }
        return run_sql("marts/preference_matrix", alone, _clock(at), **tables)

    return pl.concat(map_in_threads(part, snapshot.user_ranges(n_parts), settings.thread_count))


def _clock(at: datetime) -> dict[str, object]:
    return {"at": at, "long_ago": LONG_AGO}
