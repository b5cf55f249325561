"""The users and categories of a platform, with the traits that its logs never show."""

import zlib
from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts, Floats
from crowdmatch.simulator.sizes import Size
from crowdmatch.simulator.topics import PLACES, TOPICS

BEHAVIOURS = {
    "honest": 0.86,
    "random": 0.04,
    "constant": 0.02,
    "contrary": 0.02,
    "too_fast": 0.02,
    "abandoning": 0.04,
}
NEWCOMER_SHARE = 0.2
BLOCKED_SHARE = 0.02
FAULTY_SENSOR_SHARE = 0.15
DRIFTING_SHARE = 0.15
CITY_RADIUS_KM = 3.0
FACTORS = 3
# Prime, so that the pairs that share a quirk follow no pattern.
QUIRKS = 1_000_003
_HEX = np.frombuffer(b"0123456789abcdef", dtype="S1")
_ODD_STRIDE = 0x9E3779B1


@dataclass(frozen=True, eq=False)
class Leaning:
    """A number with unit variance for every user and category, without holding every pair."""

    users: Floats
    categories: Floats
    quirks: Floats

    def of(self, user: Counts, category: Counts) -> Floats:
        shared: Floats = np.einsum("ij,ij->i", self.users[user], self.categories[category])
        quirk = self.quirks[(user * len(self.categories) + category) % len(self.quirks)]
        return 0.8 * shared + 0.6 * quirk


@dataclass(frozen=True, eq=False)
class World:
    size: Size
    seed: int
    users: pl.DataFrame
    """Row `user`. See `_draw_users` for the traits."""
    categories: pl.DataFrame
    """Row `category`. See `_draw_categories`."""
    places: Floats
    """Per named place, kilometres east and north of the centre."""
    taste: Leaning
    talent: Leaning

    def random(self, purpose: str, day: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), day])

    def midnight(self, day: int) -> datetime:
        """When that day starts."""
        return datetime.combine(self.size.date_of(day), time())


def make_world(size: Size, seed: int = 0) -> World:
    rng = np.random.default_rng(seed)
    places = rng.normal(0, CITY_RADIUS_KM, (len(PLACES), 2))
    return World(
        size,
        seed,
        _draw_users(size, places, rng),
        _draw_categories(size.categories, rng),
        places,
        taste=_draw_leaning(size, rng),
        talent=_draw_leaning(size, rng),
    )


def scrambled_ids(prefix: str, numbers: Counts, total: int) -> pl.Series:
    """Distinct text ids whose order says nothing about the numbers' order."""
    width = len(f"{total:x}") + 1
    mixed = (numbers + 1) * _ODD_STRIDE % 16**width
    digits = _HEX[mixed[:, None] >> 4 * np.arange(width) & 15]
    return prefix + pl.Series(digits.view(f"S{width}").ravel(), dtype=pl.Binary).cast(pl.String)


def _draw_users(size: Size, places: Floats, rng: np.random.Generator) -> pl.DataFrame:
    n = size.users
    behaviour = rng.choice(list(BEHAVIOURS), n, p=list(BEHAVIOURS.values()))
    home = places[rng.integers(len(places), size=n)] + rng.normal(0, 1, (n, 2))
    faulty = rng.random(n) < FAULTY_SENSOR_SHARE
    drifting = rng.random(n) < DRIFTING_SHARE
    newcomer = rng.random(n) < NEWCOMER_SHARE
    activity = rng.lognormal(0, 1.3, n)
    return pl.DataFrame(
        {
            "user_id": scrambled_ids("u", np.arange(n), n),
            "behaviour": behaviour,
            "skill": rng.normal(0, 0.9, n),
            # Bias is in units of a category's noise. Drift is the change over the whole run.
            "bias": rng.normal(0, np.where(faulty, 2.5, 0.3)),
            "bias_drift": drifting * rng.normal(0, 1.5, n),
            "skill_drift": drifting * rng.normal(-0.5, 1, n),
            "pet_label": rng.integers(60, size=n),
            "finishing": np.where(behaviour == "abandoning", rng.beta(3, 9, n), rng.beta(40, 2, n)),
            "seconds": np.where(behaviour == "too_fast", 1.2, rng.lognormal(np.log(70), 0.4, n)),
            "activity": activity / activity.mean(),
            # Some newcomers have signed up and never come.
            "joins_on_day": newcomer * rng.integers(1, size.days * 5 // 4 + 2, n),
            "blocked": rng.random(n) < BLOCKED_SHARE,
            "east": home[:, 0],
            "north": home[:, 1],
            "range_km": rng.lognormal(np.log(4), 0.5, n),
            "love_of_pay": rng.gamma(3, 0.35, n),
            "hour": rng.uniform(7, 21, n),
        }
    )


def _draw_categories(n: int, rng: np.random.Generator) -> pl.DataFrame:
    """Past nine, the topics come round again as `traffic_2` and so on."""
    rounds, topics = np.divmod(np.arange(n), len(TOPICS))
    names = [
        TOPICS[topic].name + (f"_{turn + 1}" if turn else "")
        for turn, topic in zip(rounds, topics, strict=True)
    ]
    share = rng.lognormal(0, 0.4, n)
    return pl.DataFrame(
        {
            "category": names,
            "topic": topics,
            "share": share / share.sum(),
            "hardness": rng.normal(0, 0.4, n),
            # What the whole crowd gets wrong alike, in units of noise. Only gold reveals it.
            "crowd_bias": rng.normal(0, 0.4, n),
        }
    )


def _draw_leaning(size: Size, rng: np.random.Generator) -> Leaning:
    categories = rng.normal(size=(size.categories, FACTORS))
    return Leaning(
        rng.normal(size=(size.users, FACTORS)),
        categories / np.linalg.norm(categories, axis=1, keepdims=True),
        rng.normal(size=min(size.users * size.categories, QUIRKS)),
    )
