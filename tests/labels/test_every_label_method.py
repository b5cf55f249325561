"""What every label method must do."""

import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdmatch
from crowdmatch.kinds.categorical.models import chunks
from support.label_crowds import (
    LABEL_METHODS,
    MODELS,
    agreeing,
    known,
    mixed_crowd,
    said,
    truth_of,
)

every_method = pytest.mark.parametrize("method", LABEL_METHODS)


@every_method
def test_a_tie_gives_one_label_in_either_order_and_leads_the_queue(method):
    rows = said({"x": "p:cat q:dog", **agreeing()})
    results = [crowdmatch.infer(table, method=method) for table in (rows, rows.reverse())]
    assert_frame_equal(results[0].truths, results[1].truths)
    assert truth_of(results[0], "x")["confidence"] == pytest.approx(0.5, abs=0.12)
    assert results[0].review_queue["task_id"][0] == "x"


@every_method
def test_a_lone_answer_wins_with_modest_confidence(method):
    truth = truth_of(crowdmatch.infer(said({"x": "a:dog"}), method=method), "x")
    assert truth["label"] == "dog"
    assert 0.5 < truth["confidence"] < 0.9
    assert not truth["settled"]


@every_method
@pytest.mark.parametrize("n_users", [3, 2000])
def test_full_agreement_stays_below_certainty(method, n_users):
    tasks = {
        str(task): " ".join(f"{user}:{'ab'[task % 2]}" for user in range(n_users))
        for task in range(6)
    }
    truths = crowdmatch.infer(said(tasks), method=method).truths
    assert truths["label"].to_list() == list("ababab")
    assert truths["confidence"].is_between(0.8, 1, closed="left").all()


@every_method
def test_gold_that_nobody_chose_wins_and_costs_reliability(method):
    answers = said({"x": "a:dog b:dog", **agreeing(10)})
    before = crowdmatch.infer(answers, method=method)
    after = crowdmatch.infer(answers, gold=known({"x": "bird"}), method=method)
    truth = truth_of(after, "x")
    assert (truth["label"], truth["confidence"], truth["source"]) == ("bird", 1, "gold")
    assert after.contributions.filter(task_id="x")["credit"].to_list() == [0, 0]
    lost = before.reliability["reliability"] - after.reliability["reliability"]
    assert (lost[:2] > 0).all()


@every_method
def test_gold_overrules_thousands_of_answers(method):
    crowd = " ".join(f"{user}:dog" for user in range(3000))
    answers = said({"x": crowd, "y": crowd + " z:cat"})
    result = crowdmatch.infer(answers, gold=known({"x": "cat"}), method=method)
    assert truth_of(result, "x")["label"] == "cat"
    assert result.truths["confidence"].is_between(0, 1).all()


@every_method
def test_a_review_against_the_crowd_wins_or_gets_a_second_look(method):
    answers = said({"x": "a:dog b:dog c:dog", **agreeing()})
    result = crowdmatch.infer(answers, reviews=known({"x": "cat"}), method=method)
    truth = truth_of(result, "x")
    assert truth["answers"] == 3
    assert truth["label"] == "cat" or result.review_queue["task_id"][0] == "x"


@every_method
def test_gold_and_reviews_need_no_answers(method):
    result = crowdmatch.infer(
        said({"x": "a:dog"}).clear(),
        gold=known({"g": "cat"}),
        reviews=known({"r": "dog"}),
        method=method,
    )
    assert result.truths.select("label", "source").rows() == [("cat", "gold"), ("dog", "review")]
    assert 0.9 < truth_of(result, "r")["confidence"] < 0.99


@every_method
def test_a_yes_no_task_among_cats_and_dogs_gets_yes_or_no(method):
    contrary = {
        task: f"{row} d:{'dog' if 'a:cat' in row else 'cat'}" for task, row in agreeing().items()
    }
    answers = said({**contrary, "x": "a:yes b:no", "y": "d:yes", "z": "d:maybe"})
    result = crowdmatch.infer(answers, method=method)
    assert {truth_of(result, task)["label"] for task in "xy"} <= {"yes", "no"}
    assert truth_of(result, "z")["label"] == "maybe"


@every_method
def test_two_menus_in_one_category_are_both_learnt(method):
    answers = said(agreeing() | agreeing(labels=("red", "blue")))
    truths = crowdmatch.infer(answers, method=method).truths
    by_a = truths.join(answers.filter(user_id="a"), on="task_id")
    assert (by_a["label"] == by_a["value"]).all()


@every_method
def test_a_label_stays_within_the_declared_options(method):
    contrary = {
        str(task): "a:cat b:cat d:dog" if task % 2 else "a:owl b:owl d:cat" for task in range(40)
    }
    tasks = pl.DataFrame({"task_id": ["x", "y"], "options": ["dog|fox", "dog"]})
    answers = said({**contrary, "x": "d:dog", "y": "d:dog"})
    result = crowdmatch.infer(answers, tasks, method=method)
    assert truth_of(result, "x")["label"] in {"dog", "fox"}
    assert truth_of(result, "y")["label"] == "dog"


@every_method
@pytest.mark.parametrize("shared", ["{task}_other", "none"])
def test_thousands_of_labels_fit_in_little_memory(method, shared):
    tasks = {
        str(
            task
        ): f"u{task % 50}:p{task} v{task % 40}:p{task} w{task % 30}:{shared.format(task=task)}"
        for task in range(3000)
    }
    answers = said(tasks)
    crowdmatch.infer(answers.head(90), method=method)  # Compiles outside the measurement.
    tracemalloc.start()
    truths = crowdmatch.infer(answers, method=method).truths
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (truths["label"] == "p" + truths["task_id"]).all()
    assert peak < 1000 * answers.height


@every_method
def test_a_rare_class_that_never_wins_a_vote_stays_possible(method):
    answers = said({**agreeing(), "x": "a:cat b:cat c:owl", "y": "a:dog b:dog c:owl"})
    result = crowdmatch.infer(answers, method=method)
    assert (result.contributions.filter(label="owl")["credit"] > 0).all()
    checked = crowdmatch.infer(
        answers, reviews=known({"x": "owl"}), expert_accuracy=1, method=method
    )
    assert truth_of(checked, "x")["label"] == "owl"


@every_method
def test_settled_follows_the_setting(method):
    truths = crowdmatch.infer(mixed_crowd().answers, method=method, settled_confidence=0.8).truths
    assert (truths["settled"] == (truths["confidence"] >= 0.8)).all()
    assert 0 < truths["settled"].mean() < 1


@every_method
def test_threads_do_not_change_a_bit(method, monkeypatch):
    monkeypatch.setattr(chunks, "LEAST_ANSWERS", 100)
    crowd = mixed_crowd()
    one, four = (
        crowdmatch.infer(crowd.answers, gold=crowd.truth.head(30), method=method, threads=threads)
        for threads in (1, 4)
    )
    assert_frame_equal(one.truths, four.truths, check_exact=True)
    assert_frame_equal(one.contributions, four.contributions, check_exact=True)


@pytest.mark.parametrize("method", MODELS)
def test_chunks_add_up_to_the_whole(method, monkeypatch):
    answers = mixed_crowd().answers
    whole = crowdmatch.infer(answers, method=method).truths
    monkeypatch.setattr(chunks, "LEAST_ANSWERS", 100)
    assert_frame_equal(crowdmatch.infer(answers, method=method).truths, whole)


@pytest.mark.parametrize("method", MODELS)
def test_a_model_beats_the_vote_on_a_mixed_crowd(method):
    crowd = mixed_crowd()
    assert crowd.accuracy(method) > crowd.accuracy("majority") + 0.03


@pytest.mark.parametrize("method", MODELS)
def test_better_users_get_more_of_the_say(method):
    result = crowdmatch.infer(mixed_crowd().answers, method=method)
    say = result.contributions.group_by("user_id").agg(pl.col("weight").mean()).sort("user_id")
    assert np.corrcoef(say["weight"], np.arange(say.height))[0, 1] > 0.9


@pytest.mark.parametrize("method", MODELS)
def test_a_contrary_user_is_turned_around(method):
    tasks = {
        str(task): "a:yes b:yes c:yes d:no" if task % 2 else "a:no b:no c:no d:yes"
        for task in range(30)
    }
    result = crowdmatch.infer(said({**tasks, "x": "d:yes", "y": "a:no d:yes"}), method=method)
    assert [truth_of(result, task)["label"] for task in ("0", "1", "x", "y")] == [
        "no", "yes", "no", "no"
    ]  # fmt: skip
    assert result.reliability.filter(user_id="d")["reliability"].item() < 0.3


@pytest.mark.parametrize("method", MODELS)
def test_one_user_who_passes_gold_beats_two_who_fail(method):
    def row(task):
        right, wrong = ("cat", "dog") if task % 2 else ("dog", "cat")
        return f"a:{right} b:{wrong} c:{wrong}"

    gold = known({str(task): "cat" if task % 2 else "dog" for task in range(10)})
    answers = said({str(task): row(task) for task in range(11)})
    assert truth_of(crowdmatch.infer(answers, gold=gold, method=method), "10")["label"] == "dog"


@pytest.mark.parametrize("method", ["auto", "efusion"])
def test_reviews_turn_around_a_crowd_that_is_mostly_wrong(method):
    crowd = mixed_crowd(n_labels=2)
    opposite = crowd.truth.with_columns(
        pl.col("value").replace({"l0000": "l0001", "l0001": "l0000"})
    )
    wrong_crowd = replace(crowd, truth=opposite)
    assert wrong_crowd.accuracy(method) < 0.15
    assert wrong_crowd.accuracy(method, reviews=opposite.head(120)) > 0.85
