"""Tomorrow's offers: learn preference, score blocks of users, then share the tasks out."""

import polars as pl

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.recommending.offers import Offers, make_offers
from crowdmatch.recommending.plan import Plan, plan_offers
from crowdmatch.recommending.scoring import ScoredBlock, score_block
from crowdmatch.settings import Settings
from crowdmatch.staging.snapshot import Snapshot

__all__ = [
    "Offers",
    "Plan",
    "ScoredBlock",
    "make_offers",
    "plan_offers",
    "recommend_all",
    "score_block",
]


def recommend_all(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Offers:
    plan = plan_offers(snapshot, reliability, truths, settings)
    scored = map_in_threads(
        lambda block: score_block(plan, block, settings), plan.blocks, settings.thread_count
    )
    return make_offers(plan, scored, settings)
