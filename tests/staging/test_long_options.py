"""Long lists of options are worked on in slices, and those that nobody gave are only counted."""

import json
from itertools import chain

import polars as pl
import pytest

from crowdmatch.api import infer_snapshot
from crowdmatch.readers import slices
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames

TASKS, OPTIONS = 12, 150
COLUMNS = ["task_id", "category", "user_id", "value", "options"]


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


@pytest.mark.parametrize("most_named", [0, 2 * OPTIONS])
def test_stand_ins_do_not_depend_on_other_categories(monkeypatch, most_named):
    """Otherwise they would depend on how the categories are cut into partitions."""
    monkeypatch.setattr("crowdmatch.staging.options.MOST_NAMED_OPTIONS", most_named)
    rows = pl.DataFrame(
        {"task_id": f"t{n}", "category": category, "user_id": "ann", "value": f"k{7 * n}"}
        | {"options": [f"k{n + place}" for place in range(OPTIONS)]}
        for n, category in enumerate("aabbbc")
    ).vstack(pl.DataFrame([["t9", "d", "ann", "k3", None]], COLUMNS, orient="row"))

    def staged(rows):
        frames = {"answers": rows["task_id", "user_id", "value"]}
        snapshot = stage_frames(frames | {"tasks": rows.drop("user_id", "value")}, Settings())
        options = snapshot.values["label"].gather(snapshot.tasks["options"].explode())
        return options.to_list(), snapshot.long_options.to_list()

    options, in_full = zip(*map(staged, rows.partition_by("category")), strict=True)
    assert staged(rows) == ([*chain(*options)], [*chain(*in_full)])
