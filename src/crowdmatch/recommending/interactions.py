"""The window's rows of the preference matrix and of whereabouts, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.dataset import Interactions, Singles, Visits
from crowdmatch.recommending.preference_matrix import UNDATED
from crowdmatch.recommending.window import Window, days_from, places_of, singles
from crowdmatch.staging import Platform

# In days. A row that is dated after the night counts as this recent.
JUST_NOW = -1e-9


def read_interactions(window: Window, n_users: int, threads: int) -> tuple[Interactions, csr_array]:
    """Also who has finished which offerable task. Only one partition is held at a time."""
    per_user, n_offerable = np.zeros(n_users, np.int64), window.offerable.height
    for user, _, _ in _rows(window):
        per_user += np.bincount(user, minlength=n_users)
    done = [np.empty((2, 0), np.int32)]

    def parts() -> Iterator[tuple[Codes, Codes, Singles, Singles]]:
        seen, taken = (days_from(window.at, c).clip(None, JUST_NOW) for c in ("seen", "taken"))
        columns = seen, taken.fill_null(np.inf), pl.col("finished").is_not_null()
        for user, task, rows in _rows(window, *columns):
            finished = np.flatnonzero(rows["finished"].to_numpy() & (task < n_offerable))
            done.append(np.stack([user[finished], task[finished]]))
            yield user, task, singles(rows["seen"]), singles(rows["taken"])

    interactions = Interactions.of(parts(), per_user, window.tasks["takers"].to_numpy(), threads)
    cells = np.concatenate(done, axis=1)
    return interactions, csr_array((np.ones(cells.shape[1], bool), cells), (n_users, n_offerable))


def _rows(window: Window, *columns: pl.Expr) -> Iterator[tuple[Codes, Codes, pl.DataFrame]]:
    """For each partition the users, the tasks in the window's codes, and the given columns."""
    for partition, there, here in window.partitions:
        code = np.full(there[-1] + 1, -1, np.int32)
        code[there] = here
        matrix = partition.tables["preference_matrix"].lazy()
        matrix = matrix.filter(pl.col("task").is_between(there[0], there[-1]))
        if len(there) <= there[-1] - there[0]:
            matrix = matrix.filter(pl.col("task").is_in(pl.Series(there).implode()))
        rows = matrix.select("user", "task", *columns).collect()
        user = partition.users.to_numpy().take(rows["user"].to_numpy())
        yield user, code.take(rows["task"].to_numpy()), rows


@dataclass(frozen=True, eq=False)
class Whereabouts:
    homes: Singles
    positions: pl.DataFrame
    """`whereabouts.sql`, oldest first, with `moment` in days from the night."""

    @classmethod
    def of(cls, platform: Platform, window: Window) -> Self:
        moment, columns = pl.col("moment"), ("moment", "lat", "lon")
        is_inside = (moment >= window.start) | (moment == UNDATED)
        latest = platform.partitions[0].scan("whereabouts").clear().collect()
        for partition in platform.partitions:
            rows = partition.scan("whereabouts").filter(is_inside).collect()
            if rows.height:  # Each partition has its own last position of a day.
                rows = pl.concat([latest, rows]).sort(columns)
                latest = rows.filter(pl.struct("user", moment.dt.date()).is_last_distinct())
        moment = days_from(window.at, "moment").clip(None, JUST_NOW)
        return cls(places_of(platform.users), latest.with_columns(moment))

    def visits(self, user: Codes, moment: Singles) -> Visits:
        """`moment` must not decrease."""
        found = pl.DataFrame({"user": user, "moment": moment}).join_asof(
            self.positions,
            on="moment",
            by="user",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        home, position = self.homes.take(user, axis=1), places_of(found)
        return Visits(user, moment, np.where(np.isnan(home), position, home), position)
