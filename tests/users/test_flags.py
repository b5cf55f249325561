from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import crowdmatch
from support.made_up_users import (
    answer_rows,
    expert_rows,
    label_truths,
    labeller,
    labellers,
    sensors,
    spread_truths,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUTH = label_truths(100)
CROWD = labellers(TRUTH, [0.95, 0.9, 0.9, 0.85, 0.85])
NOON = datetime(2020, 1, 1, 12)
TASK = pl.col("task_id").cast(pl.Int64)
SECOND = timedelta(seconds=1)


def flagged(answers, **tables):
    rows = answer_rows(answers) if isinstance(answers, dict) else answers
    return crowdmatch.infer(rows, **tables).flags.select("user_id", "flag").rows()


def seconds(usual, **of_user):
    return pl.col("user_id").replace_strict(of_user, default=usual, return_dtype=pl.Int64) * SECOND


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("random", labeller(TRUTH, 0.5, 9)),
        ("contrary", labeller(TRUTH, 0.03, 9)),
        ("constant", ["c1"] * 100),
    ],
)
def test_bad_labels_are_flagged(flag, values):
    assert flagged(CROWD | {"bad": values}) == [("bad", flag)]


def test_the_evidence_is_in_words():
    answers = answer_rows(CROWD | {"bad": ["c1"] * 100})
    assert crowdmatch.infer(answers, gold=expert_rows(TRUTH)).flags["evidence"].item() == (
        "Gave 'c1' in 100 of 100 checked answers, "
        "including 50 of the 50 whose result was something else."
    )


def test_45_percent_of_five_classes_is_not_random():
    truth = label_truths(400, classes=5)
    given = labellers(truth, [0.95] * 4) | {"weak": labeller(truth, 0.45, 9)}
    assert flagged(given, gold=expert_rows(truth)) == []


def test_a_few_bad_answers_are_not_enough():
    assert flagged(CROWD | {"unlucky": labeller(TRUTH[:6], 0, 9)}) == []


def test_the_common_label_is_not_constant_when_the_rare_one_is_found():
    truth = ["rare" if task % 30 == 0 else "common" for task in range(600)]
    assert flagged(labellers(truth, [1, 0.99, 0.99, 0.98])) == []


def test_hard_tasks_accuse_nobody():
    truth = label_truths(300)
    easy = {
        user: values + [None] * 100 for user, values in labellers(truth[:200], [0.95] * 6).items()
    }
    hard = {f"h{seed}": [None] * 200 + labeller(truth[200:], 0.5, seed) for seed in range(4)}
    assert flagged(easy | hard, gold=expert_rows(truth)) == []


def test_many_ordinary_users_raise_no_flag_by_chance():
    rng = np.random.default_rng(0)
    task, user = np.repeat(np.arange(6000), 5), rng.integers(1500, size=30_000)
    value = np.where(rng.random(30_000) < 0.75, "yes", "no")
    assert flagged(pl.DataFrame({"task_id": task, "user_id": user, "value": value})) == []


def test_numbers_are_flagged_only_when_they_ignore_the_task():
    truth = spread_truths(80)
    given = sensors(truth, noise=[1] * 7 + [8], bias=[20] + [0] * 7)
    given |= {"guess": spread_truths(80, seed=5), "stuck": [65.0] * 80, "flip": 130 - truth}
    assert flagged(given) == [("flip", "contrary"), ("guess", "random"), ("stuck", "constant")]


def test_fifty_equal_answers_a_second_apart():
    bot = {"bot": ["c0"] * 50}
    timed = {"time": NOON + TASK * seconds(30, bot=1)}
    assert flagged(answer_rows(bot).with_columns(**timed)) == [("bot", "too_fast")]
    among_others = answer_rows(CROWD | bot).with_columns(**timed)
    assert flagged(among_others) == [("bot", "constant"), ("bot", "too_fast")]


def test_a_page_is_timed_as_a_whole():
    started = NOON + TASK // 10 * timedelta(hours=1)
    answers = answer_rows(CROWD).with_columns(started=started, time=started + seconds(300, u0=20))
    flags = crowdmatch.infer(answers).flags
    assert flags.select("user_id", "flag", "evidence").rows() == [
        (
            "u0",
            "too_fast",
            "Took 2.0 s an answer over 100 answers, where the typical user takes 30.0 s.",
        )
    ]


@pytest.mark.parametrize(
    "time",
    [
        pl.lit(NOON),
        NOON + TASK // 40 * timedelta(days=1),
        NOON + TASK * seconds(1),
        NOON + TASK * seconds(7200, u0=30),
    ],
    ids=["one time", "dates alone", "all are quick", "others drop in rarely"],
)
def test_is_not_too_fast(time):
    assert flagged(answer_rows(CROWD).with_columns(time=time)) == []


@pytest.mark.parametrize(("skipped", "flags"), [(10, [("quitter", "abandoning")]), (1, [])])
def test_abandoning(skipped, flags):
    skips = pl.DataFrame({"task_id": range(skipped), "user_id": "quitter", "event": "skip"})
    assert flagged(CROWD, events=skips) == flags
