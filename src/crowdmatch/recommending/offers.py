"""The last step: choose each user's list from the candidates, and write the tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.allocation import choose
from crowdmatch.recommending.gold import mix_in_gold
from crowdmatch.recommending.reasons import reasons
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.recommending.scoring import ScoredBlock
from crowdmatch.schemas import OPEN_TASKS, PREFERENCES, RECOMMENDATIONS
from crowdmatch.settings import Settings

# Whole users' offers are put into words in parts of about this size, which bounds memory.
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Offers:
    recommendations: pl.DataFrame
    preferences: pl.LazyFrame
    """It has a row for every user in every category, so its text is made as it is written."""
    open_tasks: pl.DataFrame


def make_offers(
    fitted: Recommender, scored_blocks: Sequence[ScoredBlock], settings: Settings
) -> Offers:
    """`scored_blocks` are in the order of `fitted.blocks`."""
    if not scored_blocks:
        nobody = pl.DataFrame(schema={"task": pl.Int32, "chance": pl.Float32})
        return Offers(
            RECOMMENDATIONS.empty(), PREFERENCES.empty().lazy(), _open_tasks(fitted, nobody)
        )
    candidates = [block.candidates for block in scored_blocks]
    offers = mix_in_gold(fitted, choose(fitted, candidates, settings), settings)
    cuts = offers["user"].search_sorted(offers["user"].gather_every(ROWS_AT_ONCE)[1:])
    parts = (offers[first:end] for first, end in pairwise([0, *cuts, offers.height]))
    return Offers(
        pl.concat(_recommendations(fitted, part, settings) for part in parts),
        _preferences(fitted, scored_blocks),
        _open_tasks(fitted, offers),
    )


def _recommendations(fitted: Recommender, offers: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    tasks = fitted.tasks["task_id", "category"][offers["task"]]
    reliability = fitted.users.reliability[offers["user"].to_numpy(), tasks["category"].to_numpy()]
    preference = offers["preference"].cast(pl.Float64).to_numpy()
    rows = offers.with_columns(
        user_id=fitted.users.ids.gather(offers["user"]),
        task_id=tasks["task_id"],
        category=fitted.categories.gather(tasks["category"]),
        score=combine(preference, reliability, settings).clip(0, 1),
        reliability=reliability,
        reason=reasons(fitted, offers),
    ).sort("user", *([] if settings.spread else [-pl.col("score")]), "rank", "task")
    return RECOMMENDATIONS.conform(rows.with_columns(rank=pl.int_range(pl.len()).over("user") + 1))


def _preferences(fitted: Recommender, scored_blocks: Sequence[ScoredBlock]) -> pl.LazyFrame:
    values = pl.Series(np.concatenate([block.by_category for block in scored_blocks]).ravel())
    names, last = fitted.all_categories, len(fitted.categories)
    column = names.cast(pl.Enum(fitted.categories), strict=False).to_physical().cast(pl.Int64)
    categories = pl.LazyFrame({"category": names, "column": column.fill_null(last)})
    users = fitted.users.ids.to_frame().lazy().with_row_index("user")
    cell = pl.col("user").cast(pl.Int64) * (last + 1) + pl.col("column")
    preference = cell.map_batches(values.gather, pl.Float32, is_elementwise=True)
    pairs = users.join(categories, how="cross", maintain_order="left_right")
    return pairs.select("user_id", "category", preference=preference.cast(pl.Float64))


def _open_tasks(fitted: Recommender, offers: pl.DataFrame) -> pl.DataFrame:
    task, tasks = offers["task"].to_numpy(), fitted.tasks
    rows = tasks.with_columns(
        category=fitted.categories.gather(tasks["category"]),
        offers=np.bincount(task, minlength=tasks.height),
        expected_answers=np.bincount(task, offers["chance"].to_numpy(), tasks.height),
    )
    return OPEN_TASKS.conform(rows.filter("open")).sort("task_id")
