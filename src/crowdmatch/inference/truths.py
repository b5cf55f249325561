"""The tables that say what each task's result is, and how its answers led there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.models.arrays import Floats
from crowdmatch.schemas import CONTRIBUTIONS, TRUTHS, Table
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot

SOURCES = pl.Series(["crowd", "review", "gold"])


def truths_table(snapshot: Snapshot, fitted: Sequence[FittedGroup]) -> pl.DataFrame:
    """In order of category, then task."""
    if not fitted:
        return TRUTHS.empty()
    results = pl.concat([_results(group) for group in fitted], how="diagonal", rechunk=True)
    tasks = snapshot.tasks.select("task_id", "category", "kind", "drawn")[results["task"]]
    sources = _sources(snapshot, results)
    return TRUTHS.conform(
        results.with_columns(
            task_id=tasks["task_id"],
            category=snapshot.categories.gather(tasks["category"]),
            kind=tasks["kind"].cast(pl.String),
            source=sources,
            # Labels that agree say nothing of whether the positions do.
            settled=results["settled"] & ~(tasks["drawn"] & (sources != "gold")),
        )
    )


def _results(group: FittedGroup) -> pl.DataFrame:
    problem, fit = group.problem, group.fit
    columns: dict[str, Any] = {
        "task": group.tasks,
        "answers": np.diff(problem.starts),
        "difficulty": fit.difficulty,
        "settled": fit.settled,
        "follows_expert": problem.has_expert & (fit.result == problem.expert),
    }
    # From a dict, Polars starts threads, which is most of the cost in a small category.
    columns |= group.kind.results(problem, fit)
    return pl.DataFrame([pl.Series(name, cells) for name, cells in columns.items()])


def _sources(snapshot: Snapshot, results: pl.DataFrame) -> pl.Series:
    """A review is the source only where the result follows it."""
    task = results["task"].to_numpy()
    source = results["follows_expert"].cast(pl.UInt8).to_numpy(writable=True)
    source[np.searchsorted(task, snapshot.gold["task"].to_numpy())] = 2
    return SOURCES.gather(source)


def kind_table(
    table: Table, _: Snapshot, fitted: Sequence[FittedGroup], __: Settings
) -> pl.DataFrame:
    """A table that only some kinds fill, in order of category."""
    parts = [
        table.conform(rows.with_columns(category=pl.lit(group.problem.category)))
        for group in fitted
        if (rows := group.kind.tables(group.problem, group.fit).get(table.name)) is not None
    ]
    return pl.concat([table.empty(), *parts])


def contributions_table(snapshot: Snapshot, fitted: Sequence[FittedGroup]) -> pl.LazyFrame:
    """In the order of the truths. It is the largest table, so its text is made as it is written."""
    if not fitted:
        return CONTRIBUTIONS.empty().lazy()
    task_ids, user_ids, values = (
        snapshot.tasks["task_id"],
        snapshot.users["user_id"],
        snapshot.values,
    )

    def spelt_out(rows: pl.DataFrame) -> pl.DataFrame:
        return CONTRIBUTIONS.conform(
            rows.hstack(values[rows["value"]]).with_columns(
                task_id=task_ids.gather(rows["task"]),
                user_id=user_ids.gather(rows["user"]),
            )
        )

    coded = snapshot.answers.drop("time", "started").with_columns(
        weight=np.concatenate([_shares(group).astype(np.float32) for group in fitted]),
        credit=np.concatenate([group.fit.credit for group in fitted], dtype=np.float32),
    )
    return coded.lazy().map_batches(
        spelt_out, schema=CONTRIBUTIONS.schema, streamable=True, projection_pushdown=False
    )


def _shares(group: FittedGroup) -> Floats:
    task, weight = group.problem.task, group.fit.weight
    total = np.bincount(task, weight, minlength=group.problem.n_tasks)[task]
    return weight / np.where(total > 0, total, 1)
