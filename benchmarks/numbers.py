"""Accuracy and interval coverage on the public numeric sets."""

from pathlib import Path

import polars as pl

import crowdmatch
from benchmarks.common import DATA, has_data, show

GOLD_EVERY = 10
PUBLISHED = ("crh", "urp")


def main() -> None:
    if not has_data("numbers"):
        return
    folders = sorted(path.parent for path in (DATA / "numbers").glob("*/answers.parquet"))
    rows = pl.concat(score_set(*read_set(folder)) for folder in folders)
    ratios = pl.exclude("category", "^.*coverage.*$").log().mean().exp()
    overall = rows.select(ratios, pl.col("^.*coverage.*$").mean(), category=pl.lit("all"))
    show("numbers", pl.concat([rows, overall], how="diagonal"))


def read_set(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The answers, tasks and truths of a set's numeric categories."""
    answers, tasks, truth = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("answers", "tasks", "truth")
    )
    tasks = tasks.filter(kind="numeric")
    truth = truth.join(tasks, on="task_id").with_columns(pl.col("value").cast(pl.Float64))
    return answers.join(tasks, on="task_id", how="semi"), tasks, truth.sort("task_id")


def score_set(answers: pl.DataFrame, tasks: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Per category, mean absolute error over that of the mean or the median, whichever is less."""
    is_gold = pl.int_range(pl.len()).over("category") % GOLD_EVERY == 0
    gold, rest = truth.filter(is_gold).select("task_id", "value"), truth.filter(~is_gold)

    def score(method: str, scored: pl.DataFrame, gold: pl.DataFrame | None = None) -> pl.DataFrame:
        truths = crowdmatch.infer(answers, tasks, gold, method=method).truths
        return (
            scored.join(truths, on="task_id")
            .group_by("category")
            .agg(
                error=(pl.col("estimate") - pl.col("value")).abs().mean(),
                coverage=pl.col("value").is_between("low", "high").mean(),
            )
            .sort("category")
        )

    def baseline(scored: pl.DataFrame) -> pl.Series:
        mean, median = (score(method, scored)["error"] for method in ("mean", "median"))
        return mean.zip_with(mean < median, median)

    alone, helped, best = score("auto", truth), score("auto", rest, gold), baseline(truth)
    return pl.DataFrame(
        {
            "category": alone["category"],
            **{method: score(method, truth)["error"] / best for method in PUBLISHED},
            "auto": alone["error"] / best,
            "auto with gold": helped["error"] / baseline(rest),
            "coverage": alone["coverage"],
            "coverage with gold": helped["coverage"],
        }
    )


if __name__ == "__main__":
    main()
