import json
import subprocess
import sys

import pytest

from crowdmatch.errors import InputError
from crowdmatch.explain import explain_task, explain_user, render_task, render_user
from support.night_folders import cell, given_night, shown, text_everywhere, truth


@pytest.fixture
def night(tmp_path):
    """User 7 matches the crowd twice, and misses a gold task and a crowd result."""
    said = [("1", "cat", 0.9), ("2", "cat", 0.9), ("3", "dog", 0.0), ("4", "dog", 0.2)]
    rejected = ['{"user_id":"7","value":""}', '{"user_id":"77","value":""}', "5,7,cat,extra", None]
    return given_night(
        tmp_path,
        truths=[truth("1"), truth("2"), truth("3", confidence=1.0, source="gold"), truth("4")],
        contributions=[
            {"task_id": task, "user_id": user, "label": label, "weight": 0.5, "credit": credit}
            for task, label, credit in said
            for user in ("7", "8")
        ],
        reliability=[
            cell("7", 0.4, category="birds", answers=0, imputed=True),
            cell("7", 0.3, answers=4, completion_ratio=0.8),
            cell("8", 0.9),
            cell("9", 0.0, answers=0, imputed=True),
        ],
        preferences=[{"user_id": "7", "category": "pets", "preference": 0.65}],
        flags=[{"user_id": "7", "category": "pets", "flag": "too_fast", "evidence": "1 s each"}],
        rejects=[
            {"file": "answers.csv", "line": line, "reason": "bad", "row": row}
            for line, row in enumerate(rejected)
        ],
    )


def test_the_evidence_behind_each_category(night):
    user = explain_user(night, "7")
    pets, birds = user["categories"]
    assert json.loads(json.dumps(user, allow_nan=False)) == user
    assert list(pets) == [
        *("category", "reliability", "low", "high", "accuracy", "error", "bias", "answers"),
        *("completion_ratio", "imputed", "abandoned", "preference", "typical_reliability"),
        *("agreement", "checked", "checked_agreement"),
    ]
    assert (pets["agreement"], pets["checked"], pets["checked_agreement"]) == (0.5, 1, 0)
    assert (pets["typical_reliability"], pets["preference"]) == pytest.approx((0.6, 0.65))
    assert (birds["imputed"], birds["agreement"], birds["checked"]) == (True, None, 0)


def test_the_costliest_answers_come_first(night):
    costly = explain_user(night, "7")["costly_answers"]
    assert [(row["task_id"], row["result_label"], row["source"]) for row in costly] == [
        ("3", "cat", "gold"),
        ("4", "cat", "crowd"),
    ]


def test_a_rejected_row_must_hold_the_whole_id(night):
    assert [row["line"] for row in explain_user(night, "7")["rejects"]] == [0, 2]


def test_a_user_whose_every_row_was_rejected_is_still_explained(night):
    user = explain_user(night, "77")
    assert (user["answers"], user["reject_count"]) == (0, 1)
    assert "answers.csv:1" in shown(render_user(user))


def test_the_terminal_shows_flags_and_marks_what_is_imputed(night):
    text = shown(render_user(explain_user(night, "7")))
    for expected in ("4 answers counted, in 1 category", "1 s each", "*0.40", "0% of 1", "80%"):
        assert expected in text


def test_an_unknown_user(night, tmp_path):
    with pytest.raises(InputError, match="no user '08'; did you mean '8'"):
        explain_user(night, "08")
    with pytest.raises(InputError, match=r"no user ''\.$"):
        explain_user(given_night(tmp_path / "empty"), "")


def test_users_text_is_neither_markup_nor_an_escape_sequence(tmp_path):
    text = "[/red]:smile:\x1b[2J\x9b\u202e\n"
    night = text_everywhere(tmp_path, text)
    printed = shown(render_user(explain_user(night, text)))
    printed += shown(render_task(explain_task(night, text)))
    assert r"[/red]:smile:\x1b[2J\x9b\u202e\n" in printed
    assert not set(printed) & {"\x1b", "\x9b", "\u202e"}


def test_explaining_loads_none_of_the_heavy_libraries():
    code = "import sys, crowdmatch.explain; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"duckdb", "numba", "prefect", "scipy", "sklearn"} & set(loaded)
