"""Numeric crowds drawn at random, to find where a method fails.

A user perceives a latent quantity with their own offset, gain and noise, and reports it on the
category's scale. Each trait in `TRAITS` is then switched on by chance. Little of this is what
`auto` assumes: noise may be skewed, bounded or tied to the task, and users need not be independent.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from crowdmatch.models.arrays import Counts, Floats, Mask

SCALES = ("linear", "log-normal", "counts", "bounded", "steps")
TRAITS = {
    "user bias": 0.6,
    "user gain": 0.4,
    "shared bias": 0.5,
    "hard tasks": 0.4,
    "drift": 0.15,
    "typos": 0.25,
    "wrong unit": 0.1,
    "habits": 0.2,
    "constant spammers": 0.15,
    "random spammers": 0.2,
    "copiers": 0.15,
}
"""The chance of each."""
MOST_ANSWERS = 6_000


@dataclass(frozen=True)
class NumberCrowd:
    answers: pl.DataFrame
    """With `task_id`, `user_id` and `value`. Task ids count from 0, in order of time."""
    truth: Floats
    scale: str
    traits: frozenset[str]

    def mean_and_median(self) -> tuple[Floats, Floats]:
        value = pl.col("value")
        tasks = self.answers.group_by("task_id").agg(mean=value.mean(), median=value.median())
        tasks = tasks.sort("task_id")
        return tasks["mean"].to_numpy(), tasks["median"].to_numpy()

    def error(self, estimate: Floats, scored: Mask | slice = slice(None)) -> float:
        """The mean absolute error, relative where truths span orders of magnitude.

        Whole truths can be hit exactly, so there 0.01 is added, to keep ratios of errors finite.
        """
        miss = np.abs(estimate - self.truth) / (self.truth if self.scale == "log-normal" else 1)
        return float(miss[scored].mean()) + 0.01 * (self.scale in ("counts", "steps"))


def draw_number_crowd(seed: int) -> NumberCrowd:
    rng = np.random.default_rng(seed)
    scale = str(rng.choice(SCALES))
    traits = frozenset(name for name, chance in TRAITS.items() if rng.random() < chance)
    task, user = _assign(rng)
    latent = _variates(rng, task.max() + 1)
    truth, value = _report(rng, scale, latent, _perceive(rng, traits, latent, task, user))
    if scale not in ("bounded", "steps"):
        value = _slip(rng, traits, value, user)
    value = _cheat(rng, traits, value, task, user)
    answers = pl.DataFrame({"task_id": task, "user_id": user, "value": value})
    return NumberCrowd(answers, truth, scale, traits)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _variates(rng: Generator, size: int) -> Floats:
    """From one family, picked at random, with mean 0 and a spread near 1."""
    families = [
        rng.normal(size=size),
        rng.uniform(-1.7, 1.7, size),
        rng.laplace(0, 0.7, size),
        (rng.gamma(4, size=size) - 4) / 2,
    ]
    return families[rng.integers(len(families))]


def _assign(rng: Generator) -> tuple[Counts, Counts]:
    """Who answers what: from a fixed panel to a long tail of users with one answer each."""
    each = round(_log_uniform(rng, 2, 12) if rng.random() < 0.85 else _log_uniform(rng, 12, 300))
    tasks = min(round(_log_uniform(rng, 20, 1_000)), MOST_ANSWERS // each)
    users = round(each * _log_uniform(rng, 1, 30))
    counts = np.full(tasks, each) if rng.random() < 0.6 else 1 + rng.poisson(each - 1, tasks)
    activity = rng.normal(0, rng.uniform(0, 1.5), users)
    rank = np.argsort(-activity - rng.gumbel(size=(tasks, users)), axis=1).argsort(axis=1)
    task, user = np.nonzero(rank < counts[:, None])
    return task, user


def _perceive(
    rng: Generator, traits: frozenset[str], latent: Floats, task: Counts, user: Counts
) -> Floats:
    noise = _log_uniform(rng, 0.05, 1.2)

    def per_user(spread: float) -> Floats:
        return spread * _variates(rng, user.max() + 1)[user]

    seen = latent[task]
    if "shared bias" in traits:
        own = rng.uniform(0, 0.8) * _variates(rng, len(latent))
        seen = (latent * rng.uniform(0.6, 1.15) + noise * (rng.normal(0, 0.7) + own))[task]
    if "user gain" in traits:
        seen = seen * np.exp(per_user(rng.uniform(0.05, 0.4)))
    if "user bias" in traits:
        seen = seen + per_user(noise * rng.uniform(0.2, 1.5))
    if "drift" in traits:
        seen = seen + per_user(2 * noise) * task / len(latent)
    spread = noise * np.exp(per_user(rng.uniform(0, 0.8)))
    if "hard tasks" in traits:
        spread = spread * rng.lognormal(0, 0.6, len(latent))[task]
    heavy = rng.random() < 0.25
    errors = rng.standard_t(rng.uniform(2, 4), len(task)) if heavy else _variates(rng, len(task))
    return np.asarray(seen + spread * errors)


def _report(rng: Generator, scale: str, latent: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """The truths and the answers, in the category's units."""
    both = np.concatenate([latent, seen])
    truth_is_whole = scale == "counts" or (scale == "steps" and rng.random() < 0.5)
    if scale == "linear":
        both = (both + rng.choice([0, 4, 50])) * _log_uniform(rng, 0.01, 1_000)
    elif scale == "log-normal":
        both = 1_000 * np.exp(np.clip(both * rng.uniform(0.3, 2), -20, 20))
    elif scale == "counts":
        both = np.maximum(both + rng.uniform(-1, 6), 0) ** 2 * _log_uniform(rng, 1, 20)
    elif scale == "bounded":
        both = np.clip(rng.uniform(10, 70) + 25 * both, 0, 100)
    else:
        top = rng.choice([3, 5, 7, 10])
        both = np.clip(1 + (top - 1) * (rng.uniform(0.35, 0.7) + both / 4), 1, top)
    truth, value = both[: len(latent)], both[len(latent) :]
    if scale not in ("linear", "log-normal"):
        step = rng.choice([1, 5, 10]) if scale == "bounded" else 1
        value = step * (value / step).round()
    return (truth.round() if truth_is_whole else truth), value


def _slip(rng: Generator, traits: frozenset[str], value: Floats, user: Counts) -> Floats:
    if "typos" in traits:
        slips = rng.random(len(value)) < rng.uniform(0.005, 0.08)
        value = value * np.where(slips, rng.choice([0.1, 10, 100, -1], len(value)), 1)
    if "wrong unit" in traits:
        value = value * np.where(_some_users(rng, user, 0.2), rng.choice([0.3, 2.2, 1_000]), 1)
    return value


def _cheat(
    rng: Generator, traits: frozenset[str], value: Floats, task: Counts, user: Counts
) -> Floats:
    favourites = rng.choice(value, user.max() + 1)
    favourite = favourites[user] if rng.random() < 0.7 else favourites[0]
    if "habits" in traits:
        value = np.where(rng.random(len(value)) < rng.uniform(0.1, 0.45), favourite, value)
    if "copiers" in traits:
        ring = _some_users(rng, user, 0.4)
        source = np.zeros(task.max() + 1)
        source[task[ring]] = value[ring]
        value = np.where(ring, source[task], value)
    if "random spammers" in traits:
        low, high = np.quantile(value, [0.02, 0.98], method="nearest")
        guess = rng.permutation(value) if rng.random() < 0.5 else rng.uniform(low, high, len(value))
        guess = guess.round() if (value == value.round()).all() else guess
        value = np.where(_some_users(rng, user, 0.4), guess, value)
    if "constant spammers" in traits:
        value = np.where(_some_users(rng, user, 0.4), favourite, value)
    return value


def _some_users(rng: Generator, user: Counts, most: float) -> Mask:
    """Per answer, whether its user is in a random group with up to `most` of the answers."""
    order = rng.permutation(user.max() + 1)
    share = np.cumsum(np.bincount(user)[order]) / len(user)
    return np.isin(user, order[share <= rng.uniform(most / 4, most)])
