"""Which tasks can be offered tonight, and what each still needs."""

import numpy as np
import polars as pl

from crowdmatch.recommending.interactions import Past
from crowdmatch.staging.snapshot import Snapshot

# What a task without `answers_needed` is taken to want, until some task has ended.
USUAL_ANSWERS = 3


def offerable_tasks(snapshot: Snapshot, past: Past, truths: pl.DataFrame | None) -> pl.DataFrame:
    """Row `slot`, in order of task code and so of category.

    Columns: the snapshot's, with task, finishers, needed, gold, settled and `open`. A task that is
    not open is gold without limits, which only new users get.
    """
    tasks = snapshot.tasks.select(
        "task_id", "category", "answers_needed", "opens_at", "closes_at", "payment"
    ).hstack(past.progress.select("task", "finishers"))
    gold = np.zeros(tasks.height, dtype=bool)
    gold[snapshot.gold["task"].to_numpy()] = True
    tasks = tasks.with_columns(gold=gold)

    finishers, wanted = pl.col("finishers"), pl.col("answers_needed")
    not_yet = (pl.col("opens_at") > snapshot.at).fill_null(False)
    closed = (pl.col("closes_at") <= snapshot.at).fill_null(False)
    full = (finishers >= wanted).fill_null(False)
    unlimited = pl.col("closes_at").is_null() & wanted.is_null()
    ended = tasks.filter(closed | full)["finishers"]
    tasks = tasks.filter(~(not_yet | closed | full))

    settled = pl.col("gold")
    if truths is not None:
        settled |= pl.col("task_id").is_in(truths.filter("settled")["task_id"].implode())
    tasks = tasks.with_columns(settled=settled)
    settled = pl.col("settled")
    ended = pl.concat([ended, tasks.filter(settled & unlimited & ~pl.col("gold"))["finishers"]])
    usual = ended.filter(ended > 0).quantile(0.5, "higher") or USUAL_ANSWERS
    guess = pl.when(settled).then(0).otherwise((int(usual) - finishers).clip(lower_bound=1))
    return (
        tasks.with_columns(
            needed=(wanted - finishers).fill_null(guess), open=~(unlimited & settled)
        )
        .filter(pl.col("open") | pl.col("gold"))
        .rechunk()
    )
