"""What a night sees of the logs, without Prefect in the way."""

import gzip
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.readers import blocks, decoding, listing
from crowdmatch.settings import Settings
from crowdmatch.staging import clock, read_logs, stage
from crowdmatch.store import contents, database, transaction
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.store.withdrawing import set_withdrawn
from support.commands import SAMPLE, write
from support.platform import Platform

HEADER = "task_id,user_id,value,time"
FIRST, SECOND, THIRD = (date(2027, 1, day) for day in (1, 2, 3))


@pytest.fixture
def platform(tmp_path):
    return Platform(tmp_path)


def rows(count, day="2027-01-01"):
    return [f"t{number},a,cat,{day}T10:00:00" for number in range(count)]


def test_overlapping_exports_do_not_double_count(platform):
    write(platform.logs / "answers-1.csv", HEADER, *rows(5))
    write(platform.logs / "answers-2.csv", HEADER, *rows(9))
    assert len(platform.load().labels()) == 9


def test_only_new_content_is_read(platform):
    write(platform.logs / "answers.csv", HEADER, "t,a,cat,")
    assert platform.load().loaded.files_read == 1
    assert platform.load().loaded.files_read == 0
    write(platform.logs / "answers.csv", HEADER, "t,a,dog,")  # The same size and time stamp.
    assert platform.load().labels() == ["dog"]


def test_a_file_that_disappears_or_is_emptied_keeps_its_rows(platform):
    gone = write(platform.logs / "answers-1.csv", HEADER, "1,a,cat,")
    emptied = write(platform.logs / "answers-2.csv", HEADER, "2,a,dog,")
    platform.load()
    gone.unlink()
    emptied.write_bytes(b"")
    assert platform.load().labels() == ["cat", "dog"]


def test_the_later_path_wins_whichever_was_loaded_first(platform):
    write(platform.logs / "answers-b.csv", HEADER, "t,a,dog,")
    platform.load()
    write(platform.logs / "answers-a.csv", HEADER, "t,a,cat,")
    assert platform.load().labels() == ["dog"]


def test_moved_logs_are_not_read_again_and_other_logs_lose_nothing(platform, tmp_path):
    write(platform.logs / "answers.csv", HEADER, "1,a,cat,")
    moved = shutil.move(platform.load().logs, tmp_path / "moved")
    assert platform.load(moved).loaded.files_read == 0
    write(tmp_path / "other" / "answers.csv", HEADER, "2,a,dog,")
    assert platform.load(tmp_path / "other").labels() == ["cat", "dog"]


def test_a_night_sees_only_rows_dated_before_its_end(platform):
    write(platform.logs / "answers.csv", HEADER, "1,a,old,", "2,a,first,2027-01-01T23:59:59")
    write(platform.logs / "2027-01-02" / "answers.csv", HEADER, "3,a,second,", "4,a,,")
    write(platform.logs / "2027-01-03" / "answers.csv", HEADER, "5,a,late,2027-01-01T08:00:00")
    assert platform.load().labels(FIRST) == ["old", "first", "late"]
    assert platform.labels(SECOND) == ["old", "first", "second", "late"]
    assert [platform.snapshot(night).rejects.height for night in (FIRST, SECOND)] == [0, 1]


def test_a_zone_offset_decides_the_night(platform):
    write(platform.logs / "answers.csv", HEADER, "t,a,cat,2027-01-01T23:30:00-05:00")
    assert platform.load().labels(FIRST) == []
    assert platform.labels(SECOND) == ["cat"]
    assert platform.labels(FIRST, timezone="America/New_York") == ["cat"]


def test_a_new_time_zone_applies_to_logs_that_are_gone(platform):
    file = write(platform.logs / "answers.csv", HEADER, "t,a,cat,2027-01-01T23:30:00")
    platform.load()
    file.unlink()
    times = platform.snapshot(FIRST, timezone="Asia/Kathmandu").answers["time"]
    assert times.dt.strftime("%R").to_list() == ["17:45"]


def test_times_on_the_days_when_clocks_change_are_kept(platform):
    lines = ["1,a,x,2026-03-29T02:30:00", "2,a,x,2026-10-25T02:30:00"]
    write(platform.logs / "answers.csv", HEADER, *lines)
    times = platform.load().snapshot(timezone="Europe/Berlin").answers["time"]
    assert times.dt.strftime("%R").to_list() == ["01:30", "00:30"]


def test_new_reading_settings_read_the_files_again(platform):
    write(platform.logs / "answers.csv", "task_id,user_id,one,two", "t,a,cat,dog")
    assert platform.load(columns={"one": "value"}).labels() == ["cat"]
    assert platform.load(columns={"two": "value"}).labels() == ["dog"]


def test_a_half_written_gzip_is_named_and_takes_no_rows_away(platform):
    platform.logs.mkdir()
    file = platform.logs / "answers.csv.gz"
    file.write_bytes(gzip.compress("\n".join([HEADER, *rows(3)]).encode()))
    platform.load()
    file.write_bytes(gzip.compress("\n".join([HEADER, *rows(9000)]).encode())[:-500])
    with pytest.raises(InputError, match=r"answers\.csv\.gz"):
        platform.load()
    assert len(platform.labels()) == 3


def test_attributes_come_and_go_under_any_name(platform):
    write(platform.logs / "tasks-1.csv", 'task_id,"a""; drop table files",file', "1,x,f")
    write(platform.logs / "tasks-2.csv", "task_id,colour", "2,red")
    assert platform.load().snapshot().attributes.to_dicts() == [
        {"colour": None, 'a"; drop table files': "x", "file": "f"},
        {"colour": "red", 'a"; drop table files': None, "file": None},
    ]


def test_the_warehouse_gives_back_what_the_readers_gave(platform):
    night = date(2026, 6, 5)
    stored = platform.load(SAMPLE).snapshot(night)
    direct = stage(read_logs(SAMPLE, Settings()), Settings(), clock.end_of(night, "UTC"))
    for name, part in vars(direct).items():
        same = vars(stored)[name]
        if name == "events":  # They are in no order.
            part, same = part.sort(pl.all()), same.sort(pl.all())
        assert part.equals(same) if isinstance(part, pl.DataFrame | pl.Series) else part == same


def test_a_withdrawn_file_stays_out_until_it_is_restored_or_changed(platform):
    write(platform.logs / "answers-1.csv", HEADER, "1,a,cat,")
    write(platform.logs / "answers-2.csv", HEADER, "2,a,oops,")
    set_withdrawn(platform.load().home, "answers-2.csv", True, Settings())
    assert platform.load().labels() == ["cat"]
    set_withdrawn(platform.home, "answers-2.csv", False, Settings())
    assert platform.labels() == ["cat", "oops"]
    set_withdrawn(platform.home, str(platform.logs / "answers-2.csv"), True, Settings())
    write(platform.logs / "answers-2.csv", HEADER, "2,a,dog,")
    assert platform.load().labels() == ["cat", "dog"]
    with pytest.raises(InputError, match=r"did you mean answers-2\.csv"):
        set_withdrawn(platform.home, "answer-2.csv", True, Settings())


def test_a_fingerprint_follows_only_what_the_night_depends_on(platform):
    write(platform.logs / "answers.csv", HEADER, *rows(3))
    before = platform.load().timeline().fingerprint(FIRST)
    write(platform.logs / "answers.csv", HEADER, *rows(3), *rows(2, "2027-01-02"))
    assert platform.load().timeline().fingerprint(FIRST) == before
    assert platform.timeline(threads=1).fingerprint(FIRST) == before
    assert platform.timeline(gamma=0.5).fingerprint(FIRST) != before
    write(platform.logs / "answers.csv", HEADER, *(row.replace("cat", "dog") for row in rows(3)))
    assert platform.load().timeline().fingerprint(FIRST) != before


def test_the_default_night_is_the_newest_date_but_never_after_today(platform):
    write(platform.logs / "answers-2.csv", HEADER, *rows(1, "2099-01-01"))
    assert platform.load().timeline().newest_date() == clock.now().date()
    write(platform.logs / "answers.csv", HEADER, *rows(1, "2020-02-03"))
    assert platform.load().timeline().newest_date() == date(2020, 2, 3)


@pytest.mark.parametrize(
    ("volumes", "warns"),
    [
        ([100, 110, 90, 105], False),
        ([100, 110, 90, 10], True),
        ([100, 110, 90, 0], True),
        ([100, 110, 90, 500], True),
        ([100, 5], False),
        ([1, *[0] * 20, 100, 110, 90, 105], False),
        ([10, *[100] * 6, 12], False),
    ],
)
def test_unusual_volume_raises_a_warning(platform, volumes, warns):
    days = [date(2027, 1, number + 1) for number in range(len(volumes))]
    lines = [line for day, count in zip(days, volumes, strict=True) for line in rows(count, day)]
    write(platform.logs / "answers.csv", HEADER, *lines)
    assert bool(platform.load().timeline().volume_warnings(days[-1])) == warns


def test_many_readers_at_once_get_any_ranges_in_their_order(platform):
    for name in "ab":
        platform.put(f"answers-{name}.csv", HEADER, *(f"{name}{n},u,cat," for n in range(200)))
    platform.load()

    def read(threads):
        with open_warehouse(platform.home, Settings(threads=threads), read_only=True) as warehouse:
            ranges = warehouse.counted().sort("file_id")[[1, 0, 1]]
            ranges = ranges.with_columns(
                first_row=pl.col("first_row") + pl.Series([60, 199, 0]),
                row_count=pl.Series([70, 1, 61]),
                line_shift=pl.Series([0, -9, 5]),
            )
            return warehouse.rows("answers", ranges), warehouse.rows("answers", ranges, ["time"])

    expected = [(f"b{n}", "u", "cat", n + 2, 0) for n in range(60, 130)]
    expected += [("a199", "u", "cat", 192, 1)]
    expected += [(f"b{n}", "u", "cat", n + 7, 2) for n in range(61)]
    with ThreadPoolExecutor(4) as pool:
        for filled, named in pool.map(read, [1, 2] * 4):
            assert filled.rows() == expected
            assert named.schema == {"time": pl.Datetime("us"), "range": pl.Int32}


@pytest.fixture
def hashed(monkeypatch):
    """The name of each file that is hashed from now on."""
    names, sha256 = [], contents._sha256
    monkeypatch.setattr(contents, "_sha256", lambda path: names.append(path.name) or sha256(path))
    return names


def test_a_file_is_hashed_only_while_it_is_fresh_or_when_its_stamp_changes(
    platform, hashed, monkeypatch, tmp_path
):
    monkeypatch.setattr(listing, "CLOCK_SECONDS", 3600)
    platform.put("answers.csv", HEADER, "t,a,cat,").put("gold.csv", "task_id,value", "t,cat")
    platform.load().load()
    assert len(hashed) == 4
    monkeypatch.setattr(listing, "CLOCK_SECONDS", 0)
    platform.load().load()
    assert len(hashed) == 6
    platform.put("answers.csv", HEADER, "t,a,dog,")  # Only its ctime shows this.
    assert platform.load().load().labels() == ["dog"]
    assert platform.load(wide=True).loaded.files_read == 2
    assert hashed[6:] == ["answers.csv"]
    copy = shutil.copytree(platform.logs, tmp_path / "copy")
    assert platform.load(copy, wide=True).loaded.files_read == 0
    assert len(hashed) == 9


@pytest.mark.parametrize("waiting_rows", [1, 1000])
def test_a_file_that_fails_halfway_leaves_no_row_and_holds_up_no_other(
    platform, monkeypatch, waiting_rows
):
    monkeypatch.setattr(transaction, "WAITING_ROWS", waiting_rows)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 1000)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 10)
    platform.put("answers-2.csv", HEADER, *rows(3)).load()
    before = platform.timeline().daily_rows("answers")
    platform.put("answers-1.csv", HEADER, "1,b,dog,").put("answers-3.csv", HEADER, "3,b,dog,")
    platform.put("answers-2.csv", HEADER, *rows(300), "user_id,task_id,value,time")
    with pytest.raises(InputError, match=r"answers-2\.csv"):
        platform.load(threads=1)
    assert sorted(platform.labels()) == ["cat"] * 3 + ["dog"] * 2
    assert platform.timeline().daily_rows("answers") == before
    assert platform.stored("answers") == 5
    platform.put("answers-2.csv", HEADER, *rows(300)).load()
    assert platform.counts("answers") == (302, 302, 0, 0)


def test_rows_too_long_for_a_lean_warehouse_are_loaded(platform, monkeypatch):
    monkeypatch.setattr(database, "LEAN_BYTES", 16 * 2**20)
    lines = [f"t{n},a,{random.Random(n).randbytes(50_000).hex()}," for n in range(300)]
    platform.put("answers.csv", HEADER, *lines[:-1]).load()
    assert platform.put("answers.csv", HEADER, *lines).load().stored("answers") == 300
