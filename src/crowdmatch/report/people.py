"""The report's view of users: a reliability heat map, and who is flagged."""

from dataclasses import dataclass
from typing import Any

import polars as pl

MAP_CATEGORIES = 20
BUSIEST_USERS = 18
WEAKEST_USERS = 10
MOST_FLAGS_EACH = 3


@dataclass(frozen=True)
class HeatMap:
    categories: list[str]
    bands: dict[str, list[dict[str, Any]]]
    """Per heading, its users: user_id, answers, and cells, a `reliability` row per category."""
    all_users: int
    all_categories: int
    imputed_share: float


def heat_map(reliability: pl.LazyFrame) -> HeatMap | None:
    """The busiest and the weakest users in the busiest categories. None without any evidence."""
    evidence = reliability.filter(~pl.col("imputed"))
    # The top of the interval is low only for users who are surely weak.
    weight = pl.col("answers") + 1
    at_best = ((pl.col("high") * weight).sum() / weight.sum()).round(6)
    users = (
        evidence.group_by("user_id").agg(pl.sum("answers"), at_best=at_best, n=pl.len()).collect()
    )
    categories = (
        reliability.group_by("category").agg(pl.sum("answers", "imputed"), users=pl.len()).collect()
    )
    if users.is_empty():
        return None
    busiest = users.sort("answers", "n", "user_id", descending=[True, True, False])
    # Poor work matters where there is much of it.
    regulars = busiest[BUSIEST_USERS:].filter(pl.col("answers") >= pl.col("answers").median())
    bands = {
        "Busiest": busiest.head(BUSIEST_USERS),
        "Weakest regulars": regulars.sort("at_best", "user_id").head(WEAKEST_USERS),
    }
    by_work = categories.sort("answers", "category", descending=[True, False])
    names = by_work["category"].head(MAP_CATEGORIES).to_list()
    shown = pl.concat(bands.values())["user_id"].to_list()
    cells = reliability.filter(pl.col("user_id").is_in(shown), pl.col("category").is_in(names))
    cell_of = {(row["user_id"], row["category"]): row for row in cells.collect().to_dicts()}
    return HeatMap(
        names,
        {
            heading: [
                user | {"cells": [cell_of[user["user_id"], name] for name in names]}
                for user in band.to_dicts()
            ]
            for heading, band in bands.items()
            if band.height
        },
        all_users=by_work["users"][0],
        all_categories=categories.height,
        imputed_share=int(categories["imputed"].sum()) / int(categories["users"].sum()),
    )


def flagged_users(flags: pl.DataFrame) -> pl.DataFrame:
    """Those with the most flags first: user_id, n_flags, and the first few `flags`."""
    # A user's first flag of each sort comes before the second of any.
    varied = flags.sort(pl.int_range(pl.len()).over("user_id", "flag"), "flag", "category")
    users = varied.group_by("user_id").agg(
        n_flags=pl.len(), flags=pl.struct("flag", "category", "evidence").head(MOST_FLAGS_EACH)
    )
    return users.sort("n_flags", "user_id", descending=[True, False])


def users_by_flag(flags: pl.DataFrame) -> list[tuple[str, int]]:
    counts = flags.group_by("flag").agg(users=pl.col("user_id").n_unique())
    return counts.sort("users", "flag", descending=[True, False]).rows()
