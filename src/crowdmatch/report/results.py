"""How good the results are: by category, and against review budget."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from markupsafe import Markup

from crowdmatch.kinds.kind import by_kind
from crowdmatch.report import charts

CURVE_POINTS = 60
BUDGETS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.5)

_DOUBT = 1 - pl.col("confidence")


def by_category(
    quality: pl.LazyFrame, truths: pl.LazyFrame, reliability: pl.LazyFrame
) -> pl.DataFrame:
    """The rows of `quality`, with more about each. Those with the most tasks first."""
    both, worked = ["category", "kind"], reliability.filter(pl.col("answers") > 0)
    intervals = truths.filter(source="crowd").with_columns(
        half_width=(pl.col("high") - pl.col("low")) / 2
    )
    rows = quality.sort("tasks", *both, descending=[True, False, False]).collect()
    for query in (
        truths.group_by(both).agg(pl.sum("answers"), pl.mean("settled")),
        worked.group_by("category").agg(users=pl.len()),
        _median(intervals, "half_width", both),
        *(_median(worked, name, ["category"]) for name in ("accuracy", "error")),
    ):
        found = query.collect()
        rows = rows.join(
            found, [key for key in both if key in found], "left", maintain_order="left"
        )
    has_accuracy = by_kind(lambda kind: pl.lit(kind.credit_is_chance))
    return rows.with_columns(pl.when(has_accuracy).then(pl.col("expected_error", "accuracy")))


def _median(rows: pl.LazyFrame, name: str, by: list[str]) -> pl.LazyFrame:
    """To four digits, which is plenty. It counts values, where an exact one holds every row."""
    value, excess = pl.col(name), pl.col("len").cum_sum() - pl.col("len").sum() / 2
    counts = rows.drop_nulls(name).group_by(*by, value.round_sig_figs(4)).len().sort(name)
    middle = (value.filter(excess >= 0).first() + value.filter(excess > 0).first()) / 2
    return counts.group_by(by).agg(middle)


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
    n_labels, total = labels.select(pl.len(), _DOUBT.sum().round(6)).collect().row(0)
    ranks = queue.lazy().select("task_id", "rank")
    queued = labels.join(ranks, "task_id").sort("rank").select(_DOUBT).collect().to_series()
    unchecked = labels.filter(source="crowd").join(ranks, "task_id", "anti")
    others = unchecked.select(_DOUBT).collect().to_series()
    in_order = pl.concat([queued, others], rechunk=False).to_numpy(writable=True)
    if not len(in_order):
        return None
    in_order[len(queued) :][::-1].sort()
    last = max(math.ceil(BUDGETS[-1] * len(in_order)), len(queued))
    removed = np.maximum(in_order[:last] - (1 - accuracy), 0).cumsum()

    def wrong(reviews: int) -> float:
        return float(max(total - (removed[reviews - 1] if reviews else 0), 0))

    def at(reviews: int) -> charts.Point:
        return reviews / len(in_order), wrong(reviews) / n_labels

    chart = charts.curve(
        "Expected error against review budget",
        [at(reviews) for reviews in _spaced(last)],
        x=("Share of unchecked labels reviewed", charts.as_percent),
        y=charts.as_percent,
        mark=at(len(queued)),
    )
    steps = [
        {"share": at(n)[0], "reviews": n, "wrong": round(wrong(n)), "error": at(n)[1]}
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
