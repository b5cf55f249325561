"""What is known tonight about each user, apart from taste."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import LONG_AGO, Interactions, Singles
from crowdmatch.models.preference.kernels import count_before
from crowdmatch.staging import Platform

NEUTRAL_RELIABILITY = 0.5
# How many observations a default is worth, against a user's or a category's own.
PRIOR_COUNT = 3
NEW_UNTIL_FINISHED = 5
DAYS_WATCHED = 14


@dataclass(frozen=True, eq=False)
class UserFeatures:
    """Matrices have a row per user and a column per category of the window."""

    ids: pl.Series
    barred: Mask
    """Is blocked or paused, and so gets no offers."""
    new: Mask
    """Has finished too few tasks for their reliability to be known."""
    stranger: Mask
    """The window shows nothing of their taste or work."""
    reliability: Floats
    imputed: Mask
    """The matrix of reliabilities that rest on no work in the category."""
    tried: Mask
    """The matrix of where a user has finished or abandoned a task."""
    finishing: Singles
    """The chance of finishing a task once it is taken."""
    presence: Singles
    """The chance of coming tomorrow."""
    pace: Singles
    """Tasks taken on such a day."""

    @classmethod
    def of(
        cls,
        platform: Platform,
        categories: Codes,
        interactions: Interactions,
        reliability: pl.LazyFrame | None,
    ) -> Self:
        users = platform.users
        column = np.full(len(platform.categories), -1)
        column[categories] = np.arange(len(categories))
        tried = np.zeros((users.height, len(categories) + 1), dtype=bool)
        finished, ended = np.zeros((2, users.height))
        for partition in platform.partitions:
            work = partition.scan("completions").collect()
            user = work["user"].to_numpy()
            tried[user, column[work["category"].to_numpy()]] = True
            np.add.at(finished, user, work["finished"].cast(pl.Float64).to_numpy())
            np.add.at(
                ended, user, (work["finished"] + work["abandoned"]).cast(pl.Float64).to_numpy()
            )
        usual_finishing = (finished.sum() + 1) / (ended.sum() + 1)
        matrix, measured = _reliability_matrix(
            users["user_id"], platform.categories.gather(categories), reliability
        )
        presence, pace = _attendance(interactions)
        return cls(
            ids=users["user_id"],
            barred=(users["blocked"] | users["paused"]).to_numpy(writable=True),
            new=finished < NEW_UNTIL_FINISHED,
            stranger=(np.diff(interactions.starts) == 0) & ~measured.any(axis=1),
            reliability=matrix,
            imputed=~measured,
            tried=tried[:, :-1],
            finishing=_shrunk(finished, ended, usual_finishing),
            presence=presence,
            pace=pace,
        )


def _reliability_matrix(
    user_ids: pl.Series, categories: pl.Series, table: pl.LazyFrame | None
) -> tuple[Floats, Mask]:
    """Also where it was measured. A pair that the table lacks gets its category's mean."""
    shape = (len(user_ids), len(categories))
    matrix, measured = np.full(shape, NEUTRAL_RELIABILITY), np.zeros(shape, dtype=bool)
    if table is None:
        return matrix, measured
    is_imputed = pl.col("imputed") if "imputed" in table.collect_schema() else pl.lit(False)
    rows = (
        table.filter(pl.col("category").is_in(categories.implode()))
        .select(
            user=_code("user_id", user_ids),
            category=_code("category", categories),
            reliability="reliability",
            imputed=is_imputed.cast(pl.Boolean).fill_null(False),
        )
        .drop_nulls()
        .collect(engine="streaming")
    )
    user, category, value, imputed = (column.to_numpy() for column in rows)
    if rows.height < matrix.size:
        by_user = np.lexsort((category, user))
        total = np.bincount(category[by_user], value[by_user], shape[1])
        matrix[:] = _shrunk(total, np.bincount(category, minlength=shape[1]), NEUTRAL_RELIABILITY)
    matrix[user, category], measured[user, category] = value, ~imputed
    return matrix, measured


def _code(column: str, names: pl.Series) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(names), strict=False).to_physical()


def _attendance(interactions: Interactions) -> tuple[Singles, Singles]:
    """Presence and pace, from the latest days on which anybody came."""
    starts, seen, n_users = interactions.starts, interactions.seen, interactions.n_users
    latest = np.floor(seen.max(initial=LONG_AGO))
    since = np.full(n_users, latest + 1 - DAYS_WATCHED, np.float32)
    first = count_before(starts, seen, np.arange(n_users, dtype=np.int32), since)
    came, takes = _days_and_takes(first, starts[1:], seen, interactions.taken, latest)
    days, platform_days = came.sum(axis=1), came.any(axis=0).sum()
    usual_presence = (days.sum() + 1) / (n_users * platform_days + 2)
    usual_pace = (takes.sum() + 1) / (days.sum() + 1)
    return _shrunk(days, platform_days, usual_presence), _shrunk(takes, days, usual_pace)


@kernel
def _days_and_takes(
    first: Counts, end: Counts, seen: Singles, taken: Singles, latest: float
) -> tuple[Mask, Floats]:
    came, takes = np.zeros((len(first), DAYS_WATCHED), np.bool_), np.zeros(len(first))
    for user in range(len(first)):
        for row in range(first[user], end[user]):
            came[user, int(latest - np.floor(seen[row]))] = True
            takes[user] += taken[row] < np.inf
    return came, takes


def _shrunk(total: np.ndarray, count: np.ndarray, usual: float) -> Singles:
    mean: Singles = ((total + PRIOR_COUNT * usual) / (count + PRIOR_COUNT)).astype(np.float32)
    return mean
