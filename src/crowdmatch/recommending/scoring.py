"""Scoring: for a block of users, retrieve a shortlist of open tasks and rank each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.preference.dataset import Singles
from crowdmatch.recommending.plan import Plan
from crowdmatch.recommending.shortlisting import Shortlister
from crowdmatch.settings import Settings

USERS_AT_ONCE = 128
REFUSALS_THAT_END_EXPLORING = 3


@dataclass(frozen=True, eq=False)
class ScoredBlock:
    candidates: pl.DataFrame
    """In order of user and task: user, task, explores, preference, take_chance, in_time, cause."""
    by_category: Singles
    """Preference, with a row per user and a column per code of `TaskFeatures.category`."""


def score_block(plan: Plan, block: Sequence[int], settings: Settings) -> ScoredBlock:
    """`block` holds user codes in order, and at least one."""
    users, shortlister = np.asarray(block, dtype=np.int32), Shortlister.of(plan, settings)
    candidates, by_category = [], []
    for group in np.split(users, range(USERS_AT_ONCE, len(users), USERS_AT_ONCE)):
        habits = plan.habits(group)
        pairs, explores = shortlister.candidates(habits)
        scores = vars(plan.model.score(pairs))
        explores &= scores.pop("refusals") < REFUSALS_THAT_END_EXPLORING
        columns = {"user": group[pairs.visit], "task": pairs.task, "explores": explores}
        candidates.append(pl.DataFrame(columns | scores))
        by_category.append(plan.model.by_category(habits))
    return ScoredBlock(pl.concat(candidates, rechunk=True), np.concatenate(by_category))
