"""True values, and what users make of them. A label is held as its place in the topic's list."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts, Floats
from crowdmatch.simulator.topics import TOPICS
from crowdmatch.simulator.world import World

# How much rarer each label is than the one before it.
LABEL_SKEW = 1.4
USUAL_SKILL = 1.7
# Of the answers that are guesses, those that fall for the task's decoy or the user's pet label.
DECOY_SHARE = 0.45
PET_SHARE = 0.2
TYPO_SHARE = 0.01
NOISE_DEGREES_OF_FREEDOM = 3

_LABEL_COUNT = np.array([len(topic.labels) for topic in TOPICS])
_FIRST_LABEL = np.cumsum(_LABEL_COUNT) - _LABEL_COUNT
_LABELS = pl.Series([label for topic in TOPICS for label in topic.labels])
_TYPICAL, _SPREAD, _NOISE, _RELATIVE = (
    np.array([getattr(topic, name) for topic in TOPICS])
    for name in ("typical", "spread", "noise", "relative")
)


def draw_truths(topic: Counts, rng: np.random.Generator) -> Floats:
    label = np.floor(rng.random(len(topic)) ** LABEL_SKEW * _LABEL_COUNT[topic])
    number = _moved(_TYPICAL[topic], _SPREAD[topic] * rng.normal(size=len(topic)), topic)
    return np.where(_LABEL_COUNT[topic] > 0, label, number)


def wrong_values(truth: Floats, topic: Counts, rng: np.random.Generator) -> Floats:
    """Another label, or a number that is well off."""
    count = np.maximum(_LABEL_COUNT[topic], 2)
    label = (truth + rng.integers(1, count)) % count
    number = _moved(truth, 4 * _NOISE[topic] * rng.choice([-1, 1], len(topic)), topic)
    return np.where(_LABEL_COUNT[topic] > 0, label, number)


def draw_answers(world: World, work: pl.DataFrame, day: int) -> Floats:
    """An answer for each row of `work`, which holds a user's and a task's hidden columns."""
    rng = world.random("answers", day)
    topic = work["topic"].to_numpy()
    progress = day / world.size.days
    talent = world.talent.of(work["user"].to_numpy(), work["category_code"].to_numpy())
    ability = (work["skill"] + progress * work["skill_drift"] - work["difficulty"]).to_numpy()
    ability = ability + 0.7 * talent
    return np.where(
        _LABEL_COUNT[topic] > 0,
        _label_answers(work, ability, rng),
        _number_answers(work, ability, progress, rng),
    )


def as_text(values: Floats, topic: Counts) -> pl.Series:
    is_label = _LABEL_COUNT[topic] > 0
    labels = _LABELS.gather(np.where(is_label, _FIRST_LABEL[topic] + values, 0).astype(np.int64))
    rounded = np.where(_RELATIVE[topic], values.round(2), values.round(1))
    return labels.zip_with(pl.Series(is_label), pl.Series(rounded).cast(pl.String))


def _label_answers(work: pl.DataFrame, ability: Floats, rng: np.random.Generator) -> Floats:
    n, topic, truth = work.height, work["topic"].to_numpy(), work["truth"].to_numpy()
    count = np.maximum(_LABEL_COUNT[topic], 1)
    pet, anything, guess = work["pet_label"].to_numpy() % count, rng.integers(count), rng.random(n)
    # All users share a task's decoy, so on a hard task they are wrong together.
    guessed = np.select(
        [guess < DECOY_SHARE, guess < DECOY_SHARE + PET_SHARE],
        [work["decoy"].to_numpy(), pet],
        anything,
    )
    seen = np.where(rng.logistic(size=n) < USUAL_SKILL + ability, truth, guessed)
    return _by_behaviour(work, seen, careless=anything, constant=pet, contrary=(seen + 1) % count)


def _number_answers(
    work: pl.DataFrame, ability: Floats, progress: float, rng: np.random.Generator
) -> Floats:
    n, topic = work.height, work["topic"].to_numpy()
    offset = (work["bias"] + progress * work["bias_drift"] + work["shared_error"]).to_numpy()
    noise = rng.standard_t(NOISE_DEGREES_OF_FREEDOM, n) * np.exp(-0.35 * ability)
    seen = _moved(work["truth"].to_numpy(), _NOISE[topic] * (offset + noise), topic)
    seen *= np.where(rng.random(n) < TYPO_SHARE, rng.choice([0.1, 10], n), 1)
    return _by_behaviour(
        work,
        seen,
        careless=draw_truths(topic, rng),
        constant=_TYPICAL[topic],
        contrary=np.abs(2 * _TYPICAL[topic] - seen),
    )


def _by_behaviour(
    work: pl.DataFrame,
    seen: Floats,
    careless: Floats | Counts,
    constant: Floats | Counts,
    contrary: Floats,
) -> Floats:
    given = {"random": careless, "too_fast": careless, "constant": constant, "contrary": contrary}
    return np.select(
        [(work["behaviour"] == name).to_numpy() for name in given], list(given.values()), seen
    )


def _moved(number: Floats, step: Floats, topic: Counts) -> Floats:
    return np.where(_RELATIVE[topic], number * np.exp(step.clip(-5, 5)), number + step)
