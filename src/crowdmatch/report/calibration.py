"""Check the stated confidence on gold that the fit was not shown."""

from dataclasses import replace

import numpy as np
import polars as pl

from crowdmatch.inference.estimate import fit_all
from crowdmatch.inference.truths import truths_table
from crowdmatch.models.arrays import Mask
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot

LEAST_GOLD = 20
# For each kind of task, the most that is refitted.
MOST_ANSWERS = 250_000
MOST_CATEGORIES = 12
INTERVAL_LEVEL = 0.9


def held_out_calibration(snapshot: Snapshot, settings: Settings) -> pl.DataFrame | None:
    """A row for each gold task that was hidden, or None where gold is too scarce.

    The columns are `task_id`, `category`, `kind`, `stated` (a label's confidence, or the level of
    a number's interval) and `right` (the label is the gold, or the interval holds it).
    """
    if snapshot.gold.height < LEAST_GOLD:
        return None
    rng = np.random.default_rng(settings.seed)
    answers = np.bincount(snapshot.answers["task"].to_numpy(), minlength=snapshot.tasks.height)
    tasks = snapshot.tasks.select("category", "numeric", answers=answers)
    has_gold = pl.int_range(pl.len()).is_in(snapshot.gold["task"].implode())
    tasks = tasks.with_columns(checkable=has_gold & (pl.col("answers") > 0))
    sampled = _sample(tasks, rng)
    gold_tasks = rng.permutation(np.flatnonzero(sampled & tasks["checkable"].to_numpy()))
    if len(gold_tasks) < LEAST_GOLD:
        return None
    # Each half of the gold is hidden in turn, unless one refit is all that there is time for.
    halves = np.array_split(gold_tasks, 2)[: 2 if answers[sampled].sum() <= MOST_ANSWERS else 1]
    hidden = [np.isin(np.arange(len(sampled)), half) for half in halves]
    checks = pl.concat([_check(snapshot, sampled, half, settings) for half in hidden])
    return checks.sort("task_id")


def _sample(tasks: pl.DataFrame, rng: np.random.Generator) -> Mask:
    """The categories with the most gold, whole if possible: thinning weakens users' records."""
    is_first = pl.int_range(pl.len()) == 0
    fits = (pl.col("answers").cum_sum() <= MOST_ANSWERS) & (
        pl.int_range(pl.len()) < MOST_CATEGORIES
    )
    shares = (
        tasks.group_by("category", "numeric")
        .agg(pl.col("answers", "checkable").sum())
        .filter(pl.col("checkable") > 0)
        .sort("checkable", "category", descending=[True, False])
        .filter((is_first | fits).over("numeric"))
        .select("category", "numeric", share=MOST_ANSWERS / pl.col("answers"))
    )
    share = tasks.join(shares, on=["category", "numeric"], how="left", maintain_order="left")
    return rng.random(tasks.height) < share["share"].fill_null(0).to_numpy()


def _check(snapshot: Snapshot, sampled: Mask, hidden: Mask, settings: Settings) -> pl.DataFrame:
    def within(rows: pl.DataFrame, tasks: Mask) -> pl.DataFrame:
        return rows.filter(tasks[rows["task"].to_numpy()])

    blind = replace(
        snapshot,
        answers=within(snapshot.answers, sampled),
        gold=within(snapshot.gold, sampled & ~hidden),
        reviews=within(snapshot.reviews, sampled & ~hidden),
    )
    gold = within(snapshot.gold, hidden)
    known = gold.select(
        "number",
        task_id=snapshot.tasks["task_id"].gather(gold["task"]),
        gold_label=snapshot.labels.gather(gold["label"]),
    )
    is_right = pl.coalesce(
        pl.col("label") == pl.col("gold_label"), pl.col("number").is_between("low", "high")
    )
    return (
        truths_table(blind, fit_all(blind, settings))
        .join(known, on="task_id")
        .select(
            "task_id",
            "category",
            "kind",
            stated=pl.col("confidence").fill_null(INTERVAL_LEVEL),
            right=is_right,
        )
    )
