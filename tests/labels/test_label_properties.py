"""Properties that hold for any table of labels."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import crowdmatch
from support.label_crowds import LABEL_METHODS, known, mixed_crowd

TASKS = st.sampled_from([f"t{number}" for number in range(12)])
USERS = st.sampled_from(list("abcdef"))
LABELS = st.sampled_from(["cat", "dog", "owl", "yes", "no"])
ANSWERS = st.dictionaries(st.tuples(TASKS, USERS), LABELS, min_size=1, max_size=50)
CHECKS = st.dictionaries(TASKS, LABELS, max_size=3)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=15)


def infer(answers, gold, reviews, method, rename=str):
    rows = [(rename(task), rename(user), rename(label)) for (task, user), label in answers.items()]
    gold, reviews = (
        known({rename(task): rename(label) for task, label in checks.items()}) if checks else None
        for checks in (gold, reviews)
    )
    table = pl.DataFrame(rows, schema=["task_id", "user_id", "value"], orient="row")
    return crowdmatch.infer(table, gold=gold, reviews=reviews, method=method)


def mirror(name):
    """A renaming that reverses the order of the letters and digits, and undoes itself."""
    plain = "abcdefghijklmnopqrstuvwxyz0123456789"
    return name.translate(str.maketrans(plain, plain[25::-1] + plain[:25:-1]))


@pytest.mark.parametrize("method", LABEL_METHODS)
@seeded
@given(ANSWERS, CHECKS, CHECKS)
def test_outputs_are_finite_and_renaming_changes_only_ties(method, answers, gold, reviews):
    result = infer(answers, gold, reviews, method)
    truths, shares = result.truths, result.contributions
    assert truths["confidence"].is_between(0, 1, closed="right").all()
    assert truths["difficulty"].is_finite().all()
    assert shares["credit"].is_between(0, 1).all()
    assert shares["weight"].is_between(0, 1).all()
    assert result.review_queue["gain"].is_finite().all()

    backward = dict(reversed(answers.items()))
    renamed = infer(backward, gold, reviews, method, mirror).truths
    for row in truths.iter_rows(named=True):
        other = renamed.filter(task_id=mirror(row["task_id"])).row(0, named=True)
        assert other["confidence"] == pytest.approx(row["confidence"], abs=1e-4)
        assert other["label"] == mirror(row["label"]) or row["confidence"] < 0.5001


@pytest.mark.parametrize("method", LABEL_METHODS)
def test_shuffled_rows_give_the_same_bits(method):
    crowd = mixed_crowd()
    ordered, shuffled = (
        crowdmatch.infer(answers, reviews=crowd.truth.head(20), method=method)
        for answers in (crowd.answers, crowd.answers.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(ordered.truths, shuffled.truths, check_exact=True)
    assert_frame_equal(ordered.review_queue, shuffled.review_queue, check_exact=True)
