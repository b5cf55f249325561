"""Tomorrow's offers: each partition's matrix, then learning, scoring by blocks and allocation."""

import polars as pl

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.recommending.offers import Offers, make_offers
from crowdmatch.recommending.plan import Plan, plan_offers
from crowdmatch.recommending.preference_matrix import preference_matrix
from crowdmatch.recommending.scoring import ScoredBlock, score_block
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot

__all__ = [
    "Offers",
    "Plan",
    "ScoredBlock",
    "make_offers",
    "plan_offers",
    "plan_snapshot",
    "preference_matrix",
    "recommend_all",
    "score_block",
]


def plan_snapshot(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Plan:
    """The map and the reduce, on one partition in memory."""
    tables = preference_matrix(snapshot, settings) | ({} if truths is None else {"truths": truths})
    platform = Platform.of(snapshot).with_tables([tables])
    return plan_offers(platform, None if reliability is None else reliability.lazy(), settings)


def recommend_all(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Offers:
    plan = plan_snapshot(snapshot, reliability, truths, settings)
    scored = map_in_threads(
        lambda block: score_block(plan, block, settings), plan.blocks, settings.thread_count
    )
    return make_offers(plan, scored, settings)
