"""Decide whether a category that states no kind holds labels or numbers."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Floats
from crowdmatch.settings import Settings

# Whole numbers this small are ratings or class codes.
LARGEST_PLAIN_CODE = 10
# So are a few larger ones that come up again and again, such as 10, 20 and 99.
FEW_CODES = 10
REPEATS_OF_A_CODE = 10
# With many codes, users often agree exactly, and a wrong code is no nearer than any other.
CODE_AGREEMENT = 0.25
CODE_MISS = 0.3
HEAPED_SHARE = 0.35
SAMPLE_ROWS = 100_000
NAMES_SHOWN = 8
READINGS = {"numeric": "numbers", "categorical": "labels"}
# Shown in place of a number, these say nothing about the kind.
NOT_A_READING = r"(?i)^[+-]?(nan|inf|infinity)$"


def as_number(text: pl.Series) -> pl.Series:
    """Null for anything but a finite number."""
    number = text.cast(pl.Float64, strict=False)
    return pl.select(pl.when(number.is_finite()).then(number)).to_series()


def decide_kinds(
    tasks: pl.DataFrame, tables: Iterable[pl.DataFrame], texts: pl.Series, settings: Settings
) -> tuple[pl.Series, dict[int, bool | None]]:
    """Per task, whether it is numeric, and the choice for each category, None if it holds words.

    The first of `tables` with rows in a category decides it. Each has task and value codes, in
    order of task, and `texts` is the value of each code.
    """
    stated = (tasks["kind"] == "numeric").alias("numeric")
    if not stated.has_nulls():
        return stated.fill_null(False), {}
    spans = (
        tasks.select("category", "kind", task=pl.int_range(pl.len(), dtype=pl.Int32))
        .filter(pl.col("kind").is_null())
        .group_by("category")
        .agg(first=pl.col("task").min(), last=pl.col("task").max())
        .sort("category")
    )
    choices: dict[int, bool | None] = {}
    for rows in tables:
        starts = rows["task"].search_sorted(spans["first"], side="left")
        ends = rows["task"].search_sorted(spans["last"], side="right")
        for category, start, end in zip(spans["category"], starts, ends, strict=True):
            if end > start and category not in choices:
                sample = rows.slice(start, min(end - start, SAMPLE_ROWS))
                text = texts.gather(sample["value"])
                choices[category] = _holds_numbers(sample["task"], text, settings)
    numeric = tasks["category"].is_in([code for code, choice in choices.items() if choice])
    return stated.fill_null(numeric), choices


def describe_kinds(guessed: Iterable[tuple[str, str, bool]]) -> list[str]:
    sentences = []
    for (kind, reading), other in zip(READINGS.items(), reversed(READINGS), strict=True):
        names = [name for name, told, is_noted in guessed if is_noted and told == kind]
        if names:
            more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
            sentences.append(
                f"Answers in {', '.join(names[:NAMES_SHOWN])}{more} were taken as {reading}; "
                f"if that is wrong, set kinds to {names[0]}={other}."
            )
    return sentences


def kinds_by_name(choices: Mapping[int, bool | None], categories: pl.Series) -> dict[str, str]:
    return {
        categories[code]: "numeric" if choices[code] else "categorical" for code in sorted(choices)
    }


def describe_flips(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Each maps categories to their kinds. More answers can change what a guess comes to."""
    return [
        f"Answers in {name} were taken as {READINGS[before[name]]} before, and are now taken as "
        f"{READINGS[kind]}; set kinds to {name}={before[name]} or {name}={kind} to fix its kind."
        for name, kind in now.items()
        if before.get(name, kind) != kind
    ]


def _holds_numbers(task: pl.Series, text: pl.Series, settings: Settings) -> bool | None:
    """None when the answers are plainly words."""
    number = as_number(text)
    readings = len(text) - int(text.str.contains(NOT_A_READING).sum())
    if not number.count() or 2 * number.count() < readings:
        return None
    if settings.method in ("mean", "median"):
        return True
    if 2 * text.str.contains(r"^0\d").sum() > len(text):
        return False
    return not _look_like_codes(task.filter(number.is_not_null()), number.drop_nulls())


def _look_like_codes(task: pl.Series, numbers: pl.Series) -> bool:
    number = numbers.to_numpy()
    # A stray typo does not turn class codes into measurements.
    if np.mean(number != np.round(number)) > 0.01:
        return False
    if np.mean(np.abs(number) <= LARGEST_PLAIN_CODE) >= 0.99:
        return True
    distinct = numbers.n_unique()
    few = distinct <= FEW_CODES and len(number) >= REPEATS_OF_A_CODE * distinct
    same_task = np.diff(task.to_numpy()) == 0
    gaps = np.abs(np.diff(number))
    within, between = gaps[same_task], gaps[~same_task]
    if not within.any() or not between.any():
        return few
    if np.mean(within == 0) < CODE_AGREEMENT:
        return False
    misses_are_far = np.median(within[within > 0]) > CODE_MISS * np.median(between[between > 0])
    return bool(few or (misses_are_far and _fill_their_range(number, distinct)))


def _fill_their_range(number: Floats, distinct: int) -> bool:
    """Codes count up without gaps, whereas people's estimates heap on round numbers."""
    low, high = np.quantile(number, [0.01, 0.99])
    heaped = np.mean(number[number != 0] % 5 == 0) > HEAPED_SHARE
    return bool(low >= 0 and 2 * distinct > high - low and not heaped)
