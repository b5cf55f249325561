"""Users who answer faster than the work can be done.

A page is all that a user handed in at one moment. It runs from its `started`, or else from the
user's previous page. So answers that share one time, or have only a date, are never a burst.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from crowdmatch.kinds.kind import by_kind
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.users.proof import Proof
from crowdmatch.schemas import KIND
from crowdmatch.staging import Platform

TIMES_FASTER = 5
"""Too fast is at most the typical user's time over this."""
FAST_GAP = 2.0
"""Without `started` it is also at most this many seconds, since gaps include time away."""
LEAST_USERS = 3
FAST_SHARE = 0.75
LUCKY_SHARE = 0.2
"""The share of pages that an honest user might get through that fast."""

ALIKE = ["category", "kind", "has_start"]
"""Only times that share these are compared."""
TIMED = pl.Schema(
    {
        "user": pl.Int64(),
        "page": pl.Int64(),
        "has_start": pl.Boolean(),
        "seconds": pl.Float64(),
        "category": pl.Int32(),
        "kind": KIND,
    }
)
# Users are timed a range at a time, which bounds the memory.
ROWS_AT_ONCE = 500_000
MOST_PARTS = 32


def too_fast(platform: Platform, proof: Proof, threads: int) -> Iterator[tuple[int, int, str, str]]:
    """A user's code, a category's code, the flag and its evidence. Only the window counts."""
    recent = [
        partition.scan("answers")
        .filter(pl.col("time").dt.date() >= platform.window_start)
        .select(
            "user",
            "time",
            "started",
            *(
                pl.lit(column).gather(pl.col("task"))
                for column in partition.scan("tasks").select("category", "kind").collect()
            ),
        )
        for partition in platform.partitions
        if platform.is_recent(partition)
    ]
    n_users = platform.users.height
    n_answers = pl.concat(recent).select(pl.len()).collect().item() if recent else 0
    if not n_answers:
        return
    step = -(-n_users // min(1 + n_answers // ROWS_AT_ONCE, MOST_PARTS))

    def timed(theirs: pl.Expr) -> pl.DataFrame:
        return _timed_answers(pl.concat(recent).filter(theirs).collect(), n_users)

    def paces(first: int) -> pl.DataFrame:
        answers = timed(pl.col("user").is_between(first, first + step, closed="left"))
        return answers.group_by("user", *ALIKE).agg(pace=pl.col("seconds").median())

    suspects = _suspects(pl.concat(map_in_threads(paces, range(0, n_users, step), threads)))
    rows = (
        timed(pl.col("user").is_in(suspects["user"].implode()))
        .join(suspects, on=["user", *ALIKE])
        .group_by(suspects.columns)
        .agg(
            answers=pl.len(),
            pages=pl.col("page").n_unique(),
            fast=(pl.col("seconds") <= pl.col("limit")).sum() / pl.len(),
        )
        .filter(pl.col("fast") >= FAST_SHARE)
    )
    proven = proof.above(rows["fast"].to_numpy(), LUCKY_SHARE, rows["pages"].to_numpy())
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
        paces.with_columns(usual=pl.when(pl.len() >= LEAST_USERS).then(pace.median()).over(ALIKE))
        .with_columns(limit=limit)
        .filter(pace <= pl.col("limit"))
    )


def _timed_answers(answers: pl.DataFrame, n_users: int) -> pl.DataFrame:
    """Some users' answers that can be timed, each with its `page` and its share of `seconds`."""
    if answers.is_empty():
        return pl.DataFrame(schema=TIMED)
    user, time = (
        answers["user"].to_numpy().astype(np.int64),
        answers["time"].to_physical().to_numpy(),
    )
    # One key for user and time sorts several times faster than two columns.
    room = 2**62 // n_users
    key = user * room + (time - time.min()) // (np.ptp(time) // room + 1)
    order = np.argsort(key)
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    sizes = np.diff(firsts, append=len(key))

    user, end = user[order[firsts]], time[order[firsts]]
    started = answers["started"].fill_null(answers["time"]).to_physical().to_numpy()
    start = np.minimum.reduceat(started[order], firsts)
    has_start = start < end
    previous = np.where(np.diff(user, prepend=-1) == 0, np.roll(end, 1), np.nan)
    pages = pl.DataFrame(
        {
            "user": user,
            "page": np.arange(len(firsts)),
            "has_start": has_start,
            "seconds": (end - np.where(has_start, start, previous)) / 1e6 / sizes,
        }
    )
    tasks = answers.select("category", "kind")[order]
    return pages[np.repeat(np.arange(len(firsts)), sizes)].hstack(tasks).drop_nans("seconds")
