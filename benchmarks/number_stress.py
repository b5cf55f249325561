"""`auto` beside the mean and the median, on thousands of numeric crowds drawn at random."""

import numpy as np
import polars as pl

import crowdmatch
from benchmarks.common import show
from benchmarks.crowds.numbers import SCALES, TRAITS, draw_number_crowd

SEEDS = range(10_000, 13_000)
GOLD_EVERY = 10
FAR = 1.25
"""An error this many times that of both the mean and the median is far below them."""


def main() -> None:
    rows = pl.DataFrame(score(seed) for seed in SEEDS)
    groups = {
        "all": rows,
        "no copiers": rows.filter(~pl.col("traits").list.contains("copiers")),
        "10 gold or more": rows.filter(pl.col("gold") >= 10),
        **{scale: rows.filter(scale=scale) for scale in SCALES},
        **{trait: rows.filter(pl.col("traits").list.contains(trait)) for trait in TRAITS},
    }
    for table, run in {"number_stress": "alone", "number_stress_with_gold": "helped"}.items():
        show(table, pl.concat(summary(name, part.unnest(run)) for name, part in groups.items()))


def score(seed: int) -> dict[str, object]:
    """All runs are scored on the tasks that are never gold."""
    crowd = draw_number_crowd(seed)
    is_gold = np.arange(len(crowd.truth)) % GOLD_EVERY == 0
    gold = pl.DataFrame({"task_id": np.flatnonzero(is_gold), "value": crowd.truth[is_gold]})
    plain = [crowd.error(estimate, ~is_gold) for estimate in crowd.mean_and_median()]

    def run(gold: pl.DataFrame | None) -> dict[str, float]:
        result = crowdmatch.infer(crowd.answers, gold=gold, kinds={"*": "numeric"}, threads=1)
        truths = result.truths.sort(pl.col("task_id").cast(pl.Int64))
        error = crowd.error(truths["estimate"].to_numpy(), ~is_gold)
        covered = pl.Series(crowd.truth).is_between(truths["low"], truths["high"]).filter(~is_gold)
        return {
            "over_better": error / min(plain),
            "over_worse": error / max(plain),
            "coverage": covered.mean(),
        }

    return {
        "scale": crowd.scale,
        "traits": sorted(crowd.traits),
        "gold": gold.height,
        "alone": run(None),
        "helped": run(gold),
    }


def summary(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        crowds=pl.lit(name),
        draws=pl.len(),
        error=pl.col("over_better").log().mean().exp(),
        far_below_both=(pl.col("over_worse") > FAR).mean(),
        worst=pl.col("over_worse").max(),
        coverage=pl.col("coverage").mean(),
    )


if __name__ == "__main__":
    main()
