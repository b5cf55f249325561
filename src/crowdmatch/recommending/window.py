"""The tasks that a night reads: those that it can offer, and those of `Platform.window_start` on.

They get codes of their own, the offerable ones first. Each run is in order of category.
"""

from dataclasses import dataclass
from datetime import datetime, time
from typing import Self

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.dataset import COLUMN, LONG_AGO, Singles, to_places
from crowdmatch.recommending.preference_matrix import UNDATED
from crowdmatch.staging import Partition, Platform

# What a task without `answers_needed` is taken to want, until some task has ended.
USUAL_ANSWERS = 3
_LIMITS = ("answers_needed", "opens_at", "closes_at")


@dataclass(frozen=True, eq=False)
class Window:
    at: datetime
    start: datetime
    categories: Codes
    """The platform's codes of those that have a task here. A `category` below indexes these."""
    tasks: pl.DataFrame
    """Row `task`: category, payment, lat, lon, answers_needed, takers, opening_hour and attributes,
    with `opens`, `closes` and `ends` in days from the night."""
    offerable: pl.DataFrame
    """The first tasks: task_id, category, payment, the limits, finishers, needed, gold, settled and
    `open`. One that is not open is gold without limits, which only new users get."""
    partitions: list[tuple[Partition, Codes, Codes]]
    """Those that have tasks here, with the tasks' codes there and here."""

    @classmethod
    def of(cls, platform: Platform) -> Self:
        at, start = platform.at, datetime.combine(platform.window_start, time())
        # If none matters, one is read for the types of its columns.
        chosen = [p for p in platform.partitions if _matters(p, start)] or platform.partitions[:1]
        read = [(partition, *_read(partition, at, start)) for partition in chosen]
        tasks = pl.concat([rows for _, rows, _ in read], how="diagonal")
        categories = tasks["category"].unique().sort()
        category = categories.search_sorted
        order = np.argsort(~tasks["offerable"].to_numpy(), kind="stable")
        code = np.empty(len(order), np.int32)
        code[order] = np.arange(len(order))
        codes = np.split(code, np.cumsum([rows.height for _, rows, _ in read]))
        offerable = pl.concat([rows for _, _, rows in read], rechunk=True)
        ended = tasks.filter("ended", pl.col("finishers") > 0)["finishers"]
        tasks = tasks.drop("task", "offerable", "ended", "finishers")[order]
        return cls(
            at,
            start,
            categories.to_numpy(),
            tasks.with_columns(category(tasks["category"]).cast(pl.Int32)),
            offerable.with_columns(
                category(offerable["category"]).cast(pl.Int32),
                needed=_needed(int(ended.quantile(0.5, "higher") or USUAL_ANSWERS)),
            ),
            [
                (partition, rows["task"].to_numpy(), here)
                for (partition, rows, _), here in zip(read, codes, strict=False)
                if rows.height
            ],
        )


def days_from(at: datetime, column: str) -> pl.Expr:
    days = (pl.col(column) - at).dt.total_microseconds() / 86400e6
    days = pl.when(pl.col(column) == UNDATED).then(LONG_AGO).otherwise(days)
    return days.cast(pl.Float32).alias(column)


def places_of(rows: pl.DataFrame) -> Singles:
    return to_places(rows["lat"].to_numpy(), rows["lon"].to_numpy())


def singles(column: pl.Series) -> Singles:
    return column.cast(pl.Float32).to_numpy(writable=True)


def _matters(partition: Partition, start: datetime) -> bool:
    """Parquet's statistics answer this for a partition that has ended."""
    tasks = partition.scan("task_progress").filter(pl.col("matters_until") >= start)
    return not tasks.select("task").head(1).collect().is_empty()


def _read(partition: Partition, at: datetime, start: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A partition's rows of `Window.tasks` and of `Window.offerable`."""
    described = partition.scan("tasks").select(
        "task_id", "category", "payment", "lat", "lon", *_LIMITS
    )
    attributes = partition.tables["attributes"].lazy().select(pl.all().name.prefix(COLUMN))
    columns = pl.collect_all([partition.scan("task_progress"), described, attributes])
    tasks = pl.DataFrame([column for frame in columns for column in frame])
    tasks = tasks.filter(pl.col("matters_until") >= start)

    is_over = pl.col("filled") | (pl.col("ends_at") <= at)
    is_live = ~is_over & (pl.col("opens_at") <= at).fill_null(True)
    is_unlimited = pl.col("closes_at").is_null() & pl.col("answers_needed").is_null()
    gold = partition.scan("gold").select("task").collect()["task"]
    settled = _settled(partition, tasks.filter(is_live)["task_id"])
    tasks = tasks.with_columns(gold=pl.col("task").is_in(gold.implode()))
    tasks = tasks.with_columns(settled=pl.col("gold") | pl.col("task_id").is_in(settled.implode()))
    tasks = tasks.with_columns(open=is_live & ~(is_unlimited & pl.col("settled")))
    tasks = tasks.with_columns(offerable=pl.col("open") | (is_live & pl.col("gold")))
    is_done = is_live & ~pl.col("offerable")
    tasks = tasks.filter(~is_done | (pl.col("last_seen") >= start))
    every = tasks.select(
        *("task", "category", "payment", "lat", "lon", "takers", "finishers", "offerable"),
        pl.col("answers_needed").cast(pl.Float32),
        *columns[-1].columns,
        ended=is_over | is_done,
        opening_hour=pl.col("opens_at").dt.hour(),
        opens=days_from(at, "opens_at"),
        closes=days_from(at, "closes_at"),
        ends=days_from(at, "ends_at"),
    )
    return every, tasks.filter("offerable").select(
        "task_id", "category", "payment", *_LIMITS, "finishers", "gold", "settled", "open"
    )


def _settled(partition: Partition, task_ids: pl.Series) -> pl.Series:
    """Those of the tasks that are. Without `truths`, none is."""
    if "truths" not in partition.tables or task_ids.is_empty():
        return task_ids.clear()
    truths = partition.scan("truths").filter("settled", pl.col("task_id").is_in(task_ids.implode()))
    return truths.select("task_id").collect()["task_id"]


def _needed(usual: int) -> pl.Expr:
    finishers = pl.col("finishers").cast(pl.Int64)
    guess = pl.when("settled").then(0).otherwise((usual - finishers).clip(lower_bound=1))
    return (pl.col("answers_needed") - finishers).fill_null(guess)
