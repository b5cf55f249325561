"""Long lists of options are worked on in slices, and those that nobody gave are only counted."""

import json

import polars as pl
import pytest

from crowdmatch.api import infer_snapshot
from crowdmatch.readers import slices
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames

TASKS, OPTIONS = 12, 150


@pytest.mark.parametrize("spell", [list, "|".join, json.dumps])
@pytest.mark.parametrize("shift", [0, 7, OPTIONS])
@pytest.mark.parametrize("most_named", [0, 10**6])
def test_each_task_keeps_its_own_options(monkeypatch, spell, shift, most_named):
    monkeypatch.setattr("crowdmatch.staging.options.MOST_NAMED_OPTIONS", most_named)
    monkeypatch.setattr(slices, "SLICE_BYTES", 3000)
    lists = [[f"Kind {shift * task + n}" for n in range(OPTIONS)] for task in range(TASKS)]
    ids = [f"t{task:02}" for task in range(TASKS)]
    tasks = pl.DataFrame({"task_id": [*ids, "free"], "options": [*map(spell, lists), None]})
    answers = pl.DataFrame(
        {"task_id": task, "user_id": user, "value": value}
        for task, options in zip(ids, lists, strict=True)
        for user, value in {"a": options[-1], "b": options[0].upper(), "c": "Kind -1"}.items()
    )
    settings = Settings(review_budget=TASKS)
    snapshot = stage_frames({"answers": answers, "tasks": tasks}, settings)
    assert snapshot.tasks["options"].list.len().to_list() == [None, *[OPTIONS] * TASKS]
    assert most_named or len(snapshot.values) <= OPTIONS + 2 * TASKS
    result = infer_snapshot(snapshot, settings)
    assert result.truths["label"].str.to_lowercase().str.starts_with("kind").all()
    assert result.rejects["line"].to_list() == list(range(3, 3 * TASKS + 1, 3))
    assert result.truths["answers"].to_list() == [2] * TASKS
    shown = [sorted(map(str.lower, options)) for options in result.task_details["options"]]
    assert shown == [sorted(map(str.lower, options)) for options in lists]
