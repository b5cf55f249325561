"""Gold tasks for new users, so that their reliability is learnt quickly.

Gold is often old and much answered, which would show in its preference. So each gold task passes
for one of the user's ordinary offers: it takes that offer's preference and its place in the list.
"""

import math

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.interface import Cause
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.settings import Settings

USERS_AT_ONCE = 1024
# Each group of users draws from its own sample of the gold, which bounds the work.
GOLD_AT_ONCE = 1024


def mix_in_gold(fitted: Recommender, offers: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    share = min(math.ceil(settings.exploration * settings.top), settings.top - 1)
    gold = np.flatnonzero(fitted.tasks["gold"].to_numpy()).astype(np.int32)
    users = np.flatnonzero(fitted.users.new).astype(np.int32)
    if not (share and len(gold) and len(users)):
        return offers
    rng = fitted.random(settings, "gold")
    drawn = pl.concat(
        _draw(fitted, group, rng.permutation(gold)[:GOLD_AT_ONCE], share, settings)
        for group in np.split(users, range(USERS_AT_ONCE, len(users), USERS_AT_ONCE))
    )
    is_new = fitted.users.new[offers["user"].to_numpy()]
    theirs, others = offers.filter(is_new), offers.filter(~is_new)
    theirs = _marked(fitted, theirs, others, rng)
    mixed = _swap_in(theirs, _top_up(drawn, theirs, share), settings.top)
    lists = [others, *(rows.select(offers.columns) for rows in mixed)]
    return pl.concat(lists).sort("user", "task")


def _draw(
    fitted: Recommender, users: Codes, gold: Codes, count: int, settings: Settings
) -> pl.DataFrame:
    """Up to `count` gold tasks at random for each user, of those that the user may be offered."""
    luck = fitted.random(settings, "gold", users[0]).random((len(users), len(gold)), np.float32)
    luck[~fitted.allowed(fitted.habits(users), gold, settings)] = np.inf
    count = min(count, len(gold))
    column = np.argpartition(luck, count - 1, axis=1)[:, :count].ravel()
    row = np.repeat(np.arange(len(users)), count)
    drawn = pl.DataFrame({"user": users[row], "task": gold[column], "luck": luck[row, column]})
    return drawn.filter(pl.col("luck").is_finite()).sort("user", "luck", "task").drop("luck")


def _marked(
    fitted: Recommender, offers: pl.DataFrame, others: pl.DataFrame, rng: np.random.Generator
) -> pl.DataFrame:
    """An offer is `vital` if its task would be short of offers without it."""
    tasks, task = fitted.tasks, offers["task"].to_numpy()
    lacking = tasks["needed"] - np.bincount(others["task"], minlength=tasks.height)
    offers = offers.with_columns(gold=tasks["gold"].gather(task), luck=rng.random(len(task)))
    turn = pl.col("luck").rank("ordinal").over("task")
    return offers.with_columns(vital=turn <= lacking.gather(task))


def _top_up(drawn: pl.DataFrame, offers: pl.DataFrame, share: int) -> pl.DataFrame:
    """What is still wanted of the draw, given the gold that lists already hold."""
    held = offers.filter("gold")
    return (
        drawn.join(held, on=["user", "task"], how="anti", maintain_order="left")
        .join(held.group_by("user").len("held"), on="user", how="left", maintain_order="left")
        .with_columns(turn=pl.int_range(pl.len()).over("user"))
        .filter(pl.col("turn") + pl.col("held").fill_null(0) < share)
        .drop("held")
    )


def _swap_in(
    offers: pl.DataFrame, gold: pl.DataFrame, top: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The offers that stay and the gold that joins them.

    Each gold task gets a random ordinary offer as its double, which leaves if the list is full.
    """
    doubles = (
        offers.with_columns(listed=pl.len().over("user").cast(pl.Int64))
        .filter(~pl.col("gold"))
        .join(gold, on="user", how="semi")
        .sort("user", "vital", "luck", "task")
        .with_columns(turn=pl.int_range(pl.len()).over("user"))
        .rename({"task": "double"})
    )
    n_doubles = doubles.group_by("user").len("doubles")
    paired = (
        gold.join(n_doubles, on="user", how="left")
        .with_columns(place="turn", turn=pl.col("turn") % pl.col("doubles"))
        .join(doubles, on=["user", "turn"], how="left")
    )
    displaced = paired.filter(pl.col("listed") + pl.col("place") >= top)
    kept = offers.join(displaced.select("user", task="double"), on=["user", "task"], how="anti")
    added = paired.with_columns(
        pl.col("preference").fill_null(0.5),
        pl.col("rank").fill_null(1),
        pl.col("chance").fill_null(0),
        cause=pl.lit(Cause.NONE, pl.Int8),
    )
    return kept, added
