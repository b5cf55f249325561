"""The last step: choose each user's list from the candidates, and write the tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.gold import mix_in_gold
from crowdmatch.recommending.plan import Plan
from crowdmatch.recommending.reasons import reasons
from crowdmatch.recommending.scoring import ScoredBlock
from crowdmatch.recommending.spreading import choose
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


def make_offers(plan: Plan, scored_blocks: Sequence[ScoredBlock], settings: Settings) -> Offers:
    """`scored_blocks` are in the order of `plan.blocks`."""
    if not scored_blocks:
        nobody = pl.DataFrame(schema={"task": pl.Int32, "chance": pl.Float32})
        return Offers(
            RECOMMENDATIONS.empty(), PREFERENCES.empty().lazy(), _open_tasks(plan, nobody)
        )
    candidates = [block.candidates for block in scored_blocks]
    offers = mix_in_gold(plan, choose(plan, candidates, settings), settings)
    cuts = offers["user"].search_sorted(offers["user"].gather_every(ROWS_AT_ONCE)[1:])
    parts = (offers[first:end] for first, end in pairwise([0, *cuts, offers.height]))
    return Offers(
        pl.concat(_recommendations(plan, part, settings) for part in parts),
        _preferences(plan, scored_blocks),
        _open_tasks(plan, offers),
    )


def _recommendations(plan: Plan, offers: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    tasks = plan.tasks["task_id", "category"][offers["task"]]
    reliability = plan.users.reliability[offers["user"].to_numpy(), tasks["category"].to_numpy()]
    preference = offers["preference"].cast(pl.Float64).to_numpy()
    rows = offers.with_columns(
        user_id=plan.users.ids.gather(offers["user"]),
        task_id=tasks["task_id"],
        category=plan.categories.gather(tasks["category"]),
        score=combine(preference, reliability, settings).clip(0, 1),
        reliability=reliability,
        reason=reasons(plan, offers),
    ).sort("user", *([] if settings.spread else [-pl.col("score")]), "rank", "task")
    return RECOMMENDATIONS.conform(rows.with_columns(rank=pl.int_range(pl.len()).over("user") + 1))


def _preferences(plan: Plan, scored_blocks: Sequence[ScoredBlock]) -> pl.LazyFrame:
    values = pl.Series(np.concatenate([block.by_category for block in scored_blocks]).ravel())
    names, last = plan.all_categories, len(plan.categories)
    column = names.cast(pl.Enum(plan.categories), strict=False).to_physical().cast(pl.Int64)
    categories = pl.LazyFrame({"category": names, "column": column.fill_null(last)})
    users = plan.users.ids.to_frame().lazy().with_row_index("user")
    cell = pl.col("user").cast(pl.Int64) * (last + 1) + pl.col("column")
    preference = cell.map_batches(values.gather, pl.Float32, is_elementwise=True)
    pairs = users.join(categories, how="cross", maintain_order="left_right")
    return pairs.select("user_id", "category", preference=preference.cast(pl.Float64))


def _open_tasks(plan: Plan, offers: pl.DataFrame) -> pl.DataFrame:
    task, tasks = offers["task"].to_numpy(), plan.tasks
    rows = tasks.with_columns(
        category=plan.categories.gather(tasks["category"]),
        offers=np.bincount(task, minlength=tasks.height),
        expected_answers=np.bincount(task, offers["chance"].to_numpy(), tasks.height),
    )
    return OPEN_TASKS.conform(rows.filter("open")).sort("task_id")
