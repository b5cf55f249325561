"""How good the results are: by category, and against review budget."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from markupsafe import Markup

from crowdmatch.kinds.kind import by_kind
from crowdmatch.report import charts
from crowdmatch.report.listing import Listing

MOST_CATEGORIES = 200
CURVE_POINTS = 60
BUDGETS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.5)

_DOUBT = 1 - pl.col("confidence")


def by_category(quality: pl.LazyFrame, truths: pl.LazyFrame, reliability: pl.LazyFrame) -> Listing:
    """The rows of `quality`, with more about each. Those with the most tasks first."""
    results = truths.group_by("category", "kind").agg(
        pl.col("answers").sum(),
        pl.col("settled").mean(),
        half_width=((pl.col("high") - pl.col("low")) / 2).filter(source="crowd").median(),
    )
    users = (
        reliability.filter(pl.col("answers") > 0)
        .group_by("category")
        .agg(pl.col("accuracy", "error").median(), users=pl.len())
    )
    has_accuracy = by_kind(lambda kind: pl.lit(kind.credit_is_chance))
    rows = (
        quality.join(results, on=["category", "kind"])
        .join(users, on="category", how="left")
        .with_columns(pl.when(has_accuracy).then(pl.col("expected_error", "accuracy")))
        .sort("tasks", "category", "kind", descending=[True, False, False])
    )
    return Listing.of(rows.collect(), MOST_CATEGORIES)


@dataclass(frozen=True)
class Budget:
    chart: Markup
    steps: list[dict[str, float]]
    """For a few budgets: share, reviews, wrong, error."""


def review_budget(truths: pl.LazyFrame, queue: pl.DataFrame, accuracy: float) -> Budget | None:
    """The wrong labels to expect as experts work through the queue, then on by least confidence.

    `accuracy` is the experts'. None when no label is left to review.
    """
    labels = truths.filter(pl.col("confidence").is_not_null())
    is_queued = pl.col("task_id").is_in(queue["task_id"].implode())
    doubts = labels.select("task_id", doubt=_DOUBT, unchecked=pl.col("source") == "crowd").collect()
    queued = queue.select("task_id").join(doubts, on="task_id", maintain_order="left")["doubt"]
    others = doubts.filter("unchecked", ~is_queued)["doubt"].sort(descending=True)
    in_order = pl.concat([queued, others]).to_numpy()
    if not len(in_order):
        return None
    removed = np.maximum(in_order - (1 - accuracy), 0)
    wrong = np.maximum(doubts["doubt"].sum() - np.concatenate([[0], np.cumsum(removed)]), 0)

    def at(reviews: int) -> charts.Point:
        return reviews / len(in_order), wrong[reviews] / doubts.height

    last = max(math.ceil(BUDGETS[-1] * len(in_order)), len(queued))
    chart = charts.curve(
        "Expected error against review budget",
        [at(reviews) for reviews in _spaced(last)],
        x=("Share of unchecked labels reviewed", charts.as_percent),
        y=charts.as_percent,
        mark=at(len(queued)),
    )
    steps = [
        {"share": at(n)[0], "reviews": n, "wrong": round(wrong[n]), "error": at(n)[1]}
        for n in sorted({round(share * len(in_order)) for share in BUDGETS})
    ]
    return Budget(chart, steps)


def queue_gain(queue: pl.DataFrame) -> Markup | None:
    if queue.is_empty():
        return None
    gained = np.concatenate([[0], np.cumsum(queue["gain"].to_numpy())])
    return charts.curve(
        "Errors removed against reviews done",
        [(reviews, gained[reviews]) for reviews in _spaced(queue.height)],
        x=("Reviews done, in the queue's order", charts.as_amount),
        y=charts.as_amount,
    )


def _spaced(last: int) -> list[int]:
    return sorted({round(last * step / CURVE_POINTS) for step in range(CURVE_POINTS + 1)})
