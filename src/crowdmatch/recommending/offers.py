"""The third step: choose each user's list from the candidates, and write the tables."""

from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Offers:
    recommendations: pl.DataFrame
    preferences: pl.DataFrame
    open_tasks: pl.DataFrame


def make_offers(plan: Plan, scored_blocks: Sequence[ScoredBlock], settings: Settings) -> Offers:
    """`scored_blocks` are in the order of `plan.blocks`."""
    if not scored_blocks:
        nobody = pl.DataFrame(schema={"slot": pl.Int32, "chance": pl.Float32})
        return Offers(RECOMMENDATIONS.empty(), PREFERENCES.empty(), _open_tasks(plan, nobody))
    candidates = pl.concat([block.candidates for block in scored_blocks])
    offers = mix_in_gold(plan, choose(plan, candidates, settings), settings)
    return Offers(
        _recommendations(plan, offers, settings),
        _preferences(plan, scored_blocks),
        _open_tasks(plan, offers),
    )


def _recommendations(plan: Plan, offers: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    tasks = plan.tasks[offers["slot"]]
    reliability = plan.crowd.reliability[offers["user"].to_numpy(), tasks["category"].to_numpy()]
    preference = offers["preference"].cast(pl.Float64).to_numpy()
    rows = offers.with_columns(
        user_id=plan.crowd.ids.gather(offers["user"]),
        task_id=tasks["task_id"],
        category=plan.categories.gather(tasks["category"]),
        score=combine(preference, reliability, settings).clip(0, 1),
        reliability=reliability,
        reason=reasons(plan, offers),
    ).sort("user", *([] if settings.spread else [-pl.col("score")]), "rank", "slot")
    return RECOMMENDATIONS.conform(rows.with_columns(rank=pl.int_range(pl.len()).over("user") + 1))


def _preferences(plan: Plan, scored_blocks: Sequence[ScoredBlock]) -> pl.DataFrame:
    preference = np.concatenate([block.by_category for block in scored_blocks]).ravel()
    users, categories = plan.crowd.ids.to_frame(), plan.categories.to_frame("category")
    pairs = users.join(categories, how="cross", maintain_order="left_right")
    return PREFERENCES.conform(pairs.with_columns(preference=preference))


def _open_tasks(plan: Plan, offers: pl.DataFrame) -> pl.DataFrame:
    slot, tasks = offers["slot"].to_numpy(), plan.tasks
    rows = tasks.with_columns(
        category=plan.categories.gather(tasks["category"]),
        offers=np.bincount(slot, minlength=tasks.height),
        expected_answers=np.bincount(slot, offers["chance"].to_numpy(), tasks.height),
    )
    return OPEN_TASKS.conform(rows.filter("open")).sort("task_id")
