"""How many tasks each user finished and abandoned in each category."""

from datetime import datetime, timedelta

import polars as pl

from crowdmatch.settings import Settings
from crowdmatch.staging.platform import Tables
from crowdmatch.staging.run_sql import run_sql, with_event_flags


def count_completions(tables: Tables, at: datetime, settings: Settings) -> pl.DataFrame:
    """`completions.sql` for one partition. Work that does not count was finished all the same."""
    tasks = tables["tasks"].lazy().select("category", "closes_at").collect()
    finished = (tables[name].lazy() for name in ("answers", "set_aside", "corrections"))
    answers = pl.concat(rows.select("user", "task") for rows in finished).collect()
    events = tables["events"].lazy().select("user", "task", "event", "time")
    work = events.filter(pl.col("event") != "browse").collect()
    return run_sql(
        "marts/completions",
        settings,
        {"at": at, "stale_before": at - timedelta(hours=settings.abandon_after_hours)},
        answers=answers.select("user", "task", tasks["category"].gather(answers["task"])),
        events=with_event_flags(work).hstack(tasks[work["task"]]),
    )
