"""What is waiting for a person: reviews, unwanted tasks and rejected rows."""

from dataclasses import dataclass

import polars as pl

from crowdmatch.report.listing import Listing

MOST_ROWS = 100
MOST_REASONS = 30
# Below this many expected answers, a task more likely than not gets none.
UNLIKELY_ANSWERS = 0.5


def top_of_queue(queue: pl.DataFrame, details: pl.LazyFrame, truths: pl.LazyFrame) -> Listing:
    top = queue.head(MOST_ROWS)
    is_shown = pl.col("task_id").is_in(top["task_id"].implode())
    rows = (
        top.lazy()
        .join(details.filter(is_shown).select("task_id", "text"), "task_id", "left")
        .join(truths.filter(is_shown).select("task_id", "kind", "confidence"), "task_id", "left")
        .sort("rank")
    )
    return Listing(rows.collect().to_dicts(), queue.height)


@dataclass(frozen=True)
class Demand:
    open_tasks: int
    short: int
    """Tasks whose offers should bring fewer answers than they need."""
    unlikely: Listing
    by_category: Listing


def demand(open_tasks: pl.DataFrame) -> Demand:
    is_unlikely = pl.col("expected_answers") < UNLIKELY_ANSWERS
    unlikely = open_tasks.filter(is_unlikely).sort("expected_answers", -pl.col("needed"), "task_id")
    by_category = (
        open_tasks.group_by("category")
        .agg(pl.col("offers").sum(), open=pl.len(), unlikely=is_unlikely.sum())
        .sort("unlikely", "open", "category", descending=[True, True, False])
    )
    return Demand(
        open_tasks.height,
        open_tasks.filter(pl.col("expected_answers") < pl.col("needed")).height,
        Listing.of(unlikely, MOST_ROWS),
        Listing.of(by_category, MOST_ROWS),
    )


@dataclass(frozen=True)
class Rejected:
    rows: int
    reasons: Listing
    """The commonest first: reason, rows, files, and the first such row's file, line and row."""


def rejected(rejects: pl.LazyFrame) -> Rejected:
    reasons = (
        rejects.group_by("reason")
        .agg(pl.col("file", "line", "row").first(), rows=pl.len(), files=pl.col("file").n_unique())
        .sort("rows", "reason", descending=[True, False])
        .collect()
    )
    return Rejected(int(reasons["rows"].sum()), Listing.of(reasons, MOST_REASONS))
