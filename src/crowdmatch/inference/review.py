"""Which tasks an expert should check first."""

from collections.abc import Sequence

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.schemas import REVIEW_QUEUE
from crowdmatch.settings import Settings
from crowdmatch.staging.snapshot import Snapshot


def review_queue(
    snapshot: Snapshot, fitted: Sequence[FittedGroup], truths: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    crowd = truths.filter(pl.col("source") == "crowd")
    budget = settings.review_budget
    if budget is None:
        budget = max(20, round(0.05 * crowd.height))
    elif isinstance(budget, float):
        budget = round(budget * crowd.height)
    queue = crowd.with_columns(gain=(1 - pl.col("confidence")).fill_null(0.1), reason=pl.lit("in doubt"))
    queue = queue.sort("gain", descending=True, maintain_order=True).head(budget)
    return REVIEW_QUEUE.conform(queue.with_row_index("rank", offset=1))
