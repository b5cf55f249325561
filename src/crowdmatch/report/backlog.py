"""What is waiting for a person: reviews, unwanted tasks and rejected rows."""

from dataclasses import dataclass

import polars as pl

from crowdmatch.report.excerpt import Excerpt

MOST_ROWS = 100
MOST_REASONS = 30
# Below this many expected answers, a task more likely than not gets none.
UNLIKELY_ANSWERS = 0.5


def top_of_queue(queue: pl.DataFrame, details: pl.LazyFrame, truths: pl.LazyFrame) -> Excerpt:
    top = queue.head(MOST_ROWS)
    is_shown = pl.col("task_id").is_in(top["task_id"].implode())
    rows = (
        top.lazy()
        .join(details.filter(is_shown).select("task_id", "text"), "task_id", "left")
        .join(truths.filter(is_shown).select("task_id", "kind", "confidence"), "task_id", "left")
        .sort("rank")
    )
    return Excerpt(rows.collect().to_dicts(), queue.height)


@dataclass(frozen=True)
class Uptake:
    open_tasks: int
    short: int
    """Tasks whose offers should bring fewer answers than they need."""
    unlikely: Excerpt
    by_category: Excerpt


def demand(open_tasks: pl.DataFrame) -> Uptake:
    is_unlikely = pl.col("expected_answers") < UNLIKELY_ANSWERS
    unlikely = open_tasks.filter(is_unlikely).sort("expected_answers", -pl.col("needed"), "task_id")
    by_category = (
        open_tasks.group_by("category")
        .agg(pl.col("offers").sum(), open=pl.len(), unlikely=is_unlikely.sum())
        .sort("unlikely", "open", "category", descending=[True, True, False])
    )
    return Uptake(
        open_tasks.height,
        open_tasks.filter(pl.col("expected_answers") < pl.col("needed")).height,
        Excerpt.of(unlikely, MOST_ROWS),
        Excerpt.of(by_category, MOST_ROWS),
    )


@dataclass(frozen=True)
class Rejected:
    rows: int
    reasons: Excerpt
    """The commonest first: reason, rows, files, and the first such row's file, line and row."""


def rejected(rejects: pl.LazyFrame) -> Rejected:
    reasons = (
        rejects.group_by("reason")
        .agg(pl.col("file", "line", "row").first(), rows=pl.len(), files=pl.col("file").n_unique())
        .sort("rows", "reason", descending=[True, False])
        .collect()
    )
    return Rejected(int(reasons["rows"].sum()), Excerpt.of(reasons, MOST_REASONS))
