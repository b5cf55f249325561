"""What is known at one moment, with ids turned into codes. Every later step starts from this."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Codes are Int32 row numbers, and times are UTC without a zone. No row repeats another."""

    at: datetime
    users: pl.DataFrame
    """Row `user`, in order of id: user_id and blocked. The platform has the other columns."""
    categories: pl.Series
    """Item `category`, in order of name."""
    values: pl.DataFrame
    """Row `value`, in order of category, kind and key: its columns in `contributions`, such as
    label and number, in its commonest spelling."""
    tasks: pl.DataFrame
    """Row `task`, in order of category, kind and id: task_id, category (a code), kind, drawn (an
    answer has positions that the kind ignores), options (a list of value codes, or null),
    answers_needed, opens_at, closes_at, payment, lat, lon, text."""
    long_options: pl.Series
    """Item `task`: its options as joined text where some of their labels are only stand-ins."""
    attributes: pl.DataFrame
    """Row `task`: the tasks table's other columns, as text. It may have no columns."""
    answers: pl.DataFrame
    """In order of task and user: task, user, value, time, started.

    Those of blocked users are left out."""
    gold: pl.DataFrame
    """In order of task: task, value, time."""
    reviews: pl.DataFrame
    """Like `gold`."""
    corrections: pl.DataFrame
    """Answers that a reviewer overwrote, of which we know only that they were wrong: task, user."""
    set_aside: pl.DataFrame
    """Blocked users' answers: task, user."""
    events: pl.DataFrame
    """In no order: user, task, event, time, lat, lon."""
    completions: pl.DataFrame
    """In order of user and category, where there is any work: user, category, finished,
    abandoned."""

    @property
    def tables(self) -> dict[str, pl.DataFrame | pl.LazyFrame]:
        """Its frames by name, and `daily_rows`: the answers and events of each UTC `day`."""
        frames = {name: rows for name, rows in vars(self).items() if isinstance(rows, pl.DataFrame)}
        times = pl.concat(rows.lazy().select("time") for rows in (self.answers, self.events))
        daily = times.group_by(day=pl.col("time").dt.date()).agg(rows=pl.len().cast(pl.Int64))
        return {**frames, "daily_rows": daily}
