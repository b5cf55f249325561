"""Fit again without some of the gold, to see how the results fare on it."""

from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np
import polars as pl

from crowdmatch.inference.estimate import fit_groups
from crowdmatch.inference.truths import truths_table
from crowdmatch.kinds.kind import by_kind
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.settings import Settings
from crowdmatch.staging import Partition, Platform, Snapshot

LEAST_GOLD = 20
# For each kind of task, the most that is refitted.
MOST_ANSWERS = 250_000
MOST_CATEGORIES = 12

AnySnapshot = TypeVar("AnySnapshot", bound=Snapshot)


def answered_gold(snapshot: Snapshot) -> pl.DataFrame:
    """In order of task: task, task_id, and its value's columns, each after `true_`."""
    gold = snapshot.gold.join(snapshot.answers, on="task", how="semi", maintain_order="left")
    return gold.select(
        "task",
        task_id=snapshot.tasks["task_id"].gather(gold["task"]),
    ).hstack(snapshot.values[gold["value"]].rename(lambda name: f"true_{name}"))


def without_checks(snapshot: AnySnapshot, hidden: pl.DataFrame) -> AnySnapshot:
    """Neither the gold nor a review of a hidden `task` is left."""
    is_shown = ~pl.col("task").is_in(hidden["task"].implode())
    gold, reviews = snapshot.gold.filter(is_shown), snapshot.reviews.filter(is_shown)
    return replace(snapshot, gold=gold, reviews=reviews)


def held_out_calibration(platform: Platform, settings: Settings) -> pl.DataFrame | None:
    """A row for each gold task that was hidden, or None where gold is too scarce.

    The columns are `task_id`, `category`, `kind`, and what the kind gives as `stated` and `right`.
    """
    chosen = _with_most_gold(platform)
    if (chosen["gold"] * chosen["share"]).sum() < LEAST_GOLD:
        return None
    # Each half of the gold is hidden in turn, unless one refit is all that there is time for.
    halves = 2 if chosen["answers"].sum() <= MOST_ANSWERS else 1

    def check(partition: Partition) -> list[pl.DataFrame]:
        own = chosen.with_columns(pl.col("category") - partition.first_category)
        own = own.join(partition.tables["fits"].lazy().collect(), ["category", "kind"], "semi")
        sample, gold = _sample(partition.snapshot(), own, settings.seed)
        prior, results = partition.tables["prior"].lazy().collect(), []
        for half in range(halves):
            hidden = gold.filter(half=half)
            blind = without_checks(sample, hidden)
            truths = truths_table(blind, fit_groups(blind, prior, settings))
            results.append(truths.join(hidden, on="task_id"))
        return results

    firsts = [partition.first_category for partition in platform.partitions]
    holding = np.unique(np.searchsorted(firsts, chosen["category"].to_numpy(), "right") - 1)
    partitions = [platform.partitions[number] for number in holding]
    results = chain(*map_in_threads(check, partitions, min(settings.thread_count, 2)))
    stated, is_right = by_kind(lambda kind: kind.stated), by_kind(lambda kind: kind.is_right)
    checks = pl.concat(results).select("task_id", "category", "kind", stated=stated, right=is_right)
    return checks.sort("task_id")


def _with_most_gold(platform: Platform) -> pl.DataFrame:
    """Categories and the `share` to refit, whole if possible: thinning weakens users' records."""
    place = pl.int_range(pl.len())
    fits = (pl.col("answers").cum_sum() <= MOST_ANSWERS) & (place < MOST_CATEGORIES)
    return (
        platform.scan("fits")
        .filter(pl.col("gold") > 0)
        .sort("gold", "category", descending=[True, False])
        .filter(((place == 0) | fits).over("kind"))
        .with_columns(share=(MOST_ANSWERS / pl.col("answers")).clip(upper_bound=1))
        .collect()
    )


def _sample(snapshot: Snapshot, chosen: pl.DataFrame, seed: int) -> tuple[Snapshot, pl.DataFrame]:
    """The chosen share of the tasks, and their gold, each dealt to a `half`."""
    category = snapshot.tasks["category"].to_numpy()
    kind = snapshot.tasks["kind"]
    sampled, draw = np.zeros(len(category), np.bool_), np.zeros(len(category))
    for row in chosen.iter_rows(named=True):
        tasks = np.flatnonzero((category == row["category"]) & (kind == row["kind"]).to_numpy())
        # Each has a generator of its own, so that its neighbours in a partition change nothing.
        draw[tasks] = np.random.default_rng(seed).random(len(tasks))
        sampled[tasks] = draw[tasks] < row["share"]
    tables = {name: getattr(snapshot, name) for name in ("answers", "gold", "reviews")}
    sample = replace(
        snapshot, **{n: rows.filter(sampled[rows["task"].to_numpy()]) for n, rows in tables.items()}
    )
    gold = answered_gold(sample)
    task = gold["task"].to_numpy()
    gold = gold.with_columns(draw=draw[task], code=category[task])
    return sample, gold.with_columns(half=pl.col("draw").rank("ordinal").over("code") % 2)
