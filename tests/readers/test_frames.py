import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.schemas import INPUTS
from crowdmatch.settings import Settings
from support.reading import read_frame

ANSWERS = {"task": [7, 8], "worker": [" a", "b "], "label": ["cat", "None"]}


def read(frame, table="answers", **settings):
    frame = pl.DataFrame(frame) if isinstance(frame, dict) else frame
    return read_frame(frame, table, Settings(**settings))


def answers(batch):
    return batch.rows.select("task_id", "user_id", "value").rows()


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(ANSWERS),
        pl.LazyFrame(ANSWERS),
        pl.DataFrame(ANSWERS).to_arrow(),
        pd.DataFrame(ANSWERS),
        pd.DataFrame(ANSWERS, index=[5, 3]),
        pd.DataFrame(ANSWERS).astype({"task": float, "label": "category"}),
        pd.DataFrame(ANSWERS | {"task": [7, "8"]}),
        pd.DataFrame(ANSWERS).set_index(["worker", "task"]),
        pd.DataFrame(ANSWERS).set_index(["worker", "task"])["label"],
    ],
)
def test_every_kind_of_frame_reads_alike(frame):
    batch = read(frame)
    assert answers(batch) == [("7", "a", "cat"), ("8", "b", "None")]
    assert batch.rows.schema == INPUTS["answers"].read_schema
    assert batch.rows["line"].to_list() == [1, 2]


@pytest.mark.parametrize("table", INPUTS)
def test_empty_tables_keep_their_schema(table):
    for frame in (INPUTS[table].empty(), pl.DataFrame(), pd.DataFrame()):
        rows = read(frame, table).rows
        assert (rows.height, rows.schema) == (0, INPUTS[table].read_schema)


def test_gold_may_be_a_series_by_task():
    gold = read(pd.Series({1: "cat", 2: "dog"}, name="true_label"), "gold")
    assert gold.rows.select("task_id", "value").rows() == [("1", "cat"), ("2", "dog")]


def test_true_label_is_the_gold_and_label_is_the_answer():
    both = ANSWERS | {"true_label": ["x", "y"]}
    assert read(both).rows["value"].to_list() == ["cat", "None"]
    assert read(both, "gold").rows["value"].to_list() == ["x", "y"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([True, False], ["true", "false"]),
        ([3.0, 2.5], ["3", "2.5"]),
        (["3.0", "1.10"], ["3", "1.10"]),
        ([Decimal("30.00"), Decimal("2.50")], ["30", "2.5"]),
        ([["B", 'A"'], []], ['["B","A\\""]', "[]"]),
        ([[1.0, 2.5], [3.0]], ["[1.0,2.5]", "[3.0]"]),
        (["NA", "0"], ["NA", "0"]),
    ],
)
def test_values_are_spelled_as_text(cells, expected):
    assert read(ANSWERS | {"label": cells}).rows["value"].to_list() == expected


def test_rejects_say_why_and_keep_their_time():
    batch = read(
        {
            "task_id": ["1", None, "3", "4", "5"],
            "user_id": ["a", "b", " ", "d", "e"],
            "value": ["x", "x", "x", "", "x"],
            "time": ["2027-01-02"] * 4 + ["soon"],
        }
    )
    day = datetime(2027, 1, 2)
    assert answers(batch) == [("1", "a", "x")]
    assert batch.rejects.select("line", "reason", "time").rows() == [
        (2, "no task id", day),
        (3, "no user id", day),
        (4, "empty answer", day),
        (5, "unreadable time", None),
    ]
    assert batch.rejects["row"][-1] == "5,e,x,soon"


def test_typed_times_keep_whether_they_had_a_zone():
    zoned = datetime(2027, 1, 1, 23, 30, tzinfo=ZoneInfo("America/New_York"))
    rows = read(ANSWERS | {"time": [zoned, None], "started": [date(2027, 1, 1)] * 2}).rows
    assert rows.select("time", "time_zoned", "started", "started_zoned").rows() == [
        (datetime(2027, 1, 2, 4, 30), True, datetime(2027, 1, 1), False),
        (None, None, datetime(2027, 1, 1), False),
    ]


def test_tasks_are_typed_and_keep_their_attributes_as_text():
    batch = read(
        {
            "Task ID": ["a", "b", "c"],
            "kind": ["Numeric", None, "categorical"],
            "options": ["yes | no", '["x", "y"]', "['0,5', '1.0']"],
            "answers_needed": ["3.0", "NA", "5"],
            "closes_at": ["9999-12-31", "", "null"],
            "payment": ["$0.15", "1,50 €", "USD 2"],
            "lat": [51.0, 91.0, None],
            "size": [1, 2, 3],
            "line": ["1,5", "2", "3"],
        },
        "tasks",
    )
    rows = batch.rows.to_dict(as_series=False)
    assert rows["kind"] == ["numeric", None, "categorical"]
    assert rows["options"] == [["yes", "no"], ["x", "y"], ["0.5", "1"]]
    assert rows["answers_needed"] == [3, None, 5]
    assert rows["closes_at"] == [None] * 3
    assert rows["payment"] == [0.15, 1.5, 2.0]
    assert rows["lat"] == [51.0, None, None]
    assert (rows["size"], rows["line_"]) == (["1", "2", "3"], ["1.5", "2", "3"])
    assert any("lat, such as '91'" in note for note in batch.notes)


@pytest.mark.parametrize(
    ("table", "column", "cell", "reason"),
    [
        ("tasks", "answers_needed", "2.5", "answers_needed is not a count"),
        ("tasks", "answers_needed", "-1", "answers_needed is not a count"),
        ("tasks", "kind", "ordinal", "unknown kind"),
        ("tasks", "closes_at", "Friday", "unreadable time in closes_at"),
        ("users", "blocked", "maybe", "blocked is neither true nor false"),
        ("events", "event", "hover", "unknown event"),
    ],
)
def test_a_bad_cell_that_would_change_a_rows_meaning_rejects_it(table, column, cell, reason):
    batch = read({"task_id": ["t"], "user_id": ["u"], column: [cell]}, table)
    assert (batch.rows.height, batch.rejects["reason"].to_list()) == (0, [reason])


def test_columns_are_mapped_by_setting_for_all_tables_or_one():
    mapping = {"Annotator": "user_id", "tasks.id": "task_id"}
    frame = {"id": [1], "task_id": ["t"], "annotator": ["a"], "value": ["x"]}
    assert answers(read(frame, columns=mapping)) == [("t", "a", "x")]
    assert read(frame, "tasks", columns=mapping).rows["task_id"].to_list() == ["1"]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        ({"task": [1], "who": ["a"], "label": [1]}, {}, "'user_id'.*'task', 'who', 'label'"),
        (ANSWERS | {"answer": [1, 2]}, {}, "'label', 'answer' could each be value"),
        (ANSWERS, {"columns": {"user_id": "who"}}, "write your name first"),
        ([1, 2], {}, "not a list"),
    ],
)
def test_unusable_frames_get_a_message(frame, settings, message):
    with pytest.raises(InputError, match=message):
        read(frame, **settings)


def test_the_callers_frame_is_left_alone():
    frame = pl.DataFrame({" task ": [1], "worker": [2], "label": [3]})
    read(frame)
    assert frame.columns == [" task ", "worker", "label"]


def test_clean_input_loads_no_heavy_library(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("task,worker,label,time\n1,a,é,2027-01-02T03:04:05\n", encoding="utf-8")
    script = (
        "import pathlib, sys; from crowdmatch import readers, settings;"
        "list(readers.read_file(pathlib.Path(sys.argv[1]), 'a.csv', None, settings.Settings()));"
        "assert not {'pandas', 'dateutil', 'fastexcel'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
