"""The second step: for a block of users, shortlist the open tasks and judge each pair closely."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.preference.dataset import Singles
from crowdmatch.recommending.plan import Plan
from crowdmatch.recommending.shortlisting import Shortlister
from crowdmatch.settings import Settings

USERS_AT_ONCE = 128
PAIRS_AT_ONCE = 32_768
REFUSALS_THAT_END_EXPLORING = 3


@dataclass(frozen=True, eq=False)
class ScoredBlock:
    candidates: pl.DataFrame
    """In order of user and slot: user, slot, explores, preference, take_chance, in_time, cause."""
    by_category: Singles
    """Preference, with a row per user and a column per category."""


def score_block(plan: Plan, block: Sequence[int], settings: Settings) -> ScoredBlock:
    """`block` holds user codes in order, and at least one."""
    users, shortlister = np.asarray(block, dtype=np.int32), Shortlister.of(plan, settings)
    groups = np.split(users, range(USERS_AT_ONCE, len(users), USERS_AT_ONCE))
    pairs = pl.concat(shortlister.candidates(group) for group in groups)
    parts = list(pairs.iter_slices(PAIRS_AT_ONCE)) or [pairs]
    explores = pl.col("explores") & (pl.col("refusals") < REFUSALS_THAT_END_EXPLORING)
    return ScoredBlock(
        pl.concat(judge(plan, part).with_columns(explores).drop("refusals") for part in parts),
        np.concatenate([plan.model.by_category(plan.visits[group]) for group in groups]),
    )


def judge(plan: Plan, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add the fields of a `Judgement` to rows of `user` and `slot`, which are in order of user."""
    users, visit = np.unique(pairs["user"].to_numpy(), return_inverse=True)
    judged = plan.model.judge(plan.visits[users], visit.astype(np.int32), pairs["slot"].to_numpy())
    return pairs.with_columns(**vars(judged))
