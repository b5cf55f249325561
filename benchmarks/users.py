"""Reliability in categories that a user has not tried, and how far flags can be trusted."""

from pathlib import Path

import numpy as np
import polars as pl

import crowdmatch
from benchmarks.common import DATA, has_data, show
from crowdmatch.models.users.factorisation import factorise
from crowdmatch.settings import Settings

LEAST_TRUTHS = 10
"""A user's real accuracy is known when this many of their tasks have a truth."""


def main() -> None:
    if has_data("skills"):
        show("unseen_categories", [unseen_categories(folder) for folder in sets("skills")])
    if has_data("labels") and has_data("more_labels"):
        rows = pl.DataFrame(map(flag_precision, sets("labels") + sets("more_labels")))
        total = rows.select(pl.exclude("set").sum(), set=pl.lit("all"))
        show("flags", pl.concat([rows, total], how="diagonal"))


def sets(kind: str) -> list[Path]:
    return sorted(path.parent for path in (DATA / kind).glob("*/answers.parquet"))


def marked(answers: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """The answers whose task has a truth, with `right`."""
    return answers.join(truth, on="task_id", suffix="_true").with_columns(
        pl.col("user_id").cast(pl.String), right=pl.col("value") == pl.col("value_true")
    )


def unseen_categories(folder: Path) -> dict[str, object]:
    """Hide one category from each user, and impute their share right in it. RMSE."""
    answers, tasks, truth = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("answers", "tasks", "truth")
    )
    numbered = tasks.select("task_id", "category", column=pl.col("category").rank("dense") - 1)
    answers = answers.join(numbered, on="task_id").with_columns(
        row=pl.col("user_id").rank("dense") - 1,
        hidden=pl.col("user_id") % tasks["category"].n_unique() == pl.col("column"),
    )
    shown = answers.filter(~pl.col("hidden")).select("task_id", "user_id", "value")
    above_usual = pl.col("share") - pl.col("usual")
    cells = (
        marked(answers, truth)
        .group_by("user_id", "category", "row", "column", "hidden")
        .agg(share=pl.col("right").mean())
        .join(crowdmatch.infer(shown, tasks, truth).reliability, on=["user_id", "category"])
        .with_columns(usual=pl.col("share").filter(~pl.col("hidden")).mean().over("category"))
        .with_columns(offset=above_usual.filter(~pl.col("hidden")).mean().over("row").fill_null(0))
        .sort("row", "column")
    )
    seen, hidden = cells.filter(~pl.col("hidden")), cells.filter("hidden")
    shape = answers["row"].n_unique(), answers["column"].n_unique()
    observed = np.full(shape, np.nan)
    observed[seen["row"], seen["column"]] = seen["share"]
    factorised, _ = factorise(observed, Settings())
    guesses = {
        "category mean": hidden["usual"].to_numpy(),
        "with a user offset": (hidden["usual"] + hidden["offset"]).clip(0, 1).to_numpy(),
        "with a shrunk offset": _shrunk_offset(seen, hidden),
        "URP's factorisation": factorised[hidden["row"], hidden["column"]],
        "auto": hidden["accuracy"].to_numpy(),
    }
    share = hidden["share"].to_numpy()
    errors = {name: np.sqrt(np.mean((guess - share) ** 2)) for name, guess in guesses.items()}
    return {"set": folder.name, **errors}


def _shrunk_offset(seen: pl.DataFrame, hidden: pl.DataFrame) -> np.ndarray:
    """The offset times the slope that best predicts each shown cell from the user's others."""
    own, n = pl.col("share") - pl.col("usual"), pl.len().over("row")
    pairs = seen.select(own=own, others=(n * pl.col("offset") - own) / (n - 1), n=n)
    pairs = pairs.filter(pl.col("n") > 1)
    slope = (pairs["own"] * pairs["others"]).sum() / (pairs["others"] ** 2).sum()
    return (hidden["usual"] + slope * hidden["offset"]).clip(0, 1).to_numpy()


def flag_precision(folder: Path) -> dict[str, object]:
    """Of the users flagged random or contrary, how many are as accurate as the median user."""
    answers, truth = (pl.read_parquet(folder / f"{name}.parquet") for name in ("answers", "truth"))
    flags = crowdmatch.infer(answers, kinds={"*": "categorical"}).flags
    latest = answers.unique(["task_id", "user_id"], keep="last")
    users = (
        marked(latest, truth)
        .group_by("user_id")
        .agg(accuracy=pl.col("right").mean(), truths=pl.len())
        .with_columns(good=pl.col("accuracy") >= pl.col("accuracy").median())
    )
    accused = flags.filter(pl.col("flag").is_in(["random", "contrary"]))
    known = users.join(accused, on="user_id").filter(pl.col("truths") >= LEAST_TRUTHS)
    return {
        "set": folder.name,
        "users": answers["user_id"].n_unique(),
        "constant": flags.filter(flag="constant").height,
        "copying": flags.filter(flag="copying").height,
        "random or contrary": accused.height,
        "of known accuracy": known.height,
        "as good as the median": known["good"].sum(),
    }


if __name__ == "__main__":
    main()
