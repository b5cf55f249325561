from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.models.users.win_chance import win_chance
from support.made_up_users import (
    answer_rows,
    by_task,
    expert_rows,
    label_truths,
    labeller,
    labellers,
    profile,
    sensors,
    spread_truths,
)
from support.public_data import public_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUTH = label_truths(100)
CROWD = labellers(TRUTH, [0.95, 0.9, 0.85, 0.8, 0.75])


def width(row):
    return row["high"] - row["low"]


def in_categories(*names, each=100):
    return pl.DataFrame({"task_id": range(each * len(names)), "category": np.repeat(names, each)})


def quiz(accuracy, questions, seed=0):
    """Gold tasks for users 0, 1 and so on. `accuracy` is users by categories, NaN where untried."""
    rng = np.random.default_rng(seed)
    chance = np.repeat(accuracy, questions, axis=1)
    user, task = np.nonzero(~np.isnan(chance))
    value = np.where(rng.random(len(user)) < chance[user, task], "right", "wrong")
    tasks = in_categories(*(f"k{column}" for column in range(accuracy.shape[1])), each=questions)
    answers = pl.DataFrame({"task_id": task, "user_id": user, "value": value})
    return answers, tasks, tasks.select("task_id", value=pl.lit("right"))


def matrix(result, column):
    rows = result.reliability.sort(pl.col("user_id").cast(pl.Int64), "category")
    return rows[column].to_numpy().reshape(rows["user_id"].n_unique(), -1)


@pytest.mark.parametrize("others", [[], [0.7, 0.8, 0.9], [1, 1, 1]])
def test_a_long_record_is_no_worse_and_surer(others):
    truth = label_truths(1000)
    given = {"long": labeller(truth, 0.9, 8), "short": labeller(truth[:10], 0.9, 9)}
    result = crowdmatch.infer(
        answer_rows(given | labellers(truth, others)), gold=expert_rows(truth)
    )
    long, short = profile(result, "long"), profile(result, "short")
    assert long["reliability"] >= short["reliability"]
    assert width(long) < width(short)
    assert long["accuracy"] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("label", ["c0", "c1"])
def test_one_answer_leaves_a_user_near_the_prior(label):
    result = crowdmatch.infer(answer_rows(CROWD | {"new": [label]}))
    new = profile(result, "new")
    assert new["reliability"] == pytest.approx(0.5, abs=0.16)
    assert width(new) > max(0.3, width(profile(result, "u2")))
    assert not new["imputed"]
    assert result.flags.is_empty()


@pytest.mark.parametrize("tasks", [1, 30])
def test_gold_that_nobody_chose_costs_reliability(tasks):
    answers = answer_rows(dict.fromkeys("abc", TRUTH[:tasks]))
    before, after = (crowdmatch.infer(answers, gold=expert_rows(gold)) for gold in ([], ["c1"]))
    assert by_task(after)["label"][0] == "c1"
    assert profile(after, "a")["reliability"] < profile(before, "a")["reliability"]


def test_answers_that_nobody_checked_prove_nothing():
    given = CROWD | {"alone": [None] * 100 + ["c0", "c1"] * 50}
    result = crowdmatch.infer(answer_rows(given), users=pl.DataFrame({"user_id": ["idle"]}))
    assert profile(result, "alone")["reliability"] == profile(result, "idle")["reliability"]


def selections(closes_at):
    events = pl.DataFrame({"task_id": range(10), "user_id": "late", "event": "select"})
    tasks = in_categories("birds", "trees").with_columns(closes_at=closes_at)
    events = events.with_columns(time=datetime(2027, 1, 1, 23, 58))
    return crowdmatch.infer(answer_rows(CROWD), tasks, events=events, at=datetime(2027, 1, 2))


def test_finishing_nothing_is_evidence_against():
    result = selections(closes_at=datetime(2027, 1, 1, 23, 59))
    late = profile(result, "late", "birds")
    assert (late["imputed"], late["completion_ratio"], late["answers"]) == (False, 0, 0)
    assert late["abandoned"] == 10
    assert late["high"] < 0.25
    assert profile(result, "late", "trees")["reliability"] < 0.25


def test_a_task_that_is_still_open_is_no_failure():
    late = profile(selections(closes_at=datetime(2027, 1, 8)), "late", "birds")
    assert (late["imputed"], late["completion_ratio"]) == (True, None)
    assert late["reliability"] == pytest.approx(0.5)


def test_a_contrary_user_is_unreliable_and_does_no_harm():
    given = labellers(TRUTH, [1, 0.95, 0.95, 0.9]) | {"contrary": labeller(TRUTH, 0, 9)}
    result = crowdmatch.infer(answer_rows(given))
    assert profile(result, "contrary")["high"] < 0.2
    assert by_task(result)["label"].to_list() == TRUTH


def test_an_easy_category_does_not_win():
    skill = np.random.default_rng(0).normal(0, 0.5, (150, 1))
    result = crowdmatch.infer(*quiz(1 / (1 + np.exp(-skill - [3, 0.5])), questions=40))
    easy, hard = matrix(result, "accuracy").mean(axis=0)
    assert easy > hard + 0.25
    assert matrix(result, "reliability").mean(axis=0) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("questions", [3, 20])
def test_intervals_cover_nine_users_in_ten(questions):
    accuracy = np.random.default_rng(1).beta(6, 2, (2000, 1))
    result = crowdmatch.infer(*quiz(accuracy, questions))
    true = win_chance(accuracy, accuracy.mean())
    assert 0.85 < np.mean((matrix(result, "low") < true) & (true < matrix(result, "high"))) < 0.95


def test_imputation_learns_which_categories_go_together():
    rng = np.random.default_rng(2)
    accuracy = np.repeat(rng.uniform(0.4, 0.95, (400, 2)), 3, axis=1)
    hidden = np.arange(400)[:, None] % 6 == np.arange(6)
    result = crowdmatch.infer(*quiz(np.where(hidden, np.nan, accuracy), questions=25))
    true, low, high = (
        win_chance(accuracy, accuracy.mean()),
        matrix(result, "low"),
        matrix(result, "high"),
    )
    assert (matrix(result, "imputed") == hidden).all()
    assert np.std((matrix(result, "accuracy") - accuracy)[hidden]) < 0.5 * np.std(accuracy)
    assert np.mean(((low < true) & (true < high))[hidden]) > 0.85
    assert (high - low)[hidden].mean() > (high - low)[~hidden].mean()


def test_renaming_categories_changes_nothing():
    answers, tasks, gold = quiz(np.random.default_rng(3).uniform(0.3, 1, (30, 7)), questions=5)
    mirrored = tasks.with_columns(pl.col("category").reverse())
    before, after = (matrix(crowdmatch.infer(answers, t, gold), "high") for t in (tasks, mirrored))
    assert after[:, ::-1] == pytest.approx(before)


def test_old_evidence_fades():
    given = CROWD | {"improved": labeller(TRUTH[:70], 0.4, 7) + TRUTH[70:]}
    day = pl.col("task_id").cast(pl.Int64) * timedelta(days=1)
    answers = answer_rows(given).with_columns(time=datetime(2020, 1, 1) + day)
    lasting, fading = (
        profile(crowdmatch.infer(answers, gold=expert_rows(TRUTH), half_life_days=days), "improved")
        for days in (None, 7)
    )
    assert lasting["accuracy"] < 0.65 < 0.85 < fading["accuracy"]
    assert width(fading) > width(lasting)


def test_a_category_may_hold_both_kinds_or_nothing():
    readings = sensors(spread_truths(100), [0.5, 1, 1, 1, 4]).values()
    given = {user: [*CROWD[user], *more] for user, more in zip(CROWD, readings, strict=True)}
    kind = np.repeat(["categorical", "numeric", "numeric"], 100)
    tasks = in_categories("both", "both", "unused").with_columns(kind=kind)
    result = crowdmatch.infer(answer_rows(given), tasks)
    best, worst, unused = (
        profile(result, *pair) for pair in [("u0", "both"), ("u4", "both"), ("u0", "unused")]
    )
    assert best["answers"] == 200
    assert best["accuracy"] > worst["accuracy"]
    assert best["error"] < worst["error"]
    assert best["reliability"] > unused["reliability"] > 0.5 > worst["reliability"]
    assert (unused["imputed"], unused["accuracy"], unused["error"]) == (True, None, None)


def test_without_any_answers_everyone_is_average():
    users = pl.DataFrame({"user_id": ["b", "a"]})
    rows = crowdmatch.infer(answer_rows({}), in_categories("y", "x"), users=users).reliability
    assert rows.select("user_id", "category").rows() == [(u, c) for u in "ab" for c in "xy"]
    assert rows["reliability"].to_list() == pytest.approx([0.5] * 4)


@pytest.mark.parametrize(("name", "most"), [("spisa", 0.168), ("science_gk", 0.107)])
def test_imputes_a_hidden_category_of_real_users(name, most):
    folder = public_data(f"skills/{name}")
    answers, tasks, truth = (
        pl.read_parquet(folder / f"{table}.parquet") for table in ("answers", "tasks", "truth")
    )
    answers = answers.join(tasks, on="task_id").join(truth, on="task_id", suffix="_true")
    hide = pl.col("user_id") % 5 == pl.col("category").rank("dense") - 1
    shown = answers.filter(~hide).select("task_id", "user_id", "value")
    cells = (
        answers.filter(hide)
        .group_by(pl.col("user_id").cast(pl.String), "category")
        .agg(share=(pl.col("value") == pl.col("value_true")).mean())
        .join(crowdmatch.infer(shown, tasks, truth).reliability, on=["user_id", "category"])
    )
    assert ((cells["accuracy"] - cells["share"]) ** 2).mean() ** 0.5 < most
