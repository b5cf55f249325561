"""From format 1, in warehouses that release 0.1.0 wrote."""

import shutil
import signal
import sys
import tarfile
from datetime import date
from pathlib import Path

import duckdb
import polars as pl
import pytest

from support.commands import run_process
from support.platform import Platform

NIGHT = date(2027, 6, 1)
KILLED_MIGRATING = """
import itertools, os, pathlib, signal, sys
from crowdmatch.settings import Settings
from crowdmatch.store.database import Warehouse
from crowdmatch.store.home import Home
from crowdmatch.store.warehouse import open_warehouse

home, method, moment = sys.argv[1:]
owner = pathlib.Path if method == "replace" else Warehouse
real, moments = getattr(owner, method), itertools.count()

def pass_a_moment():
    if next(moments) == int(moment):
        os.kill(os.getpid(), signal.SIGKILL)

def fatal(*arguments):
    pass_a_moment()
    real(*arguments)
    pass_a_moment()

setattr(owner, method, fatal)
with open_warehouse(Home(pathlib.Path(home)), Settings()):
    pass
"""
KILLED_WRITING = """
import duckdb, os, signal, sys
database = duckdb.connect(sys.argv[1])
database.execute("update files set withdrawn = false")
os.kill(os.getpid(), signal.SIGKILL)
"""


def unpacked(name, folder):
    with tarfile.open(Path(__file__).with_name(f"format-1-{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Platform(folder)


def assert_same_rows(left, right):
    ours, theirs = (vars(platform.snapshot(NIGHT)) for platform in (left, right))
    for name in ("answers", "gold", "reviews", "events", "values", "users", "tasks"):
        assert ours[name].equals(theirs[name]), name


def test_a_kill_at_any_point_loses_nothing(tmp_path):
    undisturbed = unpacked("home", tmp_path / "undisturbed")
    platform = unpacked("home", tmp_path / "killed")
    before = platform.home.warehouse.read_bytes()
    for point in [("insert", 1), ("insert", 14), ("replace", 0), ("replace", 1)]:
        assert platform.home.warehouse.read_bytes() == before
        program = [sys.executable, "-P", "-c", KILLED_MIGRATING]
        assert run_process(platform.home.root, *point, program=program).status == -signal.SIGKILL
    assert_same_rows(platform, undisturbed)
    assert platform.snapshot().counts.rows_read["answers"] == 6
    assert not list(platform.home.private.glob("new.duckdb*"))


def test_what_a_killed_old_job_had_committed_comes_along(tmp_path):
    platform = unpacked("home", tmp_path)
    run_process(platform.home.warehouse, program=[sys.executable, "-c", KILLED_WRITING])
    assert platform.home.warehouse.with_suffix(".duckdb.wal").exists()
    assert [each.state for each in platform.versions("answers-mistake.csv")] == ["current"]


def test_exports_that_are_gone_keep_every_row(tmp_path):
    platform = unpacked("exports", tmp_path)
    with duckdb.connect(platform.home.warehouse) as old:
        answers = old.table("answers").pl().select("task_id", "user_id", "value", "time", "line")
    shutil.rmtree(platform.logs)
    platform.logs.mkdir()
    assert platform.load().snapshot(NIGHT).answers.height == answers.n_unique(
        ["task_id", "user_id"]
    )
    with duckdb.connect(platform.home.warehouse) as new:
        assert (
            new.table("answers")
            .pl()
            .select(answers.columns)
            .sort(pl.all())
            .equals(answers.sort(pl.all()))
        )


@pytest.mark.parametrize("downloads", ["still there", "made anew"])
def test_exports_that_are_read_again_count_once(tmp_path, monkeypatch, downloads):
    platform = unpacked("exports", tmp_path / "old")
    monkeypatch.chdir(platform.logs.parent)
    if downloads == "made anew":
        for earlier in ("mturk*/2027-01-02", "zoo*/2027-01-02", "zoo*/2027-01-03"):
            shutil.rmtree(next(platform.logs.glob(earlier)))
        for path in [path for path in platform.logs.rglob("*") if path.is_file()]:
            text = path.read_text()
            path.unlink()
            name = path if "form" in path.name else path.with_stem(f"{path.stem}-again")
            platform.put(name, f"\N{BYTE ORDER MARK}{text}")
    assert_same_rows(platform.load("logs"), Platform(tmp_path / "new").load(platform.logs))


def test_a_form_that_is_downloaded_to_another_folder_counts_once(tmp_path):
    platform = unpacked("exports", tmp_path / "old")
    moved = Platform(tmp_path / "new")
    form = shutil.copytree(platform.logs, moved.logs) / "answers-form.csv"
    moved.put("answers-form (1).csv", f"\N{BYTE ORDER MARK}{form.read_text()}")
    form.unlink()
    assert_same_rows(platform.load(moved.logs), moved.load())


def test_a_block_outlasts_an_update_that_comes_with_the_upgrade(tmp_path):
    platform = unpacked("home", tmp_path)
    with duckdb.connect(platform.home.warehouse) as old:
        old.execute("update files set logs = ?", [str(platform.logs)])
        old.execute("insert into users (file_id, user_id, lat, line) values (8, 'b', 1, 4)")
    users = platform.put("users.csv", "user_id,lat", "a,2", "b,3").load().snapshot().users
    assert users.filter("blocked")["user_id"].to_list() == ["d"]
    assert users.filter(user_id="a").select("lat", "lon").row(0) == (2, 16)
