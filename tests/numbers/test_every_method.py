"""What every method for numbers does."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import crowdmatch
from support.made_up_users import (
    answer_rows,
    by_task,
    estimates,
    expert_rows,
    infer_numbers,
    profile,
    sensors,
    spread_truths,
)

pytestmark = [
    pytest.mark.parametrize("method", ["auto", "mean", "median", "crh", "urp"]),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

TRUTH = spread_truths(120)
CROWD = sensors(TRUTH, noise=[0.5, 1, 1, 1, 2, 4])
ROUNDED = {user: values.round() for user, values in CROWD.items()}
EXACT = {"a": TRUTH.round(), "b": TRUTH.round(), "c": ROUNDED["s5"]}


def assert_sound(result):
    truths = result.truths
    for table in (truths, result.reliability, result.review_queue, result.contributions):
        numbers = table.select(pl.selectors.float())
        assert all(column.drop_nulls().is_finite().all() for column in numbers)
    assert truths["estimate"].null_count() == 0
    assert truths.select(pl.col("estimate").is_between("low", "high").all()).item()
    assert result.contributions["credit"].is_between(0, 1).all()
    assert result.reliability.select(pl.col("reliability").is_between("low", "high").all()).item()


def test_beats_a_typical_user(method):
    error = np.abs(estimates(infer_numbers(CROWD, method=method)) - TRUTH).mean()
    assert error < 0.9 * np.abs(CROWD["s1"] - TRUTH).mean()


def test_intervals_cover_the_truth(method):
    truths = by_task(infer_numbers(CROWD, method=method))
    assert pl.Series(TRUTH).is_between(truths["low"], truths["high"]).mean() > 0.85
    assert (truths["high"] - truths["low"]).median() < 5


def test_a_precise_user_ranks_above_a_noisy_one(method):
    result = infer_numbers(CROWD, method=method)
    precise, noisy = profile(result, "s0"), profile(result, "s5")
    assert precise["reliability"] > noisy["reliability"]
    assert precise["error"] < noisy["error"] / 2
    assert precise["accuracy"] is None


def test_gold_is_kept_even_without_answers(method):
    truths = by_task(infer_numbers({"a": [1.5], "b": [2.5]}, gold=[9.1, -3], method=method))
    assert truths.select("estimate", "low", "high", "settled").rows() == [
        (9.1, 9.1, 9.1, True),
        (-3, -3, -3, True),
    ]


def test_a_review_is_followed(method):
    result = infer_numbers(CROWD, reviews=TRUTH[:5], method=method)
    assert estimates(result)[:5].tolist() == TRUTH[:5].tolist()


@pytest.mark.parametrize(
    ("answers", "gold", "reviews"),
    [
        ({"a": [65]}, [], []),
        ({"a": [0, 0], "b": [0, 0], "c": [0, 0]}, [0], []),
        ({"a": [1, 2, 3]}, [], [None, 7]),
        ({}, [4], [None, 5]),
        ({"a": [1, 1e300], "b": [2, 3], "c": [2.5, -1e300], "d": [1e-300, 4]}, [2], []),
    ],
    ids=["one answer", "identical", "one user", "no answers", "huge"],
)
def test_little_or_odd_data_is_sound(method, answers, gold, reviews):
    assert_sound(infer_numbers(answers, gold, reviews, method=method))


NUMBERS = st.none() | st.integers(-3, 3) | st.floats(-1e12, 1e12)
ROW = st.lists(NUMBERS, max_size=5)


@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(st.dictionaries(st.sampled_from("abcd"), ROW), ROW, ROW)
def test_nothing_is_ever_nan(method, answers, gold, reviews):
    assert_sound(infer_numbers(answers, [*gold, 1], reviews, method=method))


@pytest.mark.parametrize("crowd", [CROWD, ROUNDED, EXACT], ids=["smooth", "rounded", "exact"])
@pytest.mark.parametrize(("scale", "shift"), [(1.8, 32), (-0.001, 0), (1e6, -7e7)])
def test_shifting_and_scaling_carry_through(method, crowd, scale, shift):
    gold = TRUTH[:12].round()
    before = infer_numbers(crowd, gold, method=method)
    moved = {user: values * scale + shift for user, values in crowd.items()}
    after = infer_numbers(moved, gold * scale + shift, method=method)

    def width(result):
        return (by_task(result)["high"] - by_task(result)["low"]).to_numpy()

    assert (estimates(after) - shift) / scale == pytest.approx(estimates(before), abs=1e-5)
    assert width(after) / abs(scale) == pytest.approx(width(before), abs=1e-5)
    for column, factor in {"reliability": 1, "bias": scale, "error": abs(scale)}.items():
        expected = before.reliability[column].to_numpy()
        assert after.reliability[column].to_numpy() / factor == pytest.approx(expected, abs=1e-5)


def test_row_order_and_threads_change_no_bit(method):
    answers, gold = answer_rows(CROWD), expert_rows(TRUTH[:10])
    shuffled = answers.sample(fraction=1, shuffle=True, seed=1)
    first = crowdmatch.infer(answers, gold=gold, method=method, threads=1)
    second = crowdmatch.infer(shuffled, gold=gold, method=method, threads=3)
    assert_frame_equal(first.truths, second.truths, check_exact=True)
    assert_frame_equal(first.reliability, second.reliability, check_exact=True)


def test_renaming_changes_nothing(method):
    gold = [*TRUTH[:10], *[None] * 110]
    renamed = {f"x{9 - place}": values[::-1] for place, values in enumerate(ROUNDED.values())}
    before = infer_numbers(ROUNDED, gold, method=method)
    after = infer_numbers(renamed, gold[::-1], method=method)
    assert estimates(after)[::-1] == pytest.approx(estimates(before))
    assert profile(after, "x9")["reliability"] == pytest.approx(
        profile(before, "s0")["reliability"]
    )
