"""The rules that decide between the rows of several files."""

import itertools
import json
from datetime import datetime, timedelta

import polars as pl
import pytest

import crowdmatch
from support.commands import write
from support.log_folders import ANSWERS, inferred, staged, write_logs
from support.platform import Platform

TASKS = [
    "task_id,category,kind,options,closes_at,payment,colour",
    "a,birds,categorical,x|y,2027-03-01,1,red",
    "b,noise,numeric,,2027-03-02,1,blue",
]


def test_a_column_that_a_later_file_lacks_keeps_its_value(tmp_path):
    first = {"2027-01-01/tasks.csv": TASKS, "2027-01-01/users.csv": ["user_id,blocked", "u,x"]}
    later = {
        "2027-01-02/tasks.csv": ["task_id,payment", "a,2", "b,3"],
        "2027-01-02/users.csv": ["user_id,lat,lon", "u,48,16"],
    }
    before, after = staged(tmp_path, first), staged(tmp_path, first | later)
    assert after.tasks.equals(before.tasks.with_columns(payment=pl.Series([2.0, 3.0])))
    assert after.categories.to_list() == ["birds", "noise"]
    assert after.attributes["colour"].to_list() == ["red", "blue"]
    assert after.users.rows() == [("u", 48, 16, True, False)]
    assert after.counts.rows_used["tasks"] == 4


def test_so_it_does_when_the_file_is_overwritten(tmp_path):
    platform = Platform(tmp_path).put("tasks.csv", *TASKS)
    before = platform.put("users.csv", "user_id,blocked", "u,x").load().snapshot()
    platform.put("tasks.csv", "task_id,payment", "a,2", "b,3").put("users.csv", "user,lat", "u,4")
    after = platform.load().snapshot()
    assert after.tasks.equals(before.tasks.with_columns(payment=pl.Series([2.0, 3.0])))
    assert after.users.select("lat", "blocked").rows() == [(4, True)]
    platform.put("users.csv", "user_id,blocked", "u,")
    assert platform.load().snapshot().users.select("lat", "blocked").rows() == [(4, False)]


def test_an_empty_cell_clears_the_value(tmp_path):
    snapshot = staged(
        tmp_path,
        {
            "2027-01-01/tasks.csv": TASKS,
            "2027-01-02/tasks.csv": ["task_id,closes_at,colour", "a,,"],
            "2027-01-01/users.csv": ["user_id,blocked", "u,x"],
            "2027-01-02/users.csv": ["user_id,blocked", "u,"],
        },
    )
    assert snapshot.tasks["closes_at"].to_list() == [None, datetime(2027, 3, 2)]
    assert snapshot.attributes["colour"].to_list() == [None, "blue"]
    assert not snapshot.users["blocked"].any()


@pytest.mark.parametrize(
    ("later", "blocked"),
    [
        ([{"user_id": "b", "blocked": False}, {"user_id": "a"}], [True, False]),
        ([{"user_id": "b", "blocked": None}, {"user_id": "a"}], [True, False]),
        ([{"user_id": "a", "lat": 1}, {"user_id": "b", "blocked": None}], [True, False]),
        ([{"user_id": "a", "blocked": None}, {"user_id": "b", "blocked": True}], [False, True]),
    ],
)
def test_in_json_each_object_has_its_own_columns(tmp_path, later, blocked):
    first = {"2027-01-01/users.csv": ["user_id,blocked", "a,x", "b,x"]}
    for name, lines in {"jsonl": map(json.dumps, later), "json": [json.dumps(later)]}.items():
        snapshot = staged(tmp_path, first | {f"2027-01-02/users.{name}": lines})
        assert snapshot.users["blocked"].to_list() == blocked


def test_an_export_clears_nothing_that_it_does_not_know(tmp_path):
    files = {
        "2027-01-01/tasks.csv": ["task_id,closes_at,payment", "H1,2027-03-01,1"],
        "2027-01-02/batch.csv": ["HITId,WorkerId,Reward,Answer.pet", "H1,w,$2,cat"],
    }
    tasks = staged(tmp_path, files, questions=["pet"]).tasks
    assert tasks.select("closes_at", "payment").rows() == [(datetime(2027, 3, 1), 2)]


@pytest.mark.parametrize("table", ["gold", "reviews"])
def test_an_undated_file_that_loses_is_named_with_the_way_out(tmp_path, table):
    dated = {f"2027-01-02/{table}.csv": ["task_id,value", "t,cat", "same,Cat"]}
    undated = ["task_id,value", "t,dog", "same,cat", "own,dog"]
    lost = inferred(tmp_path, dated | {f"{table}.csv": undated})
    assert lost.truths.filter(task_id="t")["label"].str.to_lowercase().item() == "cat"
    assert lost.warnings == (
        f"Undated rows of {table}.csv disagree with dated rows of 2027-01-02/{table}.csv on "
        "'value' for 1 task, such as 't'. The dated rows win; to change that, put a later date in "
        f"the name of {table}.csv.",
    )
    renamed = inferred(tmp_path, dated | {f"{table}-2027-01-03.csv": undated})
    assert (renamed.truths.filter(task_id="t")["label"].item(), renamed.warnings) == ("dog", ())


@pytest.mark.parametrize(
    ("table", "header", "old", "new"),
    [("gold", "task_id,value", "t,cat", "t,dog"), ("users", "user_id,blocked", "a,no", "a,yes")],
)
def test_an_old_copy_does_not_win_in_silence(tmp_path, table, header, old, new):
    live = {f"{table}.csv": [header, new]}
    (warning,) = staged(tmp_path, live | {f"{table}_old.csv": [header, old]}).warnings
    assert f"{table}.csv disagree with undated rows of {table}_old.csv" in warning
    assert not staged(tmp_path, live | {f"{table}.csv.1": [header, old]}).warnings


@pytest.mark.parametrize("last", ["Total,,2", "GRAND TOTAL:,,$2.00", "Sum,,"])
def test_a_spreadsheet_s_total_is_no_task_or_user(tmp_path, last):
    files = {
        "tasks.csv": ["task_id,category,payment", "t,pets,2", last],
        "tasks-receipts.csv": ["task_id,category", "Tax,receipts", "Totals,receipts"],
        "users.csv": ["user_id,name,blocked", "a,Ann,1", last],
    }
    snapshot = staged(tmp_path, files)
    assert sorted(snapshot.tasks["task_id"]) == ["Tax", "Totals", "t"]
    assert snapshot.users["user_id"].to_list() == ["a"]
    assert snapshot.rejects["reason"].to_list() == ["a spreadsheet's total"] * 2


def test_numbers_that_are_only_spelled_differently_do_not_disagree(tmp_path):
    files = {"2027-01-02/gold.csv": ["task,value", "t,2.5"], "gold.csv": ["task,value", "t,2.50"]}
    assert staged(tmp_path, files).warnings == ()


@pytest.mark.parametrize("column", ["blocked", "paused"])
def test_a_block_holds_whichever_file_is_dated(tmp_path, column):
    snapshot = staged(
        tmp_path,
        {
            "users.csv": [f"user_id,{column}", "a,true", "b,false", "c,false"],
            "2027-01-01/users.csv": [f"user_id,{column}", "c,true"],
            "2027-01-02/users.csv": [f"user_id,{column}", "a,false", "b,true", "c,false"],
        },
    )
    assert snapshot.users[column].to_list() == [True, True, False]
    lost, held = snapshot.warnings
    assert "such as 'b'. The dated rows win" in lost
    assert f"such as 'a'. users.csv wins, so they stay {column}; to change that" in held


def test_a_dated_update_of_a_task_is_only_noted(tmp_path):
    files = {"tasks.csv": TASKS, "2027-01-02/tasks.csv": ["task_id,payment", "a,2"]}
    snapshot = staged(tmp_path, files)
    assert not snapshot.warnings
    assert "on 'payment' for 1 task, such as 'a'. The dated rows win" in snapshot.decisions[0]


PRICES = pl.DataFrame({"task_id": "t", "user_id": list("abcd"), "value": [9.99, 9.99, 9.99, 2.1]})


def test_blocked_users_answers_are_set_aside_and_paused_users_count():
    def result(column):
        return crowdmatch.infer(PRICES, users=pl.DataFrame({"user_id": list("abc"), column: True}))

    blocked, paused = result("blocked"), result("paused")
    assert blocked.truths.select("estimate", "answers").row(0) == (pytest.approx(2.1), 1)
    assert blocked.contributions["user_id"].to_list() == ["d"]
    assert "Set aside 3 answers of 3 blocked users" in blocked.decisions[0]
    assert (blocked.rows_used["answers"], blocked.rows_superseded["answers"]) == (1, 3)
    assert paused.truths.equals(crowdmatch.infer(PRICES).truths)


def test_the_command_says_how_many_answers_were_set_aside(command, tmp_path):
    write(tmp_path / "logs" / "answers.csv", *PRICES.write_csv().splitlines())
    write(tmp_path / "logs" / "users.csv", "user_id,blocked", "a,x", "b,x")
    assert "2 answers set aside" in command("infer", "logs", "--out", "out").ok().out


def test_blocked_users_neither_decide_a_kind_nor_fill_a_task_nor_seem_to_abandon_it():
    answers = PRICES.with_columns(value=pl.Series(["spam", "spam", "spam", "2.1"]))
    tables = {
        "tasks": pl.DataFrame({"task_id": ["t"], "answers_needed": 3}),
        "users": pl.DataFrame({"user_id": list("abce"), "blocked": [True, True, True, False]}),
        "events": pl.DataFrame(
            {"task_id": "t", "user_id": list("abc"), "event": ["select", "complete", "complete"]}
        ).with_columns(time=datetime(2020, 1, 1)),
    }
    result = crowdmatch.infer(answers, **tables)
    assert result.truths["kind"].to_list() == ["numeric"]
    assert result.reliability["abandoned"].sum() == 0
    assert crowdmatch.recommend(answers=answers, **tables)["user_id"].to_list() == ["e"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["2.0", "2.1", "2.0"], ["2.0", "2.1"]),
        (["1.0", "2.0", "2.1"], ["1.0", "2.0", "2.1"]),
        (["2", "2.0", "2.1"], ["2", "2.0", "2.1"]),
        (["7.0", "8.0", "7"], ["7", "8"]),
        (["7.0", "a7", "7"], ["7", "a7"]),
        (["7.0", "a7", "1.10"], ["1.10", "7.0", "a7"]),
    ],
)
def test_ids_do_not_depend_on_the_split_into_files(tmp_path, written, meant):
    rows = [f"{name},{name},x" for name in written]
    for places in itertools.product([1, 2], repeat=2):
        files = {}
        for row, place in zip(rows, [1, *places], strict=True):
            files.setdefault(f"answers-{place}.csv", [ANSWERS]).append(row)
        snapshot = staged(tmp_path, files)
        assert snapshot.tasks["task_id"].to_list() == meant
        assert snapshot.users["user_id"].to_list() == meant
        assert snapshot.answers.select("task", "user").rows() == [(n, n) for n in range(len(meant))]


def test_one_odd_id_does_not_rename_the_others(tmp_path):
    rows = [f"{number}.0,u,x" for number in range(20)]
    tasks = staged(tmp_path, {"answers.csv": [ANSWERS, *rows, "test,u,x"]}).tasks
    assert set(tasks["task_id"]) == {*map(str, range(20)), "test"}


# The first counts are large and differ between users. The many later ones look like class codes.
EARLY = [ANSWERS, *(f"t{n},u{user},{8 + n + user}" for n in range(5) for user in range(3))]
LATE = [ANSWERS, *(f"t{n},u{user},{n % 4}" for n in range(5, 500) for user in range(3))]
FLIP = "Answers in uncategorised were taken as numbers before, and are now taken as labels"


def test_a_kind_that_flips_is_a_warning_though_no_earlier_night_ran(tmp_path):
    files = {"2027-01-01/answers.csv": EARLY, "2027-01-02/answers.csv": LATE}
    ends = [datetime(2027, 1, 2) + timedelta(days) for days in range(3)]
    first, second, third = (staged(tmp_path, files, end) for end in ends)
    assert (set(first.tasks["kind"]), set(second.tasks["kind"])) == ({"numeric"}, {"categorical"})
    assert (first.warnings, third.warnings) == ((), ())
    assert FLIP in second.warnings[0]
    assert "uncategorised=numeric" in second.warnings[0]
    assert not staged(tmp_path, files, ends[1], kinds={"*": "categorical"}).warnings


def test_a_kind_that_flips_as_an_undated_file_grows_is_a_warning(cli, tmp_path):
    logs = write_logs(tmp_path / "logs", {"answers.csv": EARLY})
    assert FLIP not in cli("run", logs, "--home", "home", "--date", "2027-01-01").ok().out
    write(logs / "answers.csv", *EARLY, *LATE[1:])
    assert FLIP in cli("run", logs, "--home", "home", "--date", "2027-01-03").ok().out
