"""Users who answer faster than the work can be done."""

from collections.abc import Iterator

import polars as pl

from crowdmatch.models.users.proof import Proof
from crowdmatch.staging.snapshot import Snapshot

TIMES_FASTER = 5
"""Too fast is at most the typical user's time over this."""
LEAST_ANSWERS = 20
LEAST_PEERS = 3
ASSUMED_SECONDS = 5.0
"""The typical time for a label where too few users are timed. Numbers may come from machines."""
FAST_SHARE = 0.75
LUCKY_SHARE = 0.2
"""The share of pages that an honest user might get through that fast."""


def too_fast(snapshot: Snapshot, proof: Proof) -> Iterator[tuple[int, int, str, str]]:
    """A user's code, a category's code, the flag and its evidence."""
    if not snapshot.answers["time"].count():
        return
    users = (
        _pages(snapshot)
        .group_by("category", "numeric", "user")
        .agg("seconds", pace=pl.col("seconds").median(), answers=pl.col("answers").sum())
    )
    kind, pace = ["category", "numeric"], pl.col("pace")
    rows = (
        users.with_columns(compared=pl.len().over(kind) >= LEAST_PEERS)
        .filter(pl.col("compared") | ~pl.col("numeric"))
        .with_columns(
            usual=pl.when("compared").then(pace.median().over(kind)).otherwise(ASSUMED_SECONDS)
        )
        .filter(pace * TIMES_FASTER <= pl.col("usual"), pl.col("answers") >= LEAST_ANSWERS)
    )
    for row in rows.iter_rows(named=True):
        pages = len(row["seconds"])
        fast = sum(seconds * TIMES_FASTER <= row["usual"] for seconds in row["seconds"]) / pages
        if fast >= FAST_SHARE and proof.above(fast, LUCKY_SHARE, pages):
            evidence = f"Took {row['pace']:.1f} s an answer over {row['answers']:,} answers"
            if row["compared"]:
                evidence += f", where the typical user takes {row['usual']:.1f} s"
            yield row["user"], row["category"], "too_fast", evidence + "."


def _pages(snapshot: Snapshot) -> pl.DataFrame:
    """The seconds per answer of each page: what a user handed in at one moment in one category.

    A page runs from its start, or else from the user's previous page. So answers that share one
    time, or only a date, are one long page and never a burst.
    """
    tasks = snapshot.tasks.select("category", "numeric")[snapshot.answers["task"]]
    owner = ["user", "category", "numeric"]
    pages = (
        snapshot.answers.select("user", "time", "started")
        .hstack(tasks)
        .drop_nulls("time")
        .group_by(*owner, "time")
        .agg(pl.col("started").min(), answers=pl.len())
        .sort(*owner, "time")
    )
    time, started = pl.col("time"), pl.col("started")
    continues = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in owner)
    began = pl.when(started < time).then(started).when(continues).then(time.shift())
    seconds = (time - began).dt.total_microseconds() / 1e6 / pl.col("answers")
    return pages.select(*owner, "answers", seconds=seconds).drop_nulls("seconds")
