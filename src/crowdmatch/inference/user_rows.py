"""A table of all partitions in order of user, made by a counting sort that holds no row twice."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel
from crowdmatch.staging import Platform

Arrays = dict[str, NDArray[Any]]


class UserRows:
    """A user's rows keep their order. Null is NaN. An `optional` column of nulls is left out."""

    def __init__(
        self,
        platform: Platform,
        table: str,
        prepare: Callable[[pl.DataFrame], pl.DataFrame],
        optional: Container[str] = (),
    ) -> None:
        counts = np.zeros(platform.users.height, np.int64)
        for partition in platform.partitions:
            user = partition.tables[table].lazy().select("user").collect()["user"].to_numpy()
            counts[partition.users.to_numpy()] += np.bincount(user, minlength=len(partition.users))
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self._columns: Arrays = {}
        free = self._starts[:-1].copy()
        for partition in platform.partitions:
            rows = prepare(partition.scan(table).collect())
            place = _take_places(rows["user"].to_numpy(writable=True), free)
            for column in rows.drop("user"):
                if column.count() or column.name not in optional:
                    values = column.to_numpy()
                    if column.name not in self._columns:
                        blank = np.nan if column.dtype.is_float() else 0
                        self._columns[column.name] = np.full(self._starts[-1], blank, values.dtype)
                    self._columns[column.name][place] = values

    def of(self, users: range) -> Arrays:
        """Their rows, with `user` counted from the first of them."""
        starts = self._starts[users.start : users.stop + 1]
        user = np.repeat(np.arange(len(users), dtype=np.int32), np.diff(starts))
        return {"user": user} | {n: x[starts[0] : starts[-1]] for n, x in self._columns.items()}


@kernel
def _take_places(user: Codes, free: Counts) -> Counts:
    place = np.empty(len(user), np.int64)
    for row in range(len(user)):
        place[row] = free[user[row]]
        free[user[row]] += 1
    return place
