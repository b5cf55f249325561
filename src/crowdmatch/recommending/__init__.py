"""Tomorrow's offers: each partition's matrix, then learning, scoring by blocks and allocation."""

import polars as pl

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.recommending.offers import Offers, make_offers
from crowdmatch.recommending.preference_matrix import preference_matrix
from crowdmatch.recommending.recommender import Recommender, fit_recommender
from crowdmatch.recommending.scoring import score_block
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot


def fit_snapshot(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Recommender:
    """The map and the reduce, on one partition in memory."""
    tables = preference_matrix(snapshot, settings) | ({} if truths is None else {"truths": truths})
    platform = Platform.of(snapshot).with_tables([tables])
    return fit_recommender(platform, None if reliability is None else reliability.lazy(), settings)


def recommend_all(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Offers:
    fitted = fit_snapshot(snapshot, reliability, truths, settings)
    scored = map_in_threads(
        lambda block: score_block(fitted, block, settings), fitted.blocks, settings.thread_count
    )
    return make_offers(fitted, scored, settings)
