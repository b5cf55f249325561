"""Choose each user's tasks, with an eye on what every task still needs."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.auction import Bidders, Bids, Rounds, allocate
from crowdmatch.models.preference.dataset import Singles, starts_of
from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.settings import Settings

# What the platform gains by an offer, beyond its score and in the same units.
FOR_RELIABILITY_WHERE_UNSETTLED = 0.4
FOR_CLOSING_SOON = 0.55
FOR_NEARLY_FULL = 0.3
FOR_COMING_IN_TIME = 0.7
FOR_BEING_TAKEN = 0.25
TIE_BREAK = 1e-6
# In single precision the smaller one would be lost when a bonus is added.
TIE_BREAK_BESIDE_PRICES = 1e-3
# Answers are plentiful when a day brings this share of all that open tasks need.
AMPLE_SUPPLY = 0.75
LEAST_PRESSURE = 0.25
# A user with less than this share of the usual reliability is better sent to a settled task.
WORTH_ASKING = 0.8
# Not every user can take every task, so covering them all takes more picks than they lack.
PICKS_PER_OFFER_LACKING = 2


def choose(fitted: Recommender, blocks: Sequence[pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """The candidates that become offers, with each one's `rank` and `chance` of an answer."""
    users, candidates = fitted.users, pl.concat(blocks)
    pressure = _pressure(fitted) if settings.spread else 0.0
    merit, take_chance = _merit(fitted, blocks, pressure, settings)
    if not settings.spread:
        order = np.lexsort((-merit, candidates["user"].to_numpy()))
        candidates, merit, take_chance = candidates[order], merit[order], take_chance[order]
    task, explores = (candidates[name].to_numpy(writable=True) for name in ("task", "explores"))
    starts = starts_of(candidates["user"].to_numpy(), len(users.ids))
    bids = Bids(starts, task, fitted.features.category.code, merit, take_chance, explores)
    bidders = Bidders(
        _turns(fitted, settings),
        delivery=users.presence * users.finishing,
        pace=np.maximum(users.pace, 1),
        wants_variety=users.stranger,
    )
    needed = fitted.tasks["needed"].cast(pl.Float64).to_numpy(writable=True)
    rounds = _rounds(np.diff(starts), needed.sum(), settings)
    rank, chance = allocate(bids, bidders, rounds, needed, pressure)
    offers = candidates.select("user", "task", "preference", "cause").filter(rank > 0)
    return offers.with_columns(rank=rank[rank > 0], chance=chance[rank > 0])


def _pressure(fitted: Recommender) -> float:
    """How hard to steer users to where answers are lacking, from `LEAST_PRESSURE` to 1.

    When there are too few answers to go round, steering only leaves more tasks half done.
    """
    users = fitted.users
    supply = float((users.presence * users.pace * users.finishing)[~users.barred].sum())
    plenty = supply / (AMPLE_SUPPLY * max(fitted.tasks["needed"].to_numpy().sum(), 1))
    return float(np.clip(plenty**2, LEAST_PRESSURE, 1))


def _merit(
    fitted: Recommender, blocks: Sequence[pl.DataFrame], pressure: float, settings: Settings
) -> Singles:
    """Two rows: each candidate's merit, and the chance that it is taken if it is seen in time."""
    rng, urgency = fitted.random(settings, "ties"), _urgency(fitted, pressure)
    unsettled, category = ~fitted.tasks["settled"].to_numpy(), fitted.features.category.code
    reliabilities = [
        fitted.users.reliability[rows["user"], category[rows["task"]]].astype(np.float32)
        for rows in blocks
    ]
    count = sum(map(len, reliabilities))
    usual = sum(float(each.sum()) for each in reliabilities) / max(count, 1)
    found, first = np.empty((2, count), np.float32), 0
    for rows, reliability in zip(blocks, reliabilities, strict=True):
        task, in_time = rows["task"].to_numpy(), rows["in_time"].to_numpy()
        take_chance = rows["take_chance"].to_numpy() * in_time
        # Luck breaks ties, which would otherwise send everybody to the same task.
        merit = rng.random(len(task), np.float32)
        merit *= TIE_BREAK_BESIDE_PRICES if settings.spread else TIE_BREAK
        merit += combine(rows["preference"].to_numpy(), reliability, settings)
        if settings.spread:
            above_usual = reliability - WORTH_ASKING * usual
            merit += FOR_RELIABILITY_WHERE_UNSETTLED * above_usual * unsettled[task]
            merit += FOR_COMING_IN_TIME * in_time + FOR_BEING_TAKEN * take_chance + urgency[task]
        found[:, first : first + len(task)] = merit, take_chance
        first += len(task)
    return found


def _urgency(fitted: Recommender, pressure: float) -> np.ndarray:
    """For a task with `answers_needed`: its last days, and being close to having them all."""
    days_left = (pl.col("closes_at") - fitted.at).dt.total_seconds() / 86400
    share_done = pl.col("finishers") / pl.col("answers_needed")
    urgency = pressure * FOR_CLOSING_SOON / days_left.clip(lower_bound=1).fill_null(np.inf)
    urgency = (urgency + FOR_NEARLY_FULL * share_done).fill_null(0)
    return fitted.tasks.select(urgency.cast(pl.Float32)).to_series().to_numpy()


def _turns(fitted: Recommender, settings: Settings) -> Codes:
    """The most reliable users pick first, and luck orders equals."""
    reliability = fitted.users.reliability.sum(axis=1)
    luck = fitted.random(settings, "turns").random(len(reliability))
    return np.lexsort((luck, -reliability)).astype(np.int32)


def _rounds(choices: np.ndarray, needed: float, settings: Settings) -> Rounds:
    """Exploring is spaced out. Covering takes the lower half, which few reach, or more."""
    top, explored = settings.top, settings.explored_categories
    place = np.arange(min(top, choices.max(initial=0)))
    exploring = np.isin(place, (2 * np.arange(explored) + 1) * top // (2 * explored or 1))
    to_cover = math.ceil(PICKS_PER_OFFER_LACKING * needed / ((choices > 0).sum() or 1))
    return Rounds(exploring, covering=place >= min(top // 2, top - to_cover))
