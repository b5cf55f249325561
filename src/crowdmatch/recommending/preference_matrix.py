"""The map step: who saw, took and finished what in one partition, whatever the night."""

from datetime import datetime

import polars as pl

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.settings import Settings
from crowdmatch.staging.run_sql import run_sql, with_event_flags
from crowdmatch.staging.snapshot import Snapshot

# These stand for the time of a row that has none, and for the end of a task that has none.
UNDATED, NEVER = datetime(1, 1, 1), datetime(9999, 1, 1)
# The matrix is built for a range of tasks at a time, which bounds DuckDB's memory and lets
# the ranges run side by side.
ROWS_AT_ONCE = 1_000_000
MOST_RANGES = 64


def preference_matrix(snapshot: Snapshot, settings: Settings) -> dict[str, pl.DataFrame]:
    """The tables `preference_matrix`, `task_progress` and `whereabouts` of `sql/marts`."""
    events = snapshot.events.select("user", "task", "event", "time")
    answers = snapshot.answers.select("user", "task", "time")
    tasks = snapshot.tasks.select("answers_needed", "closes_at").with_row_index("task")
    tasks = tasks.cast({"task": pl.Int32})
    undated = {"undated": UNDATED}

    def of_range(inside: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
        logs = {
            "events": with_event_flags(events.filter(inside)),
            "answers": answers.filter(inside),
        }
        matrix = run_sql("marts/preference_matrix", settings, undated, **logs)
        marked = matrix.with_columns(snapshot.users["blocked"].gather(matrix["user"]))
        tables = {"matrix": marked, "tasks": tasks.filter(inside)}
        return matrix, run_sql(
            "marts/task_progress", settings, undated | {"never": NEVER}, **tables
        )

    count = min(1 + (events.height + answers.height) // ROWS_AT_ONCE, MOST_RANGES)
    size = -(-tasks.height // count)
    ranges = [pl.col("task").is_between(i * size, (i + 1) * size - 1) for i in range(count)]
    matrix, progress = zip(*map_in_threads(of_range, ranges, settings.thread_count), strict=True)
    places = snapshot.events.select("user", "lat", "lon", moment="time").drop_nulls("lat")
    if places.height:
        places = run_sql("marts/whereabouts", settings, undated, events=places)
    return {
        "preference_matrix": pl.concat(matrix),
        "task_progress": pl.concat(progress),
        "whereabouts": places,
    }
