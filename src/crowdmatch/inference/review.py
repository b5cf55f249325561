"""Which tasks an expert should check first, and why."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.kinds.kind import by_kind
from crowdmatch.models.arrays import Counts, Floats, Mask
from crowdmatch.schemas import REVIEW_QUEUE, TASK_DETAILS
from crowdmatch.settings import Settings
from crowdmatch.staging import Partition, Platform, Snapshot
from crowdmatch.staging.options import OPTION_JOINER

DEFAULT_SHARE, LEAST_DEFAULT = 0.05, 20
# A reviewed task returns when its doubt is above this, and above the expert's own error rate.
SECOND_LOOK_DOUBT = 0.25
# When the result goes against the review, one of two trusted sources is wrong: a toss-up.
OVERRULED_GAIN = 0.5
# Gains that differ only by rounding are ties, and ties keep the order of the truths.
GAIN_DECIMALS = 10
UNCOUNTED = -1


def facts_table(_: Snapshot, fitted: Sequence[FittedGroup], settings: Settings) -> pl.DataFrame:
    """Row for row with the truths. `priority` is null for a task that may not be queued."""
    if not fitted:
        return pl.DataFrame(schema={"priority": pl.Float64, "checked": pl.Boolean})
    facts = [_facts(group, settings) for group in fitted]
    tasks = pl.DataFrame({name: np.concatenate([f[name] for f in facts]) for name in facts[0]})
    least_doubt = max(SECOND_LOOK_DOUBT, 1 - settings.expert_accuracy + 10**-GAIN_DECIMALS)
    in_doubt = pl.col("overruled") | (pl.col("doubt") > least_doubt)
    is_wanted = ~pl.col("has_gold") & (~pl.col("reviewed") | in_doubt)
    ranked_by = {"contributors": "answers", "disagreement": "disagreement"}
    return tasks.with_columns(
        priority=pl.when(is_wanted)
        .then(ranked_by.get(settings.review_rule, "gain"))
        .cast(pl.Float64),
        checked=pl.col("has_gold") | pl.col("reviewed"),
    )


def review_queue(platform: Platform, settings: Settings) -> pl.DataFrame:
    """Only the priorities are read whole. The rest is read a partition at a time."""
    priorities, unchecked = [], 0
    for partition in platform.partitions:
        facts = partition.scan("review_facts").select("priority", "checked").collect()
        priorities.append(facts["priority"].to_numpy(writable=True))
        unchecked += int((~facts["checked"]).sum())
    starts = [0, *accumulate(len(part) for part in priorities[:-1])]
    priority = np.concatenate(priorities)
    del priorities
    rows, is_audit = _choose(priority, _budget(unchecked, settings), settings)
    queue = [REVIEW_QUEUE.empty()]
    for partition, start, places in _by_partition(platform, rows, starts):
        truths = partition.scan("truths").select("task_id", "category", "kind", "label", "estimate")
        tasks = truths.collect().hstack(partition.scan("review_facts").collect())
        chosen = tasks[rows[places] - start].with_columns(rank=places + 1, audit=is_audit[places])
        queue.append(REVIEW_QUEUE.conform(chosen.with_columns(reason=_reason(settings))))
    return pl.concat(queue).sort("rank")


def _by_partition(
    platform: Platform, numbers: Counts, starts: Sequence[int]
) -> Iterator[tuple[Partition, int, Counts]]:
    """Each partition whose range holds some of the `numbers`, its start, and their places."""
    order = np.argsort(numbers)
    pieces = np.split(order, np.searchsorted(numbers[order], starts[1:]))
    return (
        found for found in zip(platform.partitions, starts, pieces, strict=True) if len(found[2])
    )


def _facts(group: FittedGroup, settings: Settings) -> dict[str, NDArray[np.generic]]:
    """Per task, what its place in the queue and its reason depend on."""
    problem, fit = group.problem, group.fit
    # A fallible expert spoils some right results, besides mending wrong ones.
    gain = (2 * settings.expert_accuracy - 1) * fit.doubt
    overruled = problem.has_review & (fit.result != problem.review)
    backing = group.kind.backing(problem, fit)
    total = np.maximum(gain, overruled * OVERRULED_GAIN)
    facts: dict[str, NDArray[np.generic]] = {
        "gain": total.round(GAIN_DECIMALS),
        "doubt": fit.doubt,
        "answers": np.diff(problem.starts),
        "backing": np.full(problem.n_tasks, UNCOUNTED) if backing is None else backing,
        "has_gold": problem.has_gold,
        "reviewed": problem.has_review,
        "overruled": overruled,
    }
    if settings.review_rule == "disagreement":
        facts["disagreement"] = group.similarity().disagreement().round(GAIN_DECIMALS)
    return facts


def _budget(unchecked: int, settings: Settings) -> int:
    budget = settings.review_budget
    if budget is None:
        return max(round(DEFAULT_SHARE * unchecked), LEAST_DEFAULT)
    return budget if isinstance(budget, int) else max(round(budget * unchecked), int(budget > 0))


def _choose(priority: Floats, budget: int, settings: Settings) -> tuple[Counts, Mask]:
    """The queue's rows and which are audits: evenly spaced draws from the tasks left out of it."""
    random = np.random.default_rng(settings.seed)
    is_left = ~np.isnan(priority)
    wanted = int(is_left.sum())
    if settings.review_rule == "random":
        priority[is_left] = random.random(wanted)
    length = min(budget, wanted)
    due = np.floor(np.arange(length + 1) * settings.audit_share + 0.5)
    is_audit = np.diff(np.minimum(due, wanted - length)) > 0
    rows, n_best = np.empty(length, np.int64), length - int(is_audit.sum())
    if n_best:
        least = np.partition(priority, wanted - n_best)[wanted - n_best]  # NaN sorts last.
        best = np.flatnonzero(priority >= least)
        rows[~is_audit] = best[np.argsort(-priority[best], kind="stable")[:n_best]]
        is_left[rows[~is_audit]] = False
    rows[is_audit] = random.choice(np.flatnonzero(is_left), length - n_best, replace=False)
    return rows, is_audit


def _reason(settings: Settings) -> pl.Expr:
    answers, backing = pl.col("answers"), pl.col("backing")
    percent = (100 * pl.col("doubt")).round().cast(pl.Int64)
    chance = pl.when(percent < 1).then(pl.lit("under 1")).otherwise(percent.cast(pl.String))
    risk = by_kind(lambda kind: pl.lit(kind.wrong))
    support = (
        pl.when(answers == 1)
        .then(pl.lit("only one answer"))
        .when(backing == UNCOUNTED)
        .then(pl.format("{} answers", answers))
        .when(backing == answers)
        .then(pl.format("all {} answers agree", answers))
        .otherwise(pl.format("backed by {} of {} answers", backing, answers))
    )
    rule = {
        "random": "picked at random",
        "disagreement": "picked for disagreement",
        "contributors": "picked for its number of answers",
    }.get(settings.review_rule)
    why_here = (
        pl.when("audit")
        .then(pl.lit("random audit"))
        .when("overruled")
        .then(pl.lit("second look, as the crowd outweighs the review"))
        .when("reviewed")
        .then(pl.lit("second look, as the review left it in doubt"))
        .otherwise(pl.lit(rule, pl.String))
    )
    return pl.concat_str(
        why_here,
        pl.format("{}% chance that it is {}", chance, risk),
        support,
        separator="; ",
        ignore_nulls=True,
    )


def details_table(snapshot: Snapshot) -> pl.DataFrame:
    """The text and options of every task, since any may come up in a later night's queue."""
    tasks = snapshot.tasks.select(
        "task_id", "text", "options", task=pl.int_range(pl.len(), dtype=pl.Int32)
    )
    labels = snapshot.values["label"]
    declared = tasks.select("task", value="options").drop_nulls().explode("value")
    pairs = pl.concat([declared, snapshot.answers.select("task", "value")]).drop_nulls()
    pairs, width = pairs.filter(labels.is_not_null().gather(pairs["value"])), max(len(labels), 1)
    keys = pairs.select(key=pl.col("task").cast(pl.Int64) * width + pl.col("value"))
    options = (
        keys.select(pl.col("key").sort().unique(maintain_order=True))
        .select(
            task=(pl.col("key") // width).cast(pl.Int32).set_sorted(),
            options=pl.lit(labels).gather(pl.col("key") % width),
        )
        .group_by("task")
        .agg("options")
    )
    details = tasks.drop("options").join(options, "task", "left", maintain_order="left")
    in_full = snapshot.long_options.str.split(OPTION_JOINER)
    return TASK_DETAILS.conform(details.with_columns(options=pl.coalesce(in_full, "options")))


def task_details(platform: Platform, queue: pl.DataFrame) -> pl.DataFrame:
    """The details of the tasks in the queue. Partitions without any are not read."""
    codes, parts = platform.categories.search_sorted(queue["category"]).to_numpy(), []
    firsts = [partition.first_category for partition in platform.partitions]
    for partition, _, rows in _by_partition(platform, codes, firsts):
        is_queued = pl.col("task_id").is_in(queue["task_id"].gather(rows).implode())
        parts.append(partition.scan("task_details").filter(is_queued).collect())
    return pl.concat([TASK_DETAILS.empty(), *parts]).sort("task_id")
