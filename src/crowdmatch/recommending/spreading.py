"""Choose each user's tasks, with an eye on what every task still needs."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.draft import draft
from crowdmatch.models.preference.records import Singles, starts_of
from crowdmatch.recommending.plan import Plan
from crowdmatch.recommending.scoring import combine
from crowdmatch.settings import Settings

# These are in units of score.
DOUBT = 0.5
URGENCY = 0.1
BOREDOM = 0.5
NOVELTY = 4.0


def choose(plan: Plan, candidates: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The candidates that become offers, with the `round` of each and its `chance` of an answer."""
    crowd = plan.crowd
    user, slot = (candidates[name].to_numpy(writable=True) for name in ("user", "slot"))
    category = plan.tasks["category"].to_numpy(writable=True)
    reliability = crowd.reliability[user, category[slot]].astype(np.float32)
    merit = combine(candidates["preference"].to_numpy(), reliability, settings)
    if settings.spread:
        merit = merit + _platform_gain(plan, slot, reliability)
    chance = _answer_chance(plan, user, candidates["take_chance"].to_numpy(), settings)
    rounds = draft(
        _turns(plan, settings),
        starts_of(user, len(crowd.ids)),
        slot,
        merit.astype(np.float32),
        NOVELTY * candidates["explores"].to_numpy().astype(np.float32),
        chance,
        BOREDOM * (~crowd.tried.any(axis=1)).astype(np.float32),
        category,
        plan.tasks["needed"].cast(pl.Float64).to_numpy(writable=True),
        settings.top,
        settings.spread,
    )
    return candidates.with_columns(round=rounds, chance=chance).filter(rounds > 0)


def _platform_gain(plan: Plan, slot: Codes, reliability: Singles) -> Singles:
    """Reliable users are worth most on tasks in doubt, and any user on those about to close."""
    days_left = (pl.col("closes_at") - plan.at).dt.total_seconds() / 86400
    tasks = plan.tasks.select(
        doubt=pl.when("settled").then(0).when(pl.col("finishers") > 0).then(1).otherwise(0.5),
        urgency=1 / days_left.clip(lower_bound=1).fill_null(np.inf),
    ).cast(pl.Float32)
    doubt, urgency = (column.to_numpy()[slot] for column in tasks)
    gain: Singles = DOUBT * doubt * (reliability - 0.5) + URGENCY * urgency
    return gain


def _answer_chance(plan: Plan, user: Codes, take_chance: Singles, settings: Settings) -> Singles:
    """The user has to come, to get as far as this offer, to take it and to finish it."""
    crowd, n_users = plan.crowd, len(plan.crowd.ids)
    count = np.bincount(user, minlength=n_users)
    wanted = (
        np.bincount(user, take_chance, n_users) * settings.top / np.maximum(count, settings.top)
    )
    reach = crowd.pace / np.maximum(wanted, crowd.pace)
    chance: Singles = (crowd.presence * reach * crowd.finishing).astype(np.float32)[
        user
    ] * take_chance
    return chance


def _turns(plan: Plan, settings: Settings) -> Codes:
    """The most reliable users pick first, and luck orders equals."""
    reliability = plan.crowd.reliability.sum(axis=1)
    luck = plan.random(settings, "turns").random(len(reliability))
    return np.lexsort((luck, -reliability)).astype(np.int32)
