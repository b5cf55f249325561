"""Compare the methods on a platform's own answers, against gold that they were not shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdmatch.api import infer_snapshot
from crowdmatch.errors import InputError
from crowdmatch.inference.held_out import answered_gold, without_checks
from crowdmatch.kinds import methods_of
from crowdmatch.kinds.kind import Kind, every_kind
from crowdmatch.settings import Settings, make_settings
from crowdmatch.staging import Staged

FOLDS = 5
LEAST_GOLD = 10
COVERAGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def evaluate_answers(
    snapshot: Staged, settings: Settings, methods: Sequence[str] | None = None
) -> dict[str, pl.DataFrame]:
    """Each gold task is scored once, by a fit that had the gold of the other folds.

    Each kind has a table of scores named after its values: by method, with another by category, or
    only by category where it has a unit. Without `methods`, it is scored with all of its own.
    `review` has, per kind, method and coverage, the `error` left when that share of the queue is
    reviewed. What reviews teach is not counted.
    """
    gold = _in_folds(snapshot, settings)
    present, held_out = snapshot.tasks["kind"].gather(gold["task"]), dict[str, pl.DataFrame]()
    tables, errors = {}, []
    for kind in every_kind():
        parts, its_methods = [], dict.fromkeys(methods or methods_of(kind.name))
        for method in its_methods if kind.name in present else ():
            if method not in held_out:
                chosen = make_settings({**dict(settings), "method": method})
                held_out[method] = _held_out(snapshot, gold, chosen)
            parts.append(held_out[method].filter(kind=kind.name))
        name, by_category = f"{kind.noun}s", _scored(kind, parts, ["category", "method"])
        if kind.has_unit:
            tables[name] = by_category
        else:
            tables |= {name: _scored(kind, parts, ["method"]), f"{name}_by_category": by_category}
        before, after = kind.errors(settings.expert_accuracy)
        errors += [
            rows.select("kind", "method", "place", before=before, after=after) for rows in parts
        ]
    return tables | {"review": _review_curves(pl.concat(errors))}


def _in_folds(snapshot: Staged, settings: Settings) -> pl.DataFrame:
    gold = answered_gold(snapshot)
    if gold.height < LEAST_GOLD:
        raise InputError(
            f"Comparing methods takes at least {LEAST_GOLD} gold tasks with answers, "
            f"and there are {gold.height}."
        )
    fold = np.random.default_rng(settings.seed).permutation(gold.height) % FOLDS
    return gold.with_columns(fold=fold)


def _held_out(snapshot: Staged, gold: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Each gold task's result and its `place` in the whole queue, from 0 to 1."""
    whole_queue = settings.model_copy(update={"review_budget": 1.0})
    folds = []
    for hidden in gold.sort("fold", "task").partition_by("fold"):
        blind = infer_snapshot(without_checks(snapshot, hidden), whole_queue)
        places = blind.review_queue.select("task_id", place=pl.col("rank") / pl.len())
        folds.append(hidden.join(blind.truths, "task_id").join(places, "task_id", "left"))
    return pl.concat(folds).sort("task").with_columns(method=pl.lit(settings.method))


def _scored(kind: Kind[Any, Any], parts: list[pl.DataFrame], keys: list[str]) -> pl.DataFrame:
    scores = [
        {**dict(zip(keys, key, strict=True)), "tasks": group.height, **kind.scores(group)}
        for rows in parts
        for key, group in rows.group_by(keys)
    ]
    return pl.DataFrame(sorted(scores, key=lambda row: row.get("category", "")))


def _review_curves(tasks: pl.DataFrame) -> pl.DataFrame:
    coverages = pl.DataFrame({"coverage": COVERAGES})
    error = pl.when(pl.col("place") <= pl.col("coverage")).then("after").otherwise("before")
    return (
        tasks.join(coverages, how="cross", maintain_order="left_right")
        .group_by("kind", "method", "coverage", maintain_order=True)
        .agg(error=error.mean())
    )
