"""One user: reliability and preference by category, with the evidence behind them."""

import json
import re
from pathlib import Path
from typing import TypedDict

import polars as pl

from crowdmatch.explain.lookup import Row, records, unknown_id
from crowdmatch.kinds.kind import by_kind
from crowdmatch.store.scanning import scan

MOST_EXAMPLES = 10
# An answer with less credit than this counts against its user.
COSTLY_CREDIT = 0.5
OF_ANSWER = ("task_id", "category", "kind", "label", "number", "credit")
OF_RESULT = ("result_label", "result_number", "confidence", "source", "answers")


class UserExplanation(TypedDict):
    user_id: str
    answers: int
    categories: list[Row]
    """Those with the most answers come first."""
    flags: list[Row]
    costly_answer_count: int
    costly_answers: list[Row]
    """The worst few."""
    recommendations: list[Row]
    reject_count: int
    rejects: list[Row]
    """The first few rejected rows that have this id in a cell."""


def explain_user(night: Path, user_id: str) -> UserExplanation:
    """`night` is a published folder, such as `HOME/latest`."""
    night = night.resolve()  # Once, as `latest` may move while we read.

    def rows(table: str) -> pl.LazyFrame:
        return scan(night, table).filter(user_id=user_id).drop("user_id")

    answers = _with_results(night, rows("contributions").collect())
    categories = _profiles(night, rows("reliability").collect(), rows("preferences"), answers)
    rejects = _rejects(night, user_id)
    if categories.is_empty() and rejects.is_empty():
        raise unknown_id(night, "user", user_id, ["reliability"])
    costly = answers.filter(pl.col("credit") < COSTLY_CREDIT).sort(
        "credit", pl.col("source") == "crowd", "task_id"
    )
    return UserExplanation(
        user_id=user_id,
        answers=answers.height,
        categories=records(categories),
        flags=records(rows("flags").sort("category", "flag")),
        costly_answer_count=costly.height,
        costly_answers=records(costly.select(*OF_ANSWER, *OF_RESULT).head(MOST_EXAMPLES)),
        recommendations=records(rows("recommendations").sort("rank")),
        reject_count=rejects.height,
        rejects=records(rejects.head(MOST_EXAMPLES)),
    )


def _with_results(night: Path, answers: pl.DataFrame) -> pl.DataFrame:
    results = (
        scan(night, "truths")
        .filter(pl.col("task_id").is_in(answers["task_id"].implode()))
        .rename({"label": "result_label", "estimate": "result_number"})
    )
    matches = (pl.col("label") == pl.col("result_label")).cast(pl.Float64)
    return (
        answers.lazy()
        .join(results, on="task_id", maintain_order="left")
        .with_columns(
            agreement=by_kind(lambda kind: matches if kind.credit_is_chance else pl.col("credit"))
        )
        .collect()
    )


def _profiles(
    night: Path, reliability: pl.DataFrame, preferences: pl.LazyFrame, answers: pl.DataFrame
) -> pl.DataFrame:
    """The user's row of `reliability` and `preferences` in each category, and what it rests on.

    `agreement` is the share of answers that match the result, or their mean credit where that is
    closeness. `checked` counts those whose result is gold or a review.
    """
    is_checked = pl.col("source") != "crowd"
    evidence = answers.group_by("category").agg(
        pl.col("agreement").mean().round(4),
        checked=is_checked.sum(),
        checked_agreement=pl.col("agreement").filter(is_checked).mean().round(4),
    )
    peers = scan(night, "reliability").filter(~pl.col("imputed")).group_by("category")
    return (
        reliability.lazy()
        .join(preferences, on="category", how="left")
        .join(peers.agg(typical_reliability=pl.col("reliability").median()), "category", "left")
        .join(evidence.lazy(), on="category", how="left")
        .with_columns(pl.col("checked").fill_null(0))
        .sort("answers", "imputed", "category", descending=[True, False, False])
        .drop("expertise")
        .collect()
    )


def _rejects(night: Path, user_id: str) -> pl.DataFrame:
    """A rejected row is kept as JSON or as its raw line, so a cell ends at a quote or separator."""
    spelling = re.escape(json.dumps(user_id, ensure_ascii=False)[1:-1])
    cell = rf'(^|[",;|\t]) *{spelling} *($|[",;|\t])'
    return scan(night, "rejects").filter(pl.col("row").str.contains(cell)).collect()
