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
from crowdmatch.models.transfer_prior import transfer_prior, weekly_agreement
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot, Tables

UNDATED = -(2**31)
"""The week of an undated row: it has always been known."""
MOST_EARLIER = 20
"""An answer is held against those of its own week, and at most this many from before."""

AGREEMENT = pl.Schema(
    {"category": pl.Int32, "user": pl.Int32, "week": pl.Int32}
    | {"score": pl.Float64, "answers": pl.Int32, "learns": pl.Boolean}
)
NO_PRIOR = pl.DataFrame(schema={"category": pl.Int32, "user": pl.Int32, "record": pl.Float64})

# Weeks start on Monday, and 1 January 1970 was a Thursday.
_WEEK = ((pl.col("time").dt.epoch("d") + 3) // 7).fill_null(UNDATED)


def measure_agreement(snapshot: Snapshot, settings: Settings) -> Tables:
    """`agreement`, in order of category: each user's summed `score` over a week's `answers`."""
    parts = [pl.DataFrame(schema=AGREEMENT)]
    if settings.method == "auto" and snapshot.answers.height:
        weekly, week, is_new = _week_by_week(snapshot)
        for group in cut_groups(weekly, settings):
            columns = weekly_agreement(
                group.similarity(), week[group.answers], is_new[group.answers]
            )
            learns = group.kind.takes_transfer_prior
            rows = pl.DataFrame(columns).with_columns(category=group.category, learns=learns)
            parts.append(rows.select(AGREEMENT.names()).cast(AGREEMENT))
    return {"agreement": pl.concat(parts)}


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
    place = np.arange(len(copy)) + np.repeat(first - (np.cumsum(sizes) - sizes), sizes)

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
    """Per partition, in its own codes and in order: category, user and the method's `record`."""
    by_partition = _crh_weights if settings.method == "crh" else _transfer_priors
    for partition, records in zip(
        platform.partitions, by_partition(platform, settings), strict=True
    ):
        rows = pl.concat(records or [NO_PRIOR])
        yield rows.with_columns(
            category=pl.col("category") - partition.first_category,
            user=np.searchsorted(partition.users.to_numpy(), rows["user"].to_numpy()),
        ).cast({"user": pl.Int32})


def _rows(category: int, user: Codes, record: Floats) -> pl.DataFrame:
    return pl.DataFrame({"category": np.int32(category), "user": user, "record": record})


def _transfer_priors(platform: Platform, settings: Settings) -> Iterator[list[pl.DataFrame]]:
    n_users = platform.users.height

    def kept(week: int, until: int) -> float:
        """The share of a week's evidence that has not faded by a later week."""
        if settings.half_life_days is None or week == UNDATED:
            return 1.0
        return float(0.5 ** (7 * (until - week) / settings.half_life_days))

    def add_to(totals: dict[int, Floats], agreement: pl.DataFrame) -> None:
        """In the order of the rows, which does not depend on the partitions."""
        for (week,), rows in agreement.partition_by("week", as_dict=True).items():
            for total, name in zip(totals[week], ("score", "answers"), strict=True):
                np.add.at(total, rows["user"].to_numpy(), rows[name].cast(pl.Float64).to_numpy())

    totals: dict[int, Floats] = defaultdict(lambda: np.zeros((2, n_users)))
    for partition in platform.partitions:
        add_to(totals, partition.scan("agreement").collect())
    undated = totals.pop(UNDATED, np.zeros((2, n_users)))
    weeks = sorted(totals)
    for before, week in pairwise(weeks):
        totals[week] += kept(before, week) * totals[before]

    for partition in platform.partitions:
        records = []
        for rows in partition.scan("agreement").collect().partition_by("category"):
            if not rows["learns"].any():
                continue
            own_weeks, place = np.unique(rows["week"].to_numpy(), return_inverse=True)
            until = max(weeks, default=UNDATED) if own_weeks[0] == UNDATED else int(own_weeks[-1])
            weight = np.array([kept(int(each), until) for each in own_weeks])[place]
            users, user = np.unique(rows["user"].to_numpy(), return_inverse=True)
            here = np.array(
                [np.bincount(user, weight * rows[x].to_numpy()) for x in ("score", "answers")],
                np.float64,
            )
            record = transfer_prior(here, totals[until][:, users] + undated[:, users] - here)
            if record is not None:
                records.append(_rows(rows["category"][0], users, record))
        yield records


def _crh_weights(platform: Platform, settings: Settings) -> Iterator[list[pl.DataFrame]]:
    """CRH is one fit over all categories, so it holds every answer and nothing rests."""
    groups = [
        [
            group
            for group in cut_groups(part.snapshot(), settings)
            if "crh" in methods_of(group.kind.name)
        ]
        for part in platform.partitions
    ]
    losses = [
        group.kind.similarity(
            replace(group.problem, platform_user=part.users.to_numpy()[group.problem.platform_user])
        ).loss()
        for part, its_groups in zip(platform.partitions, groups, strict=True)
        for group in its_groups
    ]
    solved = zip(
        (loss.problem for loss in losses), shared_weights(losses) if losses else [], strict=True
    )
    for partition, its_groups in zip(platform.partitions, groups, strict=True):
        records = [
            _rows(partition.first_category + group.category, problem.platform_user, record)
            for group, (problem, record) in zip(its_groups, solved, strict=False)
            if problem.n_users
        ]
        yield records and [pl.concat(records).unique(["category", "user"]).sort("category", "user")]
