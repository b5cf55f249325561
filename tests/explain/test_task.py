import json

import pytest

from crowdmatch.errors import InputError
from crowdmatch.explain import explain_task, render_task
from crowdmatch.explain.task import TaskExplanation
from support.night_folders import cell, given_night, queued, shown, truth


def answers(*given):
    rows = [dict(zip(("user_id", "label", "weight"), row, strict=True)) for row in given]
    return [row | {"task_id": "1", "credit": 0.5} for row in rows]


@pytest.mark.parametrize(
    ("given", "source", "expected"),
    [
        ([("a", "cat", 1.0)], "crowd", "The only user said 'cat'"),
        ([("a", "cat", 0.5), ("b", "cat", 0.5)], "crowd", "All 2 users said 'cat'"),
        ([("a", "cat", 0.5), ("b", "dog", 0.5)], "crowd", "level in number and weight"),
        (
            [("a", "cat", 0.4), ("b", "cat", 0.3), ("c", "dog", 0.3)],
            "crowd",
            "most answers, and 70% of the weight against 30%",
        ),
        (
            [("a", "cat", 0.8), ("b", "dog", 0.1), ("c", "dog", 0.1)],
            "crowd",
            "more weight: 80% of the weight against 20%",
        ),
        ([("a", "cat", 0.3), ("b", "dog", 0.7)], "crowd", "weight alone did not decide"),
        ([("a", "dog", 1.0)], "gold", "stands whatever users say. Nobody said 'cat'"),
        ([("a", "dog", 1.0)], "crowd", "A label that nobody gave can win"),
        ([("a", "dog", 1.0)], "review", "follows that review"),
    ],
)
def test_the_reason_fits_the_case(tmp_path, given, source, expected):
    result = truth("1", answers=len(given), source=source)
    night = given_night(tmp_path, truths=[result], contributions=answers(*given))
    assert expected in " ".join(explain_task(night, "1")["why"])


def test_each_answer_comes_with_its_user_in_this_category(tmp_path):
    night = given_night(
        tmp_path,
        truths=[truth("1", answers=2)],
        contributions=answers(("a", "dog", 0.3), ("b", "cat", 0.7)),
        reliability=[cell("a", 0.2), cell("a", 0.9, category="birds"), cell("b", 0.8)],
        flags=[{"user_id": "a", "category": "pets", "flag": "random", "evidence": ""}],
        review_queue=[queued(1, "2"), queued(2, "1"), queued(3, "3")],
    )
    task = explain_task(night, "1")
    assert task.keys() == TaskExplanation.__annotations__.keys()
    assert json.loads(json.dumps(task, allow_nan=False)) == task
    assert [(a["user_id"], a["weight"], a["reliability"], a["flags"]) for a in task["answers"]] == [
        ("b", 0.7, 0.8, []),
        ("a", 0.3, 0.2, ["random"]),
    ]
    assert "Number 2 of 3 in the review queue" in shown(render_task(task))


def test_a_typo_among_numbers_is_named(tmp_path):
    given = {"task_id": "1", "user_id": list("abcd"), "number": [64.8, 65.1, 65.0, 650.0]}
    result = truth("1", None, None, kind="numeric", estimate=65.0, low=64.0, high=66.0, answers=4)
    night = given_night(
        tmp_path,
        truths=[result],
        contributions=given | {"weight": [0.3, 0.3, 0.39, 0.01], "credit": 0.5},
    )
    text = shown(render_task(explain_task(night, "1")))
    assert "Result: 65, with a 90% interval of 64 to 66" in text
    assert "from 64.8 to 650, with a median of 65.05" in text
    assert "down to 1.0% for 650 from d" in text


def test_tasks_without_answers(tmp_path):
    waiting = {
        "task_id": "2",
        "category": "pets",
        "needed": 3,
        "offers": 1,
        "expected_answers": 0.2,
    }
    night = given_night(
        tmp_path, truths=[truth("1", answers=0, source="gold")], open_tasks=[waiting]
    )
    assert "No user has answered it" in shown(render_task(explain_task(night, "1")))
    assert "needs 3 more answers, and is offered to 1 user" in shown(
        render_task(explain_task(night, "2"))
    )


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("7", "'007'"), ("TASK-12 ", "'task-12'"), ("tusk-12", "'task-12'"), ("(*", r"'\(\*'\.$")],
)
def test_an_unknown_id_suggests_close_ones(tmp_path, typed, hint):
    night = given_night(tmp_path, truths=[truth("007"), truth("task-12")])
    with pytest.raises(InputError, match=hint):
        explain_task(night, typed)
