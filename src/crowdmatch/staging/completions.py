"""How many tasks each user finished and abandoned in each category."""

from datetime import datetime, timedelta

import polars as pl

from crowdmatch.settings import Settings
from crowdmatch.staging.marts import run_sql, with_event_flags


def count_completions(
    answers: pl.DataFrame,
    events: pl.DataFrame,
    tasks: pl.DataFrame,
    at: datetime,
    settings: Settings,
) -> pl.DataFrame:
    work = events.select("user", "task", "event", "time").filter(pl.col("event") != "browse")
    return run_sql(
        "marts/completions",
        settings,
        {"at": at, "stale_before": at - timedelta(hours=settings.abandon_after_hours)},
        answers=answers.select("user", "task", tasks["category"].gather(answers["task"])),
        events=with_event_flags(work).hstack(tasks.select("category", "closes_at")[work["task"]]),
    )
