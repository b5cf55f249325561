"""Crowds on which a model can go badly wrong."""

import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdmatch
from benchmarks.crowds.labels import draw_crowd, draw_recipe
from crowdmatch.inference.problems import cut_groups
from crowdmatch.kinds.categorical.models import auto, dawid_skene
from crowdmatch.kinds.categorical.models.auto import cvb
from crowdmatch.settings import Settings
from support.label_crowds import (
    LABEL_METHODS,
    assign,
    crowd_from,
    flagged,
    leaning_crowd,
    mixed_crowd,
    noisy,
)

SWAP = {"l0000": "l0001", "l0001": "l0000"}


def f1(crowd, result):
    rows = crowd.marked(result).with_columns(pl.col("label", "value") == "l0001")
    return 2 * (rows["label"] & rows["value"]).sum() / (rows["label"].sum() + rows["value"].sum())


@pytest.mark.parametrize("seed", range(30))
def test_a_random_crowd_is_never_far_below_both_baselines(seed):
    rng = np.random.default_rng(seed)
    crowd = draw_crowd(draw_recipe(rng), rng)
    results = [crowdmatch.infer(crowd.answers, method=name) for name in LABEL_METHODS[:3]]
    accuracy, rare_f1 = zip(*(crowd.scores(result.truths) for result in results), strict=True)
    assert accuracy[0] > min(accuracy[1:]) - 0.03
    assert crowd.rare_label is None or rare_f1[0] > min(rare_f1[1:]) - 0.15
    assert set(results[0].flags.filter(flag="copying")["user_id"]) <= set(crowd.copiers)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_not_inverted(seed):
    rng = np.random.default_rng(seed)
    truth = 1 * (rng.random(10_000) < 0.01)
    task, user = assign(rng, 10_000, 100, 3)
    label = rng.random(len(task)) < np.where(truth[task], 0.8, 0.03)
    crowd = crowd_from(task, user, 1 * label, truth)
    assert crowd.accuracy() >= crowd.accuracy("majority") - 0.0005


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_found_and_accuses_nobody(seed):
    rng = np.random.default_rng(seed)
    truth = 1 * (rng.random(10_000) < 0.01)
    task, user = assign(rng, 10_000, 100, 5)
    label = noisy(rng, truth[task], rng.uniform(0.7, 0.95, 100)[user], 2)
    crowd = crowd_from(task, user, label, truth)
    result = crowdmatch.infer(crowd.answers)
    assert f1(crowd, result) >= f1(crowd, crowdmatch.infer(crowd.answers, method="dawid_skene"))
    assert flagged(result) == []


@pytest.mark.parametrize("per_task", [2, 3])
def test_habitual_scores_do_not_take_over(per_task):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 10, 300)
    task, user = assign(rng, 300, 3, per_task)
    seen = np.clip(truth[task] + rng.normal(0, 0.6, len(task)).round(), 0, 9).astype(int)
    label = np.where(rng.random(len(task)) < 0.4, np.array([1, 4, 6])[user], seen)
    crowd = crowd_from(task, user, label, truth)
    result = crowdmatch.infer(crowd.answers)
    assert crowd.marked(result)["right"].mean() > crowd.accuracy("majority")
    assert result.truths["label"].value_counts()["count"].max() < 70
    assert result.truths.join(result.contributions, ["task_id", "label"], "anti").height < 10


def test_a_few_ratings_keep_to_the_scores_given():
    result = crowdmatch.infer(pl.read_csv(Path(__file__).with_name("ratings.csv")))
    assert result.truths.join(result.contributions, ["task_id", "label"], "anti").is_empty()
    assert not result.truths["settled"].any()


@pytest.mark.parametrize(("n_labels", "n_honest"), [(2, 1), (2, 200), (4, 10), (50, 10)])
def test_a_constant_spammer_beside_one_honest_answer(n_labels, n_honest):
    rng = np.random.default_rng(0)
    truth, task = rng.integers(0, n_labels, 1000), np.arange(1000).repeat(2)
    user = np.column_stack([np.zeros(1000, int), rng.integers(1, n_honest + 1, 1000)]).ravel()
    label = np.where(user == 0, 0, noisy(rng, truth[task], 0.9, n_labels))
    crowd = crowd_from(task, user, label, truth)
    result = crowdmatch.infer(crowd.answers)
    assert crowd.marked(result)["right"].mean() > 0.87
    assert result.flags.select("user_id", "flag").rows() == [("u0000", "constant")]


@pytest.mark.parametrize("method", ["auto", "dawid_skene"])
def test_stray_spellings_change_next_to_nothing(method):
    crowd = leaning_crowd()
    row = pl.int_range(pl.len())
    typo = pl.when(row % 300 == 0).then(pl.format("typo{}", row)).otherwise("value")
    clean, strays = (
        crowdmatch.infer(answers, method=method).truths["label"]
        for answers in (crowd.answers, crowd.answers.with_columns(value=typo))
    )
    assert (clean == strays).mean() > 0.98


@pytest.mark.parametrize("method", LABEL_METHODS)
def test_a_task_with_very_many_distinct_answers(method):
    users = pl.int_range(80_000, eager=True)
    value = "v" + users.clip(1).cast(pl.String)
    answers = pl.select(task_id=pl.lit("x"), user_id=users, value=value)
    assert crowdmatch.infer(answers, method=method).truths["label"].item() == "v1"


@pytest.mark.parametrize("method", LABEL_METHODS)
def test_options_that_nobody_chose_take_no_room_in_a_fit(method):
    crowd = mixed_crowd(n_tasks=300, per_task=3, n_labels=1000)
    options = [f"l{number:04}" for number in range(1000)]
    tasks = crowd.truth.select("task_id", options=pl.lit(options))
    (group,) = cut_groups(
        crowdmatch.infer(crowd.answers, tasks, method=method)._snapshot, Settings()
    )
    tracemalloc.start()
    fit = group.kind.fit(group.problem, Settings(method=method))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 1000 * 1.5
    seconded = np.bincount(group.problem.task, group.problem.label == fit.label.repeat(3)) > 1
    assert fit.confidence[seconded].mean() > 0.5


@pytest.mark.parametrize("method", ["auto", "dawid_skene"])
def test_a_solver_at_its_cap_says_so(method, monkeypatch):
    answers = mixed_crowd().answers
    assert crowdmatch.infer(answers, method=method).quality["converged"].item()
    monkeypatch.setattr(cvb, "MAX_STEPS", 1)
    monkeypatch.setattr(dawid_skene, "MAX_STEPS", 1)
    assert not crowdmatch.infer(answers, method=method).quality["converged"].item()


def test_gold_that_overturns_the_crowd_is_announced():
    crowd = mixed_crowd(n_labels=2)
    gold = crowd.truth.head(25)
    assert not crowdmatch.infer(crowd.answers, gold=gold).warnings
    result = crowdmatch.infer(crowd.answers, gold=gold.with_columns(pl.col("value").replace(SWAP)))
    assert crowd.marked(result)["right"].mean() < 0.2
    assert "overturned the crowd" in result.warnings[0]


def test_the_vote_stands_against_a_model_that_fits_no_better(monkeypatch):
    crowd = mixed_crowd(n_labels=2)
    monkeypatch.setattr(auto, "first_vote", lambda candidates, _: 1 / (candidates.votes + 0.01))
    result = crowdmatch.infer(crowd.answers)
    assert crowd.marked(result)["right"].mean() == crowd.accuracy("majority")
    assert "The vote stands" in result.warnings[0]


def test_a_much_better_fit_overturns_clear_votes():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 500)
    task, user = assign(rng, 500, 9, 9)
    crowd = crowd_from(task, user, np.where(user < 6, 0, noisy(rng, truth[task], 0.9, 2)), truth)
    result = crowdmatch.infer(crowd.answers)
    assert crowd.marked(result)["right"].mean() > 0.93
    assert not result.warnings


@pytest.mark.parametrize(("per_task", "share"), [(3, 0), (3, 0.005), (2, 0.01)])
def test_one_false_alarm_does_not_win(per_task, share):
    rng = np.random.default_rng(1)
    truth = 1 * (rng.random(3000) < share)
    task, user = assign(rng, 3000, 30, per_task)
    label = rng.random(len(task)) < np.where(truth[task], 0.8, 0.03)
    assert crowd_from(task, user, 1 * label, truth).accuracy() > 0.99


def test_many_alike_users_with_few_answers_each():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 3000)
    task, user = assign(rng, 3000, 1000, 3)
    crowd = crowd_from(task, user, noisy(rng, truth[task], 0.7, 2), truth)
    assert crowd.accuracy() > crowd.accuracy("majority") - 0.015


def test_gold_in_another_spelling_teaches_nothing_and_is_announced():
    crowd = mixed_crowd(n_labels=2)
    result = crowdmatch.infer(
        crowd.answers, gold=crowd.truth.head(30).with_columns(pl.col("value") == "l0001")
    )
    assert crowd.marked(result)["right"].mean() > crowd.accuracy() - 0.01
    assert "a label that no user ever gave, such as 'false'" in result.warnings[0]


def test_reviews_of_close_calls_do_not_turn_the_rest_around():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 3000)
    task, user = assign(rng, 3000, 100, 4)
    # Everyone sees a fifth of the tasks the wrong way round, and half of the users lean.
    label = noisy(rng, noisy(rng, truth, 0.8, 2)[task], 0.8, 2)
    crowd = crowd_from(task, user, label | (user % 2 * (rng.random(len(task)) < 0.7)), truth)
    reviews, before = crowd.truth.clear(), 0
    for _ in range(5):
        result = crowdmatch.infer(crowd.answers, reviews=reviews, review_budget=90, audit_share=0)
        right = crowd.marked(result)["right"].mean()
        assert right > before - 0.02
        queued = crowd.truth.join(result.review_queue, "task_id", "semi")
        reviews, before = pl.concat([reviews, queued]), right


def test_careful_users_on_a_rare_class_are_not_taken_for_constant():
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(5000) < 0.002)
    task, user = assign(rng, 5000, 60, 2)
    crowd = crowd_from(task, user, noisy(rng, truth[task], np.where(user < 25, 0.5, 1), 2), truth)
    assert crowd.accuracy() > crowd.accuracy("majority") - 0.03
