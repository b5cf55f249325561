"""What is known tonight about each user, apart from taste."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.preference.dataset import LONG_AGO, History, Singles, owners_of
from crowdmatch.staging.snapshot import Snapshot

NEUTRAL_RELIABILITY = 0.5
# How many observations a default is worth, against a user's or a category's own.
PRIOR_COUNT = 3
NEW_UNTIL_FINISHED = 5
DAYS_WATCHED = 14


@dataclass(frozen=True, eq=False)
class Crowd:
    """Matrices have a row per user and a column per category. The rest is per user."""

    ids: pl.Series
    barred: Mask
    """Is blocked or paused, and so gets no offers."""
    new: Mask
    """Has finished too few tasks to be judged."""
    stranger: Mask
    """Nothing at all is known of their taste or work."""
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
    def of(cls, snapshot: Snapshot, history: History, reliability: pl.DataFrame | None) -> Self:
        users, work = snapshot.users, snapshot.completions
        user = work["user"].to_numpy()
        tried = np.zeros((users.height, len(snapshot.categories)), dtype=bool)
        tried[user, work["category"].to_numpy()] = True
        finished = np.bincount(user, work["finished"].to_numpy(), users.height)
        ended = finished + np.bincount(user, work["abandoned"].to_numpy(), users.height)
        usual_finishing = (finished.sum() + 1) / (ended.sum() + 1)
        matrix, measured = _reliability_matrix(snapshot, reliability)
        presence, pace = _attendance(history)
        return cls(
            ids=users["user_id"],
            barred=(users["blocked"] | users["paused"]).to_numpy(writable=True),
            new=finished < NEW_UNTIL_FINISHED,
            stranger=(np.diff(history.starts) == 0) & ~measured.any(axis=1),
            reliability=matrix,
            imputed=~measured,
            tried=tried,
            finishing=_shrunk(finished, ended, usual_finishing),
            presence=presence,
            pace=pace,
        )


def _reliability_matrix(snapshot: Snapshot, table: pl.DataFrame | None) -> tuple[Floats, Mask]:
    """Also where it was measured. A pair that the table lacks gets its category's mean."""
    shape = (snapshot.users.height, len(snapshot.categories))
    matrix, measured = np.full(shape, NEUTRAL_RELIABILITY), np.zeros(shape, dtype=bool)
    if table is None:
        return matrix, measured
    rows = table.select(
        user=_code("user_id", snapshot.users["user_id"]),
        category=_code("category", snapshot.categories),
        reliability="reliability",
        imputed=pl.col("imputed").cast(pl.Boolean).fill_null(False)
        if "imputed" in table
        else False,
    ).drop_nulls()
    user, category, value, imputed = (column.to_numpy() for column in rows)
    if rows.height < matrix.size:
        by_user = np.lexsort((category, user))
        total = np.bincount(category[by_user], value[by_user], shape[1])
        matrix[:] = _shrunk(total, np.bincount(category, minlength=shape[1]), NEUTRAL_RELIABILITY)
    matrix[user, category], measured[user, category] = value, ~imputed
    return matrix, measured


def _code(column: str, names: pl.Series) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(names), strict=False).to_physical()


def _attendance(history: History) -> tuple[Singles, Singles]:
    """Presence and pace, from the latest days on which anybody came."""
    n_users, seen = history.n_users, history.seen
    latest = np.floor(seen.max(initial=LONG_AGO))
    rows = np.flatnonzero(seen >= latest + 1 - DAYS_WATCHED)
    user = owners_of(history.starts)[rows]
    came = np.zeros((n_users, DAYS_WATCHED), dtype=bool)
    came[user, (latest - np.floor(seen[rows])).astype(np.int32)] = True
    days, platform_days = came.sum(axis=1), came.any(axis=0).sum()
    takes = np.bincount(user, np.isfinite(history.taken[rows]), n_users)
    usual_presence = (days.sum() + 1) / (n_users * platform_days + 2)
    usual_pace = (takes.sum() + 1) / (days.sum() + 1)
    return _shrunk(days, platform_days, usual_presence), _shrunk(takes, days, usual_pace)


def _shrunk(total: np.ndarray, count: np.ndarray, usual: float) -> Singles:
    mean: Singles = ((total + PRIOR_COUNT * usual) / (count + PRIOR_COUNT)).astype(np.float32)
    return mean
