"""How good a set of inferred labels or numbers is, given the true ones."""

import polars as pl

CALIBRATION_BINS = 10


def calibration_error(confidence: pl.Series, right: pl.Series) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    gaps = pl.DataFrame(
        {
            "bin": (confidence * CALIBRATION_BINS).floor().clip(0, CALIBRATION_BINS - 1),
            "gap": confidence - right.cast(pl.Float64),
        }
    )
    by_bin = [rows["gap"].sum() for rows in gaps.sort("bin").partition_by("bin")]
    return float(pl.Series(by_bin).abs().sum()) / len(right)


def label_scores(rows: pl.DataFrame) -> dict[str, float]:
    """`rows` has `category`, `label`, `confidence` and `truth`.

    Precision, recall and F are plain means over the true labels of each category.
    """
    rows = rows.with_columns(right=pl.col("label") == pl.col("truth"))
    called = rows.group_by("category", truth="label").agg(called=pl.len())
    hits, calls, cases = pl.col("hits"), pl.col("called").fill_null(0), pl.col("cases")
    by_label = (
        rows.group_by("category", "truth")
        .agg(hits=pl.col("right").sum(), cases=pl.len())
        .join(called, on=["category", "truth"], how="left")
        .sort("category", "truth")
    )
    means = by_label.select(
        precision=(hits / calls.clip(1)).mean(),
        recall=(hits / cases).mean(),
        f=(2 * hits / (calls + cases)).mean(),
    )
    return {
        "accuracy": rows["right"].sum() / rows.height,
        **means.row(0, named=True),
        "calibration_error": calibration_error(rows["confidence"], rows["right"]),
    }


def number_scores(rows: pl.DataFrame) -> dict[str, float]:
    """`rows` has `estimate`, `low`, `high` and `truth`."""
    error = pl.col("estimate") - pl.col("truth")
    return rows.select(
        rmse=(error**2).mean().sqrt(),
        mae=error.abs().mean(),
        interval_coverage=pl.col("truth").is_between(pl.col("low"), pl.col("high")).mean(),
    ).row(0, named=True)
