"""Compare the methods on a platform's own answers, against gold that they were not shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.api import infer_snapshot
from crowdmatch.errors import InputError
from crowdmatch.evaluation.scores import label_scores, number_scores
from crowdmatch.inference.held_out import answered_gold, without_checks
from crowdmatch.settings import Settings, make_settings
from crowdmatch.staging import Staged

FOLDS = 5
LEAST_GOLD = 10
COVERAGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
LABEL_METHODS = ("auto", "majority", "dawid_skene", "glad", "efusion", "crh", "urp")
NUMBER_METHODS = ("auto", "mean", "median", "crh", "urp")

_LABEL_SCORES = ("accuracy", "precision", "recall", "f", "calibration_error")
_NUMBER_SCORES = ("rmse", "mae", "interval_coverage")


@dataclass(frozen=True, eq=False)
class AnswerEvaluation:
    """Each gold task is scored once, by a fit that had the gold of the other folds."""

    labels: pl.DataFrame
    """Per method: tasks, accuracy, precision, recall, f, calibration_error."""
    labels_by_category: pl.DataFrame
    """The same per category and method."""
    numbers: pl.DataFrame
    """Per category and method: tasks, rmse, mae, interval_coverage."""
    review: pl.DataFrame
    """Per kind, method and coverage, the `error` left when that share of the queue is reviewed.

    For labels it is the share of tasks that are wrong. For numbers it is the share of the absolute
    error that remains, with each category counting alike. What reviews teach is not counted.
    """


def evaluate_answers(
    snapshot: Staged, settings: Settings, methods: Sequence[str] | None = None
) -> AnswerEvaluation:
    """Without `methods`, each kind of task is scored with all the methods that are made for it."""
    gold = _in_folds(snapshot, settings)
    labels, numbers = (
        list(dict.fromkeys(methods or usual)) if gold[column].count() else []
        for usual, column in ((LABEL_METHODS, "true_label"), (NUMBER_METHODS, "true_number"))
    )
    chosen = [
        make_settings({**dict(settings), "method": m}) for m in dict.fromkeys(labels + numbers)
    ]
    held_out = pl.concat(_held_out(snapshot, gold, each) for each in chosen)
    of_labels = _of_kind(held_out, "true_label", labels)
    of_numbers = _of_kind(held_out, "true_number", numbers)
    return AnswerEvaluation(
        labels=_scored(of_labels, ["method"], numeric=False),
        labels_by_category=_scored(of_labels, ["category", "method"], numeric=False),
        numbers=_scored(of_numbers, ["category", "method"], numeric=True),
        review=_review_curves(of_labels, of_numbers, settings.expert_accuracy),
    )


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


def _of_kind(held_out: pl.DataFrame, truth: str, methods: list[str]) -> pl.DataFrame:
    """The rows that have this kind of truth, in the order of the `methods`."""
    wanted = pl.DataFrame({"method": methods}, schema={"method": pl.String})
    rows = wanted.join(held_out, on="method", maintain_order="left_right")
    return rows.rename({truth: "truth"}).drop_nulls("truth")


def _scored(rows: pl.DataFrame, keys: list[str], numeric: bool) -> pl.DataFrame:
    score, names = (number_scores, _NUMBER_SCORES) if numeric else (label_scores, _LABEL_SCORES)
    schema = dict.fromkeys(keys, pl.String) | {"tasks": pl.Int64} | dict.fromkeys(names, pl.Float64)
    scores = [
        {**dict(zip(keys, key, strict=True)), "tasks": group.height, **score(group)}
        for key, group in rows.group_by(keys, maintain_order=True)
    ]
    table = pl.DataFrame(scores, schema=pl.Schema(schema))
    return table.sort("category", maintain_order=True) if "category" in keys else table


def _review_curves(labels: pl.DataFrame, numbers: pl.DataFrame, accuracy: float) -> pl.DataFrame:
    wrong = (pl.col("label") != pl.col("truth")).cast(pl.Float64)
    miss = (pl.col("estimate") - pl.col("truth")).abs()
    relative = (miss / miss.mean().over("method", "category")).fill_nan(0)
    tasks = pl.concat(
        [
            labels.select("kind", "method", "place", before=wrong, after=pl.lit(1 - accuracy)),
            numbers.select("kind", "method", "place", before=relative, after=pl.lit(0.0)),
        ]
    )
    coverages = pl.DataFrame({"coverage": COVERAGES})
    error = pl.when(pl.col("place") <= pl.col("coverage")).then("after").otherwise("before")
    return (
        tasks.join(coverages, how="cross", maintain_order="left_right")
        .group_by("kind", "method", "coverage", maintain_order=True)
        .agg(error=error.mean())
    )
