"""Files that grow, rotate, are overwritten, edited, moved and withdrawn."""

import json
import shutil
from datetime import date, timedelta

import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.readers import blocks, decoding
from crowdmatch.settings import Settings
from crowdmatch.staging import clock, read_logs, stage
from crowdmatch.store import database, matching
from crowdmatch.store.loading import load_logs
from crowdmatch.store.warehouse import open_warehouse
from support.commands import SAMPLE, tables
from support.platform import NIGHT, Platform

HEADER = "task_id,user_id,value,time"
EVENTS = "user_id,task_id,event,time"
GOLD = ("task_id,value", "1,cat", "2,dog", "3,cow")


@pytest.fixture
def platform(tmp_path):
    return Platform(tmp_path)


def rows(first, last, day="2027-01-01"):
    return [f"t{number},a,cat,{day}T10:00:00" for number in range(first, last)]


@pytest.mark.parametrize(
    ("later", "total"),
    [(rows(9, 12), 12), (rows(0, 2), 9), (rows(4, 12), 12), ([], 9), (rows(0, 4) + rows(5, 9), 9)],
    ids=["overwritten", "truncated", "a moving window", "only a header", "a row deleted"],
)
def test_answers_that_leave_their_file_still_count(platform, later, total):
    platform.put("answers.csv", HEADER, *rows(0, 9)).load()
    platform.put("answers.csv", HEADER, *later).load()
    assert platform.counts("answers") == (total, total, 0, 0)
    assert "still count" in platform.loaded.notes[0]
    assert not platform.loaded.warnings


@pytest.mark.parametrize(
    "name", ["events.csv.1", "events.csv.2.gz", "events.csv-20270102", "old/events-a.csv.gz"]
)
@pytest.mark.parametrize("grown", [0, 2])
def test_a_rotated_log_is_stored_and_counted_once(platform, name, grown):
    lines = [f"a,t{number},browse,2027-01-01T10:00:00" for number in range(8 + grown)]
    platform.put("events.csv", EVENTS, *lines[:5]).load()
    platform.put("events.csv", EVENTS, *lines[: 5 + grown]).move("events.csv", name)
    platform.put("events.csv", EVENTS, *lines[5 + grown :]).load()
    assert platform.counts("events") == (len(lines), len(lines), 0, 0)
    assert platform.stored("events") == len(lines)
    cold = Platform(platform.logs / ".cold").load(platform.logs)
    assert platform.timeline().inputs(NIGHT) == cold.timeline().inputs(NIGHT)


def test_a_copy_that_is_loaded_before_the_log_is_truncated_counts_once(platform):
    platform.put("answers.csv", HEADER, *rows(0, 5)).put("answers.csv.1", HEADER, *rows(0, 5))
    platform.load().put("answers.csv", HEADER, *rows(5, 7)).load()
    assert platform.counts("answers") == (7, 7, 0, 0)
    assert platform.withdraw("answers.csv.1").counts("answers") == (7, 7, 0, 0)


@pytest.mark.parametrize("order", ["appended", "prepended", "sorted"])
def test_a_growing_file_stores_each_row_once_and_keeps_its_lines(platform, order, monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 7)
    monkeypatch.setattr(matching, "LEAST_FETCHED", 3)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 300)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 5)
    lines = []
    for day in range(4):
        new = [f"t{n},u{day},{'cat' if n else ''},2027-01-01T0{day}:00:00" for n in range(9)] * 2
        lines = new + lines if order == "prepended" else lines + new
        platform.put("answers.csv", HEADER, *(sorted(lines) if order == "sorted" else lines)).load()
        assert not platform.loaded.notes
    assert (platform.stored("answers"), platform.stored("rejects")) == (64, 8)
    direct = stage(read_logs(platform.logs, Settings()), Settings(), clock.end_of(NIGHT, "UTC"))
    assert platform.snapshot().answers.equals(direct.answers)
    assert platform.snapshot().rejects.equals(direct.rejects)


def test_a_log_that_grows_counts_as_if_its_rows_had_all_been_compared(platform):
    """Withdrawing and restoring a file recounts it from the warehouse."""

    def counts():
        with open_warehouse(platform.home, Settings(), read_only=True) as warehouse:
            return warehouse.counted().sort(pl.all()).rows(), warehouse.quarter_hours().rows()

    answers = "\n".join([HEADER, *rows(0, 5), "t,a,,", *rows(5, 9, "2027-01-02")])
    tasks = "\n".join(["task_id,category,colour", *(f"t{n},pets,red" for n in range(9))])
    for share in (0.4, 0.7, 1):  # Cut in the middle of a line.
        platform.put("answers.csv", answers[: int(share * len(answers))], end="")
        platform.put("tasks.csv", tasks[: int(share * len(tasks))], end="").load()
    grown = counts()
    assert platform.counts("answers") == (10, 9, 0, 1)
    for name in ("answers.csv", "tasks.csv"):
        platform.withdraw(name).withdraw(name, undo=True)
    assert counts() == grown


def test_rows_of_every_type_are_recognised_again(platform):
    shutil.copytree(SAMPLE, platform.logs)
    platform.load()
    before = [platform.stored(table) for table in ("answers", "tasks", "events", "gold")]
    assert platform.load(wide=True).loaded.files_read
    assert [platform.stored(table) for table in ("answers", "tasks", "events", "gold")] == before


def test_rows_that_swap_their_cells_are_other_rows(platform):
    platform.put("answers.csv", HEADER, "1,2,x,", "3,4,y,").load()
    platform.put("answers.csv", HEADER, "2,1,x,", "3,4,x,").load()
    assert platform.values("answers") == {("1", "2"): "x", ("2", "1"): "x", ("3", "4"): "x"}


def test_a_corrected_answer_replaces_the_old_one_and_a_later_answer_does_not(platform):
    platform.put("answers.csv", HEADER, "1,a,cat,2027-01-01", "2,a,cat,2027-01-01").load()
    platform.put("answers.csv", HEADER, "1,a,dog,2027-01-01", "2,a,cow,2027-01-02").load()
    assert platform.labels(date(2027, 1, 1)) == ["dog", "cat"]
    assert platform.labels() == ["dog", "cow"]
    assert platform.counts("answers") == (4, 2, 2, 0)
    assert "task '1' by user 'a' from 'cat' to 'dog'" in platform.loaded.notes[0]


@pytest.mark.parametrize("ids", ["1,bob", "2,bbo"])
@pytest.mark.parametrize(("seconds", "counted"), [("123", 3), ("111", 4)])
def test_a_corrected_id_counts_once_where_the_time_tells_the_row(platform, ids, seconds, counted):
    for second_row in ("1,bbo", ids):
        lines = zip(["1,a", second_row, "2,a"], seconds, strict=True)
        lines = (f"{who},cat,2027-01-01T10:00:0{second}" for who, second in lines)
        platform.put("answers.csv", HEADER, *lines).load()
    assert len(platform.values("answers")) == counted
    assert tuple(ids.split(",")) in platform.values("answers")


def test_events_that_gain_a_column_count_once(platform):
    lines = [f"a,{task},browse,2027-01-01T10:00:00" for task in range(2)]
    platform.put("events.csv", EVENTS, *lines).load()
    platform.put("events.csv", f"{EVENTS},lat,lon", *(f"{line},1,2" for line in lines)).load()
    assert platform.counts("events") == (4, 2, 2, 0)
    assert platform.snapshot().events["lat"].to_list() == [1, 1]


def test_a_correction_just_before_a_rotation_counts(platform):
    platform.put("answers.csv", HEADER, "1,a,cat,").load()
    platform.put("answers.csv.1", HEADER, "1,a,dog,").put("answers.csv", HEADER, "2,a,cow,")
    assert platform.load().labels() == ["dog", "cow"]


def test_half_a_line_does_not_outlive_its_completion(platform):
    file = platform.put("answers.csv", "value,user_id,task_id", "cat,a,12").logs / "answers.csv"
    file.write_text(file.read_text().rstrip())
    platform.load().put("answers.csv", "value,user_id,task_id", "cat,a,123").load()
    assert list(platform.values("answers")) == [("123", "a")]


def test_mended_rows_are_no_longer_rejected_but_overwritten_ones_are(platform):
    platform.put("answers.csv", HEADER, *(f"t{n},a,cat,soon" for n in range(200))).load()
    platform.put("answers.csv", HEADER, *rows(0, 200), "t,a,,").load()
    assert platform.counts("answers") == (401, 200, 200, 1)
    platform.put("answers.csv", HEADER, *rows(200, 210, "2027-01-02")).load()
    assert platform.counts("answers") == (411, 210, 200, 1)


def test_an_edit_of_gold_counts_is_told_and_can_be_taken_back(platform):
    platform.put("gold.csv", *GOLD).load().put("gold.csv", GOLD[0], "1,cat", "2,fox").load()
    assert platform.values("gold") == {"1": "cat", "2": "fox"}
    assert platform.counts("gold") == (4, 2, 2, 0)
    (warning,) = platform.loaded.warnings
    assert "changed (task '2' from 'dog' to 'fox')" in warning
    assert "removed (task '3')" in warning
    assert "crowdmatch withdraw gold.csv --version 2" in warning
    assert platform.withdraw("gold.csv", 2).load().values("gold") == dict(
        line.split(",") for line in GOLD[1:]
    )
    assert platform.withdraw("gold.csv", undo=True).values("gold") == {"1": "cat", "2": "fox"}


def test_a_change_is_told_until_a_night_is_published(platform):
    platform.put("gold.csv", *GOLD).load().put("gold.csv", *GOLD[:3])
    with open_warehouse(platform.home, Settings()) as warehouse:
        told = load_logs(str(platform.logs), warehouse, Settings()).warnings
    assert platform.load().loaded.warnings == told != []
    assert not platform.load().loaded.warnings


@pytest.mark.parametrize("table", ["gold", "reviews"])
@pytest.mark.parametrize(
    ("versions", "tasks"),
    [
        (["123", "45"], "12345"),
        (["123", "345"], "12345"),
        (["123", ""], "123"),
        (["123", "", "12"], "12"),
        (["123", "1"], "1"),
        (["123", "124"], "124"),
        (["123", "45", "4"], "1234"),
        (["123", "12", "123"], "123"),
    ],
)
def test_only_an_edit_removes_gold_and_reviews(platform, table, versions, tasks):
    for version in versions:
        platform.put(f"{table}.csv", GOLD[0], *(f"{task},cat" for task in version)).load()
    assert "".join(platform.values(table)) == tasks


def test_a_window_that_moves_on_in_time_is_no_edit(platform):
    lines = [f"{day},cat,2026-12-0{day}" for day in range(1, 7)]
    platform.put("reviews.csv", "task_id,value,time", *lines[:5]).load()
    for start in (1, 4):
        platform.put("reviews.csv", "task_id,value,time", *lines[start:]).load()
        assert "".join(platform.values("reviews")) == "123456"


def test_a_removed_task_is_closed_and_keeps_its_category(platform):
    lines = ["task_id,category", "1,pets", "2,pets", "3,birds"]
    platform.put("tasks.csv", *lines).load().put("tasks.csv", *lines[:3]).load()
    snapshot = platform.snapshot()
    assert snapshot.categories.gather(snapshot.tasks["category"])[0] == "birds"
    assert snapshot.tasks["answers_needed"].to_list() == [0, None, None]
    assert not platform.put("tasks.csv", *lines).load().snapshot().tasks["answers_needed"].count()


@pytest.mark.parametrize("name", ["tasks-birds.csv", "tasks_birds.csv"])
def test_a_task_that_moves_to_another_file_stays_open(platform, name):
    lines = ["task_id,category", "1,pets", "2,pets", "3,pets"]
    platform.put("tasks.csv", *lines).load()
    platform.put("tasks.csv", *lines[:3]).put(name, lines[0], "3,birds").load()
    cold = Platform(platform.logs / ".cold").load(platform.logs)
    assert platform.snapshot().tasks.equals(cold.snapshot().tasks)


def test_updates_for_some_close_no_other_task_and_lift_no_block(platform):
    platform.put("tasks.csv", "task_id,category", "a,pets", "b,pets", "c,pets", "d,pets")
    platform.put("users.csv", "user_id,blocked", "a,x", "b,x", "c,x", "d,x").load()
    for some in ("abc", "ab"):
        lines = [f"{each},1" for each in some]
        platform.put("tasks.csv", "task_id,payment", *lines).put("users.csv", "user_id,lat", *lines)
        snapshot = platform.load().snapshot()
        assert snapshot.users["blocked"].to_list() == [True] * 4
        assert snapshot.tasks["answers_needed"].to_list() == [None] * 4


def test_a_version_without_a_column_keeps_its_values(platform):
    platform.put("tasks.csv", "task_id,category,payment", "1,pets,1")
    platform.put("users.csv", "user_id,blocked", "a,true").load()
    platform.put("tasks.csv", "task_id,payment", "1,2").put("users.csv", "user_id,lat", "a,1")
    snapshot = platform.load().snapshot()
    assert (snapshot.categories[0], snapshot.tasks["payment"][0]) == ("pets", 2)
    assert snapshot.users["blocked"][0]
    platform.put("users.csv", "user_id,blocked", "a,").load()
    assert not platform.snapshot().users["blocked"][0]


def test_a_file_of_changed_users_lifts_no_other_block(platform):
    platform.put("users.csv", "user_id,blocked", "a,true", "b,false").load()
    platform.put("users.csv", "user_id,blocked", "b,true").load()
    assert platform.snapshot().users["blocked"].all()


def test_rows_keep_the_date_of_the_folder_that_they_left(platform):
    platform.put("2027-01-02/gold.csv", *GOLD).load()
    platform.move("2027-01-02/gold.csv", "archive/gold.csv").load()
    assert [len(platform.values("gold", date(2027, 1, day))) for day in (1, 2)] == [0, 3]
    platform.move("archive/gold.csv", "2027-01-03/gold.csv").load()
    assert len(platform.values("gold", date(2027, 1, 2))) == 3


@pytest.mark.parametrize("later", [["1,a,cat,dog", "2,a,cow,fox"], ["2,a,cow,fox", "1,a,cat,dog"]])
def test_a_file_that_changes_with_the_settings_counts_once(platform, later):
    header = "one,user_id,value,two"
    platform.put("answers.csv", header, "1,a,cat,dog").load(columns={"one": "task_id"})
    platform.put("answers.csv", header, *later).load(columns={"two": "task_id"})
    assert set(platform.values("answers")) == {("dog", "a"), ("fox", "a")}
    assert [each.version for each in platform.versions("answers.csv")] == [1, 2]


def test_a_version_that_is_gone_still_tells_day_from_month(platform):
    platform.put("answers.csv", HEADER, "1,a,x,13/11/2026").put(
        "answers-0.csv", HEADER, "0,a,x,02/11/2026"
    )
    platform.load().put("answers.csv", HEADER, "2,a,x,01/12/2026").load()
    assert platform.snapshot().answers["time"].dt.month().to_list() == [11, 11, 12]


def mturk(*workers):
    header = "HITId,AssignmentId,WorkerId,AssignmentStatus,SubmitTime,Answer.pet,Answer.size"
    return header, *(f"H,A{n},W{n},Approved,2027-01-01T10:00:0{n},cat,big" for n in workers)


def test_a_download_that_is_gone_does_not_count_beside_one_with_other_task_ids(platform):
    platform.put("2027-01-01/batch.csv", *mturk(1, 2)).load()
    shutil.rmtree(platform.logs)
    platform.put("2027-01-02/batch.csv", *mturk(3, 2, 1)).load(questions=["pet"])
    assert platform.labels() == ["cat"] * 3
    assert platform.snapshot().tasks.height == 1
    assert sorted(platform.withdraw("2027-01-02/batch.csv").labels()) == ["big"] * 2 + ["cat"] * 2


@pytest.mark.parametrize("name", ["archive/answers-2.csv", "answers-2.csv.gz", "answers-2.csv.1"])
@pytest.mark.parametrize("is_copied", [False, True])
def test_a_withdrawn_file_that_moves_stays_out(platform, name, is_copied):
    platform.put("answers-1.csv", HEADER, "1,a,cat,").put("answers-2.csv", HEADER, "2,a,oops,")
    platform.load().withdraw("answers-2.csv").move("answers-2.csv", name)
    if is_copied:
        platform.put("answers-2.csv", HEADER, "2,a,oops,")
    assert platform.load().labels() == platform.load().labels() == ["cat"]
    assert platform.withdraw(name, undo=True).load().labels() == ["cat", "oops"]


@pytest.mark.parametrize("name", ["answers.csv", "answers.csv.1.gz"])
def test_withdrawn_rows_stay_out_while_their_file_grows(platform, name):
    lines = [f"{number},a,v{number}," for number in range(4)]
    platform.put("answers.csv", HEADER, *lines[:2]).load().withdraw("answers.csv")
    assert platform.put("answers.csv", HEADER, *lines[:3]).load().labels() == ["v2"]
    assert "only the new rows count" in platform.loaded.warnings[0]
    platform.put("answers.csv", HEADER, *lines).move("answers.csv", name)
    assert platform.load().labels() == platform.load(date_order="dmy").labels() == ["v2", "v3"]
    assert platform.counts("answers") == (2, 2, 0, 0)
    assert platform.withdraw(name, undo=True).labels() == ["v0", "v1", "v2", "v3"]


@pytest.mark.parametrize("mistake", [[*GOLD, "1,fox"], [GOLD[0], "1,fox", "2,dog"]])
def test_a_version_that_was_brought_back_outlasts_an_added_row(platform, mistake):
    platform.put("gold.csv", *GOLD).load().put("gold.csv", *mistake).load().withdraw("gold.csv", 2)
    platform.put("gold.csv", *mistake, "4,hen").load()
    assert platform.values("gold") == {"1": "cat", "2": "dog", "3": "cow", "4": "hen"}
    assert platform.put("gold.csv", *mistake, "4,owl").load().values("gold")["1"] == "fox"
    assert any("rewritten" in warning for warning in platform.loaded.warnings)


def test_an_export_that_grows_past_a_withdrawal_keeps_its_categories(platform):
    platform.put("batch.csv", *mturk(1)).load().withdraw("batch.csv")
    snapshot = platform.put("batch.csv", *mturk(1, 2)).load().snapshot()
    assert snapshot.users["user_id"].to_list() == ["W2"]
    assert "uncategorised" not in snapshot.categories


def test_a_withdrawn_file_counts_under_the_name_of_another_table(platform):
    platform.put("reviews.csv", *GOLD).load().withdraw("reviews.csv")
    assert len(platform.move("reviews.csv", "gold.csv").load().values("gold")) == 3


def test_withdrawing_names_a_copy_that_still_counts(platform, command):
    platform.put("gold.csv", *GOLD).put("backup/gold.csv", *GOLD).load()
    home = ("--home", platform.home.root)
    assert "backup/gold.csv holds the same" in command("withdraw", "gold.csv", *home).ok().out
    assert "the same" not in command("withdraw", "backup/gold.csv", *home).ok().out
    assert platform.values("gold") == {}


def test_a_file_that_failed_to_load_can_be_withdrawn(platform):
    platform.put("answers.csv", HEADER, "1,a,cat,").load()
    platform.put("answers.csv", "what,is", "this,then").put("gold.csv", *GOLD)
    with pytest.raises(InputError, match=r"answers\.csv"):
        platform.load()
    assert len(platform.values("gold")) == 3
    assert platform.withdraw("answers.csv").load().labels() == ["cat"]
    assert platform.move("answers.csv", "old/answers.csv.gz").load().labels() == ["cat"]
    with pytest.raises(InputError, match=r"answers\.csv"):
        platform.withdraw("answers.csv", undo=True).load()


def test_a_file_that_cannot_be_opened_can_be_withdrawn(platform, tmp_path):
    (platform.put("gold.csv", *GOLD).logs / "answers.csv").symlink_to(tmp_path / "target.csv")
    with pytest.raises(InputError, match=r"answers\.csv"):
        platform.load()
    assert platform.withdraw("answers.csv").load().labels() == []
    assert platform.put("../target.csv", HEADER, "1,a,cat,").load().labels() == ["cat"]


def test_the_command_lists_withdraws_and_restores_versions(platform, command):
    for number in range(3):
        platform.put("answers.csv", HEADER, f"{number},a,v{number},").load()
    withdraw = ("withdraw", "answers.csv", "--home", platform.home.root)
    assert "2 versions" in command(*withdraw, "--version", "1-2").ok().out
    assert platform.labels() == ["v2"]
    assert command(*withdraw, "--list").ok().out.count("withdrawn") == 2
    command(*withdraw).ok()
    assert "already" in command(*withdraw).ok().out
    assert platform.labels() == []
    command(*withdraw, "--undo").ok()
    listed = json.loads(command(*withdraw, "--undo", "--version", 1, "--json").ok().out)
    assert [each["state"] for each in listed] == ["earlier", "withdrawn", "current"]
    assert platform.labels() == ["v0", "v2"]
    command(*withdraw, "--version", 4).refused("no version 4")
    command(*withdraw, "--version", "3-1").refused("range")


@pytest.mark.parametrize("stray", ["2036-06-02", "2020-09-02", str(date.today() + timedelta(2))])
def test_a_stray_date_does_not_move_the_night(platform, stray):
    night = date(2020, 6, 2)
    platform.put("answers.csv", HEADER, *rows(0, 100, night), *rows(100, 101, stray)).load()
    assert platform.timeline().newest_date() == night
    (warning,), _ = platform.timeline().strays(night)
    assert all(word in warning for word in ("answers.csv", stray, "line 102"))
    platform.put("answers-2.csv", HEADER, *rows(0, 100, "2020-06-03")).load()
    assert platform.timeline().strays(date(2020, 6, 3)) == ([], [warning])
    platform.put("answers.csv", HEADER, *rows(0, 101, night)).load()
    assert platform.timeline().newest_date() == date(2020, 6, 3)
    assert platform.timeline().strays(night) == ([], [])


@pytest.mark.parametrize(("real", "stray"), [(12, 1), (200, 15)])
def test_a_wrong_clock_shows_against_the_date_of_its_file(platform, real, stray):
    lines = rows(0, real, "2020-06-02") + rows(0, stray, "2020-12-02")
    platform.put("2020-06-02/answers.csv", HEADER, *lines).load()
    assert platform.timeline().newest_date() == date(2020, 6, 2)
    platform.put("2020-12-02/answers.csv", HEADER, *rows(0, 1, "2020-12-02")).load()
    assert platform.timeline().newest_date() == date(2020, 12, 2)


def test_work_that_resumes_after_a_pause_is_no_stray(platform):
    platform.put("answers.csv", HEADER, *rows(0, 100, "2020-06-02"))
    platform.put("answers-2.csv", HEADER, *rows(0, 1, "2020-09-02")).load()
    assert platform.timeline().newest_date() == date(2020, 9, 2)


def test_a_night_tells_of_edits_and_strays(platform, cli):
    run = ("run", platform.logs, "--home", platform.home.root)
    platform.put("answers.csv", HEADER, *rows(0, 3, "2020-06-02")).put("gold.csv", *GOLD).load()
    platform.put("answers.csv", HEADER, *rows(3, 5, "2020-06-03")).put("gold.csv", *GOLD[:3])
    platform.put("events.csv", EVENTS, "a,t1,browse,2036-06-03T10:00:00")
    out = cli(*run).ok().out
    assert all(words in out for words in ("gold.csv was edited", "still count", "2036-06-03"))
    assert platform.home.nights() == [date(2020, 6, 3)]
    assert tables(platform.home.latest)["truths"].filter(pl.col("answers") > 0).height == 5
    assert "edited" not in cli(*run, "--date", "2020-07-01").ok().out
    assert "stays on 2020-07-01" in cli(*run).ok().out
    platform.put("answers.csv", HEADER, *rows(5, 7, "2020-06-04"))
    out = cli("backfill", *run[1:], "--from", "2020-06-04", "--to", "2020-06-04").ok().out
    assert all(words in out for words in ("still count", "answers 7: 7 used"))
