"""Tell measurements from words, and from numbers that are only class codes."""

import numpy as np
import polars as pl

from crowdmatch.kinds import DEFAULT, methods_of
from crowdmatch.kinds.numeric import METHODS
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
# Shown in place of a number, these say nothing about the kind.
NOT_A_READING = r"(?i)^[+-]?(nan|inf|infinity)$"


def as_number(text: pl.Series) -> pl.Series:
    """Null for anything but a finite number."""
    number = text.cast(pl.Float64, strict=False)
    return number.scatter((~number.is_finite()).arg_true(), None) if number.count() else number


def holds_numbers(task: pl.Series, text: pl.Series, settings: Settings) -> bool | None:
    """None when the answers are plainly words."""
    number = as_number(text)
    if not (count := number.count()) or 2 * count < (~text.str.contains(NOT_A_READING)).sum():
        return None
    if settings.method in METHODS.keys() - methods_of(DEFAULT):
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
