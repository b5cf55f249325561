"""Choose each user's tasks, with an eye on what every task still needs."""

import math

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.allocation import Pickers, Rounds, Shortlists, allocate
from crowdmatch.models.preference.dataset import starts_of
from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.plan import Plan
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


def choose(plan: Plan, candidates: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The candidates that become offers, with each one's `rank` and `chance` of an answer."""
    users = plan.users
    pressure = _pressure(plan) if settings.spread else 0.0
    candidates = _with_merit(plan, candidates, pressure, settings)
    if not settings.spread:
        candidates = candidates.sort("user", -pl.col("merit"), "task")
    columns = candidates["user", "task", "category", "merit", "take_chance", "explores"]
    user, *rest = (column.to_numpy(writable=True) for column in columns)
    starts = starts_of(user, len(users.ids))
    pickers = Pickers(
        _turns(plan, settings),
        delivery=users.presence * users.finishing,
        pace=np.maximum(users.pace, 1),
        wants_variety=users.stranger,
    )
    needed = plan.tasks["needed"].cast(pl.Float64).to_numpy(writable=True)
    rounds = _rounds(np.diff(starts), needed.sum(), settings)
    rank, chance = allocate(Shortlists(starts, *rest), pickers, rounds, needed, pressure)
    offers = candidates.select("user", "task", "preference", "cause", rank=rank, chance=chance)
    return offers.filter(pl.col("rank") > 0)


def _pressure(plan: Plan) -> float:
    """How hard to steer users to where answers are lacking, from `LEAST_PRESSURE` to 1.

    When there are too few answers to go round, steering only leaves more tasks half done.
    """
    users = plan.users
    supply = float((users.presence * users.pace * users.finishing)[~users.barred].sum())
    plenty = supply / (AMPLE_SUPPLY * max(plan.tasks["needed"].to_numpy().sum(), 1))
    return float(np.clip(plenty**2, LEAST_PRESSURE, 1))


def _with_merit(
    plan: Plan, candidates: pl.DataFrame, pressure: float, settings: Settings
) -> pl.DataFrame:
    user, task, in_time = (candidates[name].to_numpy() for name in ("user", "task", "in_time"))
    take_chance = candidates["take_chance"].to_numpy() * in_time
    category = plan.tasks["category"].to_numpy()[task]
    reliability = plan.users.reliability.astype(np.float32)[user, category]
    # Luck breaks ties, which would otherwise send everybody to the same task.
    luck = plan.random(settings, "ties").random(len(user), np.float32)
    merit = luck * (TIE_BREAK_BESIDE_PRICES if settings.spread else TIE_BREAK)
    merit += combine(candidates["preference"].to_numpy(), reliability, settings)
    if settings.spread and len(merit):
        unsettled = ~plan.tasks["settled"].to_numpy()[task]
        above_usual = reliability - WORTH_ASKING * reliability.mean()
        merit += FOR_RELIABILITY_WHERE_UNSETTLED * above_usual * unsettled
        merit += FOR_COMING_IN_TIME * in_time + FOR_BEING_TAKEN * take_chance
        merit += _urgency(plan, pressure)[task]
    return candidates.with_columns(take_chance=take_chance, category=category, merit=merit)


def _urgency(plan: Plan, pressure: float) -> np.ndarray:
    """For a task with `answers_needed`: its last days, and being close to having them all."""
    days_left = (pl.col("closes_at") - plan.at).dt.total_seconds() / 86400
    share_done = pl.col("finishers") / pl.col("answers_needed")
    urgency = pressure * FOR_CLOSING_SOON / days_left.clip(lower_bound=1).fill_null(np.inf)
    urgency = (urgency + FOR_NEARLY_FULL * share_done).fill_null(0)
    return plan.tasks.select(urgency.cast(pl.Float32)).to_series().to_numpy()


def _turns(plan: Plan, settings: Settings) -> Codes:
    """The most reliable users pick first, and luck orders equals."""
    reliability = plan.users.reliability.sum(axis=1)
    luck = plan.random(settings, "turns").random(len(reliability))
    return np.lexsort((luck, -reliability)).astype(np.int32)


def _rounds(choices: np.ndarray, needed: float, settings: Settings) -> Rounds:
    """Exploring is spaced out. Covering takes the lower half, which few reach, or more."""
    top, explored = settings.top, settings.explored_categories
    place = np.arange(min(top, choices.max(initial=0)))
    exploring = np.isin(place, (2 * np.arange(explored) + 1) * top // (2 * explored or 1))
    to_cover = math.ceil(PICKS_PER_OFFER_LACKING * needed / ((choices > 0).sum() or 1))
    return Rounds(exploring, covering=place >= min(top // 2, top - to_cover))
