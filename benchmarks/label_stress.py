"""`auto` beside a vote and Dawid-Skene, on thousands of crowds of labellers drawn at random."""

import sys
from dataclasses import asdict

import numpy as np
import polars as pl

import crowdmatch
from benchmarks.common import show
from benchmarks.crowds.labels import draw_crowd, draw_recipe

FIRST_SEED, DRAWS = 10_000, 2_000
METHODS = ("auto", "majority", "dawid_skene")
FAR = {"accuracy": 0.05, "F1": 0.2}
"""A score this much lower than both of the others' is far below them."""


def main(draws: int) -> None:
    rows = pl.DataFrame(map(score, range(FIRST_SEED, FIRST_SEED + draws)), infer_schema_length=None)
    groups = {"all": rows, "copiers": rows.filter(pl.col("copiers") > 0)}
    groups |= {"no copiers": rows.filter(copiers=0)}
    for measure in FAR:
        show(f"label_stress_{measure}", [summary(*group, measure) for group in groups.items()])
        worst = rows.with_columns(lead=lead(measure)).drop_nulls("lead").sort("lead").head(5)
        show(f"label_stress_{measure}_worst", worst)
    flags = rows.select(
        pl.col("copiers in all", "copiers flagged", "others", "others flagged").sum()
    )
    show("label_stress_copying", flags)


def score(seed: int) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    recipe = draw_recipe(rng)
    crowd, row = draw_crowd(recipe, rng), {"seed": seed, **asdict(recipe)}
    results = {name: crowdmatch.infer(crowd.answers, method=name, threads=1) for name in METHODS}
    for name, result in results.items():
        row[f"accuracy {name}"], row[f"F1 {name}"] = crowd.scores(result.truths)
    copies = results["auto"].flags.filter(flag="copying")["user_id"].is_in(crowd.copiers)
    return row | {
        "copiers in all": len(crowd.copiers),
        "copiers flagged": copies.sum(),
        "others": recipe.users - len(crowd.copiers),
        "others flagged": (~copies).sum(),
    }


def lead(measure: str) -> pl.Expr:
    """Over the worse of the two baselines."""
    ours, *theirs = (pl.col(f"{measure} {name}") for name in METHODS)
    return ours - pl.min_horizontal(theirs)


def summary(name: str, rows: pl.DataFrame, measure: str) -> dict[str, object]:
    return rows.select(
        pl.lit(name).alias("crowds"),
        lead(measure).count().alias("draws"),
        *(pl.col(f"{measure} {method}").mean().alias(method) for method in METHODS),
        (lead(measure) < -FAR[measure]).sum().alias("far below both"),
        lead(measure).min().alias("worst"),
    ).row(0, named=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else DRAWS)
