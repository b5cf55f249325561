"""Concerns about users."""

from collections.abc import Sequence

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.schemas import FLAGS
from crowdmatch.settings import Settings
from crowdmatch.staging.snapshot import Snapshot


def flags_table(
    snapshot: Snapshot, fitted: Sequence[FittedGroup], settings: Settings
) -> pl.DataFrame:
    return FLAGS.empty()
