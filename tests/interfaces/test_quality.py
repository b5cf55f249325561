"""The `quality` table, and the way from a fit's warnings to whoever reads the results."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.inference.quality import MOST_WARNINGS, convergence_notes
from crowdmatch.kinds.categorical.models import majority
from support.commands import SAMPLE, write
from support.label_crowds import known, mixed_crowd, said
from support.made_up_users import answer_rows, infer_numbers, sensors, spread_truths

WARNING = "Gold overturned the crowd."


def plain_alpha(tasks, distance):
    """From the definition, pair by pair."""
    tasks = [values for values in tasks if len(values) > 1]
    everything = [value for values in tasks for value in values]

    def disagreement(values):
        return sum(distance(a, b) for a, b in permutations(values, 2)) / (len(values) - 1)

    return 1 - sum(map(disagreement, tasks)) / disagreement(everything)


def values_by_task(answers):
    return answers.group_by("task_id").agg("value")["value"].to_list()


def test_agreement_on_labels_is_nominal_alpha():
    answers = mixed_crowd(n_tasks=80, n_labels=4).answers.sample(fraction=0.5, seed=0)
    expected = plain_alpha(values_by_task(answers), lambda a, b: a != b)
    assert crowdmatch.infer(answers).quality["agreement"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e90, 0), (1, 1e9)])
def test_agreement_on_numbers_is_interval_alpha_on_any_scale(unit, origin):
    answers = answer_rows(sensors(spread_truths(60), [5, 10, 20, 20])).sample(fraction=0.6, seed=0)
    answers = answers.cast({"value": pl.Float64})
    expected = plain_alpha(values_by_task(answers), lambda a, b: (a - b) ** 2)
    moved = answers.with_columns(pl.col("value") * unit + origin)
    result = crowdmatch.infer(moved, method="mean")
    assert result.quality["agreement"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "given",
    [{"a": [0.1, 0.7]}, {"a": [0.1] * 7, "b": [0.1] * 7, "c": [0.1] * 7}, {"a": [0], "b": [0]}],
)
def test_agreement_is_null_without_pairs_or_variety(given):
    assert infer_numbers(given).quality["agreement"].item() is None
    as_labels = crowdmatch.infer(answer_rows(given), kinds={"*": "categorical"})
    assert as_labels.quality["agreement"].item() is None


def test_a_row_sums_up_a_category_and_kind():
    answers = said({"1": "a:cat b:cat", "2": "a:cat b:dog", "3": "a:dog", "4": "a:2.5 b:3.5"})
    kinds = ["categorical"] * 3 + ["numeric", "categorical"]
    tasks = pl.DataFrame({"task_id": range(1, 6), "category": list("xxxxy"), "kind": kinds})
    result = crowdmatch.infer(answers, tasks, known({"1": "cat", "5": "owl"}), known({"2": "dog"}))
    assert result.quality.select("category", "kind", "tasks", "checked").rows() == [
        ("x", "categorical", 3, 2),
        ("x", "numeric", 1, 0),
        ("y", "categorical", 1, 1),
    ]
    confidence = result.truths.filter(category="x")["confidence"].mean()
    assert result.quality["expected_error"].gather([0, 2]).to_list() == pytest.approx(
        [1 - confidence, 0]
    )


@pytest.mark.parametrize(
    ("method", "cap"),
    [
        ("glad", "kinds.categorical.models.glad.MAX_STEPS"),
        ("efusion", "kinds.categorical.models.glad.MAX_STEPS"),
        ("urp", "models.coordinate_descent.MAX_ROUNDS"),
        ("crh", "models.coordinate_descent.MAX_ROUNDS"),
        ("urp", "models.users.factorisation.MAX_ROUNDS"),
    ],
)
def test_a_solver_at_its_cap_says_so(command, monkeypatch, tmp_path, method, cap):
    def converged():
        done = command("infer", SAMPLE, "--out", "out", "--method", method).ok()
        everywhere = pl.read_parquet(tmp_path / "out" / "quality.parquet")["converged"].all()
        assert ("did not converge" in done.out) != everywhere
        return everywhere

    assert converged()
    monkeypatch.setattr(f"crowdmatch.{cap}", 1)
    assert not converged()


def test_a_night_notes_a_solver_at_its_cap(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("crowdmatch.models.coordinate_descent.MAX_ROUNDS", 1)
    assert "did not converge" in cli("run", SAMPLE, "--home", "home", "--method", "crh").ok().out
    assert "not converged" in (tmp_path / "home" / "latest" / "report.html").read_text()


@pytest.fixture
def wary_vote(monkeypatch):
    """The vote, with a warning wherever there is a cat."""
    vote = majority.fit

    def fit(problem, settings):
        warnings = (WARNING,) if "cat" in problem.label_names else ()
        return replace(vote(problem, settings), warnings=warnings)

    monkeypatch.setattr(majority, "fit", fit)


@pytest.fixture
def logs(tmp_path):
    write(tmp_path / "logs" / "tasks.csv", "task_id,category", "1,pets", "2,sky")
    write(tmp_path / "logs" / "answers.csv", "task_id,user_id,value", "1,a,cat", "2,a,blue")
    return tmp_path / "logs"


def test_a_night_with_a_warning_needs_a_look_everywhere(cli, wary_vote, logs, tmp_path):
    summary = cli("run", logs, "--home", "home", "--method", "majority").ok().out
    night = tmp_path / "home" / "latest"
    assert json.loads((night / "manifest.json").read_text())["warnings"] == [f"pets: {WARNING}"]
    status = cli("status", "--home", "home").ok().out
    for text in (summary, status, (night / "report.html").read_text()):
        assert f"pets: {WARNING}" in text
        assert "needs a look" in text
    assert "Healthy" not in status
    assert not json.loads(cli("status", "--home", "home", "--json").ok().out)["healthy"]

    cli("run", logs, "--home", "home", "--method", "glad").ok()
    assert "Healthy" in cli("status", "--home", "home").ok().out


def test_infer_prints_and_keeps_its_warnings(command, wary_vote, logs, tmp_path):
    for method, warnings in (("majority", [f"pets: {WARNING}"]), ("glad", [])):
        done = command("infer", logs, "--out", "out", "--method", method).ok()
        assert (f"pets: {WARNING}" in done.out) == bool(warnings)
        assert json.loads((tmp_path / "out" / "summary.json").read_text())["warnings"] == warnings


def test_many_categories_give_few_warnings_and_one_note(wary_vote):
    n = MOST_WARNINGS + 200
    tasks = pl.DataFrame({"task_id": range(n + 1), "category": np.minimum(range(n + 1), n - 1)})
    answers = tasks.select("task_id", user_id=pl.lit("a"), value=pl.lit("cat"))
    result = crowdmatch.infer(answers, tasks, method="majority")
    assert len(result.warnings) == MOST_WARNINGS + 1
    assert result.warnings[0] == f"{n - 1}: {WARNING}"
    assert "200 more" in result.warnings[-1]
    (note,) = convergence_notes(result.quality.with_columns(converged=False))
    assert f"in {n - 1}, 0, 1 and {n - 3} more" in note
