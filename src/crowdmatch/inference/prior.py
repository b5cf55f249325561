"""What each category is told of its users by the other categories, before it is fitted.

`measure_agreement` is a map step and `priors` the reduce. An answer is scored once, against what
was known of its task at the end of its calendar week, and a category learns from the weeks up to
that of its own last answer. So once that week is over its prior is fixed, and it is not refitted.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from crowdmatch.inference.problems import cut_groups
from crowdmatch.kinds import methods_of
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.crh import shared_weights
from crowdmatch.models.sums import spans
from crowdmatch.models.transfer_prior import transfer_prior, weekly_agreement
from crowdmatch.settings import Settings
from crowdmatch.staging import Partition, Platform, Snapshot, Tables
from crowdmatch.staging.codes import compact

UNDATED = -(2**31)
"""The week of an undated row: it has always been known."""
MOST_EARLIER = 20
"""An answer is held against those of its own week, and at most this many from before."""

SUMS = ("score", "answers")
AGREEMENT = pl.Schema(
    {"category": pl.Int32, "user": pl.Int32, "week": pl.Int32}
    | {"score": pl.Float64, "answers": pl.Float64, "learns": pl.Boolean}
)
NO_PRIOR = pl.DataFrame(schema={"category": pl.Int32, "user": pl.Int32, "prior": pl.Float64})

# Weeks start on Monday, and 1 January 1970 was a Thursday.
_WEEK = ((pl.col("time").dt.epoch("d") + 3) // 7).fill_null(UNDATED)


def measure_agreement(snapshot: Snapshot, settings: Settings) -> Tables:
    """`agreement`, in order of category: each user's summed `score` over a week's `answers`."""
    if settings.method != "auto" or snapshot.answers.is_empty():
        return {"agreement": pl.DataFrame(schema=AGREEMENT)}
    (weekly, week, is_new), parts = _week_by_week(snapshot), []
    for group in cut_groups(weekly, settings):
        sums = weekly_agreement(group.similarity(), week[group.answers], is_new[group.answers])
        facts = {"category": group.category, "learns": group.kind.takes_transfer_prior}
        parts.append(sums | {name: np.full(len(sums["user"]), x) for name, x in facts.items()})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in AGREEMENT}
    return {"agreement": pl.DataFrame(columns, AGREEMENT)}


def _week_by_week(snapshot: Snapshot) -> tuple[Snapshot, Counts, Mask]:
    """A copy of each task for each week in which it was answered, as it stood at that week's end.

    Also, per answer of the copies, that week and whether the answer was given in it.
    """
    task = snapshot.answers["task"].to_numpy()
    week = snapshot.answers.select(_WEEK).to_series().to_numpy()
    key = (task.astype(np.int64) << 32) + week
    order = np.argsort(key, kind="stable")
    new = np.flatnonzero(np.diff(key[order], prepend=UNDATED - 1))
    copies = pl.DataFrame({"task": task[new], "week": week[order[new]]})
    first = np.maximum(np.searchsorted(task, task[new]), new - MOST_EARLIER)
    sizes = np.append(new[1:], len(task)) - first
    copy = np.repeat(np.arange(len(new), dtype=np.int32), sizes)
    _, place = spans(first, sizes)

    def known(checks: pl.DataFrame) -> pl.DataFrame:
        rows = copies.with_columns(copy=pl.int_range(pl.len(), dtype=pl.Int32)).join(checks, "task")
        rows = rows.filter(pl.col("week") >= _WEEK).with_columns(task="copy")
        return rows.select(checks.columns).sort("task")

    answers = snapshot.answers.drop("task", "time")[order[place]]
    weekly = replace(
        snapshot,
        tasks=snapshot.tasks[copies["task"]],
        attributes=snapshot.attributes.select(pl.all().gather(copies["task"])),
        answers=answers.with_columns(task=copy, time=None),
        gold=known(snapshot.gold),
        reviews=known(snapshot.reviews),
    )
    return weekly, copies["week"].to_numpy()[copy], place >= new[copy]


def priors(platform: Platform, settings: Settings) -> Iterator[pl.DataFrame]:
    """Per partition, in its own codes and in order: category, user and the method's `prior`."""
    if settings.method == "crh":
        return _crh_weights(platform, settings)
    totals = _running_totals(platform, settings)
    return (_transfer_priors(partition, totals, settings) for partition in platform.partitions)


def _running_totals(platform: Platform, settings: Settings) -> dict[int, Floats]:
    """By week, each user's `SUMS` over the dated weeks up to it. Undated rows are kept apart."""
    totals: dict[int, Floats] = defaultdict(lambda: np.zeros((len(SUMS), platform.users.height)))
    for partition in platform.partitions:
        by_week = partition.scan("agreement").collect().partition_by("week", as_dict=True)
        for (week,), rows in by_week.items():
            for total, name in zip(totals[week], SUMS, strict=True):
                # Row by row, so in order of category however the partitions are cut.
                np.add.at(total, rows["user"].to_numpy(), rows[name].to_numpy())
    for before, week in pairwise(sorted(totals.keys() - {UNDATED})):
        totals[week] += _kept(week - before, settings) * totals[before]
    return totals


def _kept(weeks: Counts | int, settings: Settings) -> Floats:
    return np.power(0.5, 7.0 * weeks / (settings.half_life_days or np.inf))


def _transfer_priors(
    partition: Partition, totals: dict[int, Floats], settings: Settings
) -> pl.DataFrame:
    parts = [NO_PRIOR]
    for rows in partition.tables["agreement"].lazy().collect().partition_by("category"):
        if not rows["learns"].any():
            continue
        week = rows["week"].to_numpy().astype(np.int64)
        until = max(totals) if UNDATED in week else int(week.max())
        weight = _kept(np.where(week == UNDATED, 0, until - week), settings)
        users, user, _ = compact(rows["user"].to_numpy(), len(partition.users))
        here = np.array([np.bincount(user, weight * rows[x].to_numpy()) for x in SUMS], np.float64)
        codes = partition.users.to_numpy()[users]
        everywhere = sum(totals[each][:, codes] for each in {until, UNDATED} if each in totals)
        if (prior := transfer_prior(here, everywhere - here)) is not None:
            parts.append(_rows(rows["category"][0], users.astype(np.int32), prior))
    return pl.concat(parts)


def _crh_weights(platform: Platform, settings: Settings) -> Iterator[pl.DataFrame]:
    """CRH is one fit over all categories, so it holds every answer and nothing rests."""
    groups, losses = [], []
    for partition in platform.partitions:
        for group in cut_groups(partition.snapshot(), settings):
            if group.problem.n_users and "crh" in methods_of(group.kind.name):
                codes = partition.users.to_numpy()[group.problem.platform_user]
                groups.append((partition, group))
                losses.append(
                    group.kind.similarity(replace(group.problem, platform_user=codes)).loss()
                )
    parts = defaultdict(list)
    for (partition, group), prior in zip(
        groups, shared_weights(losses) if losses else [], strict=True
    ):
        parts[partition].append(_rows(group.category, group.problem.platform_user, prior))
    for partition in platform.partitions:
        rows = pl.concat(parts[partition] or [NO_PRIOR])
        yield rows.unique(["category", "user"]).sort("category", "user")


def _rows(category: int, user: Codes, prior: Floats) -> pl.DataFrame:
    return pl.DataFrame(
        {"category": np.full(len(user), category, np.int32), "user": user, "prior": prior}
    )
