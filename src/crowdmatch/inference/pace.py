"""Users who answer faster than the work can be done.

A page is all that a user handed in at one moment. It runs from its `started`, or else from the
user's previous page. So answers that share one time, or have only a date, are never a burst.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl

from crowdmatch.kinds.kind import by_kind
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel, map_in_threads
from crowdmatch.models.users.significance import Bonferroni
from crowdmatch.staging import Platform, Snapshot

TIMES_FASTER = 5
"""Too fast is at most the typical user's time over this."""
FAST_GAP = 2.0
"""Without `started` it is also at most this many seconds, since gaps include time away."""
LEAST_USERS = 3
FAST_SHARE = 0.75
LUCKY_SHARE = 0.2
"""The share of pages that an honest user might get through that fast."""

LIKE = ["category", "kind", "has_start"]
"""Times are compared only where these are equal."""
# Users are timed a range at a time, which bounds the memory.
ROWS_AT_ONCE = 750_000


def timings_table(snapshot: Snapshot) -> pl.DataFrame:
    """The dated answers in order of user and time, so that a range of users is quick to read."""
    answers = snapshot.answers.select("task", "user", "time", "started").drop_nulls("time")
    answers = _by_user_and_time(answers, runs=False)
    return answers.drop("task").hstack(snapshot.tasks.select("category", "kind")[answers["task"]])


def too_fast(
    platform: Platform, significance: Bonferroni, threads: int
) -> Iterator[tuple[int, int, str, str]]:
    """A user's code, a category's code, the flag and its evidence. Only the window counts."""
    recent = [partition for partition in platform.partitions if platform.is_recent(partition)]
    n_rows = sum(p.tables["timings"].lazy().select(pl.len()).collect().item() for p in recent)
    if not n_rows:
        return
    in_window = pl.col("time") >= datetime.combine(platform.window_start, datetime.min.time())

    def read(first: int, end: int) -> pl.LazyFrame:
        parts = []
        for partition in recent:
            # A filter on the partition's own codes lets the scan skip most of the file.
            low, high = np.searchsorted(partition.users.to_numpy(), [first, end]).tolist()
            theirs = pl.col("user").is_between(low, high, closed="left")
            rows = {"timings": partition.tables["timings"].lazy().filter(theirs, in_window)}
            parts.append(replace(partition, tables=rows).scan("timings"))
        return pl.concat(parts, rechunk=True)

    def paces(users: tuple[int, int]) -> pl.DataFrame:
        timed = _timed_answers(read(*users).collect())
        return timed.group_by("user", *LIKE).agg(pace=pl.col("seconds").median())

    cuts = np.linspace(0, platform.users.height, 2 + n_rows // ROWS_AT_ONCE, dtype=int).tolist()
    suspects = _suspects(pl.concat(map_in_threads(paces, pairwise(cuts), threads)))
    theirs = read(0, cuts[-1]).filter(pl.col("user").is_in(suspects["user"].implode()))
    rows = (
        _timed_answers(theirs.collect(engine="streaming"))
        .join(suspects, on=["user", *LIKE])
        .group_by(suspects.columns)
        .agg(
            answers=pl.len(),
            pages=pl.col("page").n_unique(),
            fast=(pl.col("seconds") <= pl.col("limit")).sum() / pl.len(),
        )
        .filter(pl.col("fast") >= FAST_SHARE)
    )
    proven = significance.above(rows["fast"].to_numpy(), LUCKY_SHARE, rows["pages"].to_numpy())
    for row in rows.filter(proven).iter_rows(named=True):
        evidence = f"Took {row['pace']:.1f} s an answer over {row['answers']:,} answers"
        if row["usual"] is not None:
            evidence += f", where the typical user takes {row['usual']:,.1f} s"
        yield row["user"], row["category"], "too_fast", evidence + "."


def _suspects(paces: pl.DataFrame) -> pl.DataFrame:
    """Users whose median `pace` is within the `limit` that follows from the `usual` pace."""
    pace, usual = pl.col("pace"), pl.col("usual")
    limit = (
        pl.when(usual.is_null())
        .then(by_kind(lambda kind: pl.lit(kind.least_seconds, pl.Float64)))
        .when("has_start")
        .then(usual / TIMES_FASTER)
        .otherwise((usual / TIMES_FASTER).clip(upper_bound=FAST_GAP))
    )
    return (
        paces.with_columns(usual=pl.when(pl.len() >= LEAST_USERS).then(pace.median()).over(LIKE))
        .with_columns(limit=limit)
        .filter(pace <= pl.col("limit"))
    )


def _by_user_and_time(answers: pl.DataFrame, runs: bool) -> pl.DataFrame:
    """One key sorts several times faster than two columns, and faster still from sorted `runs`."""
    user, time = answers["user"].to_numpy(), answers["time"].to_physical().to_numpy()
    if not len(user) or (span := int(np.ptp(time)) + 1) * (int(np.ptp(user)) + 1) >= 2**63:
        return answers.sort("user", "time")
    key = (user - user.min()) * np.int64(span) + (time - time.min())
    return answers[np.argsort(key, kind="stable" if runs else None)]


def _timed_answers(answers: pl.DataFrame) -> pl.DataFrame:
    """Some users' answers that can be timed, each with its `page` and its share of `seconds`."""
    answers = _by_user_and_time(answers, runs=True)
    answers = answers.with_columns(pl.col("started").fill_null(pl.col("time")))
    arrays = (answers[name].to_physical().to_numpy() for name in ("user", "time", "started"))
    page, has_start, seconds = _time_pages(*arrays)
    timed = answers.with_columns(page=page, has_start=has_start, seconds=seconds)
    return timed.drop("time", "started").drop_nans("seconds")


@kernel
def _time_pages(user: Codes, time: Counts, started: Counts) -> tuple[Counts, Mask, Floats]:
    page, has_start = np.empty(len(user), np.int64), np.empty(len(user), np.bool_)
    seconds, first, start = np.empty(len(user)), 0, 0
    for last in range(len(user)):
        start = started[last] if last == first else min(start, started[last])
        if last + 1 < len(user) and user[last + 1] == user[last] and time[last + 1] == time[last]:
            continue
        follows = first > 0 and user[first - 1] == user[first]
        gap = time[last] - time[first - 1] if follows else np.nan
        taken = time[last] - start if start < time[last] else gap
        for row in range(first, last + 1):
            page[row], has_start[row] = first, start < time[last]
            seconds[row] = taken / 1e6 / (last + 1 - first)
        first = last + 1
    return page, has_start, seconds
