"""What is waiting for a person: reviews, unwanted tasks and rejected rows."""

import polars as pl

MOST_ROWS = 100
# Below this many expected answers, a task more likely than not gets none.
IS_UNLIKELY = pl.col("expected_answers") < 0.5


def top_of_queue(queue: pl.DataFrame, details: pl.LazyFrame, truths: pl.LazyFrame) -> pl.DataFrame:
    top = queue.head(MOST_ROWS)
    is_shown = pl.col("task_id").is_in(top["task_id"].implode())
    return (
        top.lazy()
        .join(details.filter(is_shown).select("task_id", "text"), "task_id", "left")
        .join(truths.filter(is_shown).select("task_id", "kind", "confidence"), "task_id", "left")
        .sort("rank")
        .collect()
    )


def unlikely_tasks(open_tasks: pl.DataFrame) -> pl.DataFrame:
    return open_tasks.filter(IS_UNLIKELY).sort("expected_answers", -pl.col("needed"), "task_id")


def demand_by_category(open_tasks: pl.DataFrame) -> pl.DataFrame:
    """`short` counts the tasks whose offers should bring fewer answers than they need."""
    short = (pl.col("expected_answers") < pl.col("needed")).sum()
    return (
        open_tasks.group_by("category")
        .agg(pl.sum("offers"), open=pl.len(), unlikely=IS_UNLIKELY.sum(), short=short)
        .sort("unlikely", "open", "category", descending=[True, True, False])
    )


def reject_reasons(rejects: pl.LazyFrame) -> pl.DataFrame:
    """The commonest first, each with its first row."""
    return (
        rejects.group_by("reason")
        .agg(pl.col("file", "line", "row").first(), rows=pl.len(), files=pl.col("file").n_unique())
        .sort("rows", "reason", descending=[True, False])
        .collect()
    )
