from datetime import datetime

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.kinds.kind import calibration_error
from support.label_crowds import (
    agreeing,
    assign,
    crowd_from,
    known,
    leaning_crowd,
    mixed_crowd,
    said,
    truth_of,
)
from support.public_data import public_label_sets


def against_two(tasks):
    """User a says cat or dog, and b and c say the other."""
    return {
        task: "a:cat b:dog c:dog" if number % 2 else "a:dog b:cat c:cat"
        for number, task in enumerate(tasks)
    }


def answers_of(user, answers):
    return answers.filter(user_id=user).select("task_id", "value")


@pytest.mark.parametrize(("per_task", "n_labels"), [(2, 2), (3, 3), (7, 2), (5, 10), (4, 60)])
def test_confidence_and_credit_mean_what_they_say(per_task, n_labels):
    crowd = mixed_crowd(n_tasks=2000, per_task=per_task, n_labels=n_labels)
    result = crowdmatch.infer(crowd.answers)
    rows = crowd.marked(result)
    assert calibration_error(rows["confidence"], rows["right"]) < 0.09
    settled = rows.filter("settled")
    assert settled["right"].sum() >= 0.95 * settled.height
    given = result.contributions.join(crowd.truth, on="task_id")
    assert calibration_error(given["credit"], given["label"] == given["value"]) < 0.09


@pytest.mark.parametrize("per_task", [1, 2, 3])
def test_few_answers_a_task_do_no_worse_than_a_vote(per_task):
    crowd = mixed_crowd(per_task=per_task)
    assert crowd.accuracy() >= crowd.accuracy("majority") - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_users_who_lean_toward_one_label_do_not_take_over(seed):
    crowd = leaning_crowd(seed)
    assert crowd.accuracy() > crowd.accuracy("majority") + 0.1
    assert crowd.accuracy() > crowd.accuracy("dawid_skene") - 0.02


def test_a_new_user_alone_is_not_overruled_by_a_common_label():
    cats = {str(task): "a:cat b:cat c:cat" for task in range(200)}
    truth = truth_of(crowdmatch.infer(said({**cats, **agreeing(4), "x": "new:dog"})), "x")
    assert truth["label"] == "dog"
    assert truth["confidence"] < 0.92


def test_ten_gold_tasks_overturn_a_majority_that_is_wrong_on_hundreds():
    answers = said(against_two(map(str, range(300))))
    by_a = answers_of("a", answers)
    truths = crowdmatch.infer(answers, gold=by_a.head(10)).truths.join(by_a, on="task_id")
    assert (truths["label"] == truths["value"]).all()


def test_one_surprising_gold_task_does_not_overturn_a_crowd():
    answers = said({"g": "a:dog b:dog c:dog", "x": "a:dog b:dog c:dog"})
    assert truth_of(crowdmatch.infer(answers, gold=known({"g": "cat"})), "x")["label"] == "dog"


def test_close_calls_that_all_went_wrong_do_not_overturn_the_clear_ones():
    close = {f"close{task}": "a:cat b:cat c:cat d:dog e:dog" for task in range(25)}
    clear = {
        str(task): " ".join(f"{user}:{('cat', 'dog')[task % 2]}" for user in "abcde")
        for task in range(200)
    }
    answers = said(close | clear)
    truths = crowdmatch.infer(answers, gold=known(dict.fromkeys(close, "dog"))).truths
    by_d = truths.join(answers_of("d", answers), on="task_id")
    assert (by_d["label"] == by_d["value"]).all()


def test_gold_reveals_a_mistake_that_the_whole_crowd_shares():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 1000)
    task, user = assign(rng, 1000, 20, 7)
    # The second label is missed more often than not, by everyone.
    label = rng.random(len(task)) < np.where(truth[task], 0.4, 0.03)
    crowd = crowd_from(task, user, label.astype(int), truth)
    assert crowd.accuracy("majority") < 0.7
    assert crowd.accuracy(gold=crowd.truth.head(100)) > 0.85


def test_a_record_elsewhere_decides_a_new_category():
    answers = said({**against_two(map(str, range(20))), "x": "a:red b:blue c:blue"})
    tasks = pl.DataFrame({"task_id": ["x"], "category": ["colours"]})
    gold = answers_of("a", answers).head(20)
    assert truth_of(crowdmatch.infer(answers, tasks, gold), "x")["label"] == "red"
    alone = answers.filter(task_id="x")
    assert truth_of(crowdmatch.infer(alone, tasks), "x")["label"] == "blue"


def test_a_record_with_numbers_breaks_a_tie_between_labels():
    readings = {str(task): f"a:{task + 9.5} b:{task + 0.1} c:{task + 0.2}" for task in range(30)}
    tasks = pl.DataFrame({"task_id": ["x", "y"], "category": "colours"})
    result = crowdmatch.infer(said({**readings, "x": "a:blue b:red", "y": "a:red b:blue"}), tasks)
    assert [truth_of(result, task)["label"] for task in "xy"] == ["red", "blue"]


def test_old_evidence_fades():
    old = {f"old{task}": f"a:{'xy'[task % 2]} b:{'yx'[task % 2]}" for task in range(24)}
    new = {f"new{task}": f"a:{'xy'[task % 2]} b:{'yx'[task % 2]}" for task in range(8)}
    is_old = pl.col("task_id").str.starts_with("old")
    answers = said({**old, **new, "open": "a:x b:y"}).with_columns(
        time=pl.when(is_old).then(datetime(2026, 1, 1)).otherwise(datetime(2026, 12, 1))
    )
    right_then = answers_of("a", answers.filter(is_old))
    right_now = answers_of("b", answers.filter(pl.col("task_id").str.starts_with("new")))
    gold = pl.concat([right_then, right_now])
    assert truth_of(crowdmatch.infer(answers, gold=gold), "open")["label"] == "x"
    assert truth_of(crowdmatch.infer(answers, gold=gold, half_life_days=30), "open")["label"] == "y"


def test_accuracy_and_calibration_on_the_public_sets():
    accuracy, calibration = [], []
    for file in public_label_sets():
        answers, truth = pl.read_parquet(file), pl.read_parquet(file.with_stem("truth"))
        auto, *others = (
            crowdmatch.infer(answers, method=method)
            .truths.join(truth, on="task_id")
            .with_columns(right=pl.col("label") == pl.col("value"))
            for method in ("auto", "majority", "dawid_skene")
        )
        assert auto["right"].mean() >= max(rows["right"].mean() for rows in others) - 0.025, file
        accuracy.append(auto["right"].mean())
        calibration.append(calibration_error(auto["confidence"], auto["right"]))
    assert np.mean(accuracy) >= 0.837
    assert np.mean(calibration) <= 0.08


def test_categories_without_answers_leave_no_record():
    tasks = pl.DataFrame({"task_id": ["g", "n"], "category": ["colours", "heat"]})
    tasks = tasks.with_columns(kind=pl.Series(["categorical", "numeric"]))
    answers = said(agreeing())
    beside = crowdmatch.infer(answers, tasks, known({"g": "red", "n": "21.5"})).truths
    assert beside.filter(source="crowd").equals(crowdmatch.infer(answers).truths)
