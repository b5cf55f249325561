"""Each time, the last good night stays whole, nothing is left behind, and a rerun succeeds."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import date
from pathlib import Path

import polars as pl
import psutil
import pytest

from crowdmatch.store import publishing
from crowdmatch.store.home import Home
from support.commands import (
    SAMPLE,
    assert_same_night,
    exit_status,
    run_process,
    wait_until,
    without_server,
    write,
)

SABOTAGED = [sys.executable, "-P", str(Path(__file__).parents[1] / "support" / "sabotage.py")]


@pytest.fixture(scope="module")
def undisturbed(prefect_api, tmp_path_factory):
    home = tmp_path_factory.mktemp("undisturbed")
    assert exit_status("run", SAMPLE, "--home", home) == 0
    return home / "latest"


@pytest.fixture
def recovers(cli, sample_home, undisturbed):
    def check(home, logs=SAMPLE):
        assert_same_night(home / "latest", sample_home / "latest")
        cli("run", logs, "--home", home).ok()
        assert_same_night(home / "latest", undisturbed)
        assert not Home(home).scratch.exists()

    return check


def last_failure(cli, home):
    status = cli("status", "--home", home, "--json", "--stale-after-hours", 1e9)
    assert status.status == 1
    return json.loads(status.out)["failures"][0]


def processes_in(home):
    everyone = psutil.process_iter(["environ", "status"])
    return [
        process
        for process in everyone
        if str(home) in (process.info["environ"] or {}).get("PREFECT_HOME", "")
    ]


def test_a_kill_at_each_sort_of_step(cli, home, sample_home, recovers):
    steps = ["load", "extract", "stage", "estimate", "score", "write", "report"]
    assert {*steps} < Home(home).manifest(date(2026, 6, 6)).timings.keys()
    for step in [*steps, "publish"]:
        killed = run_process("SIGKILL", step, "run", SAMPLE, "--home", home, program=SABOTAGED)
        assert killed.status == -signal.SIGKILL
        assert_same_night(home / "latest", sample_home / "latest")
        assert Home(home).nights() == [date(2026, 6, 6)]
        failure = last_failure(cli, home)
        assert "killed" in failure["error"]
    recovers(home)


def test_a_kill_between_the_two_swaps(home, recovers, undisturbed):
    arguments = ("SIGKILL", "the second swap", "run", SAMPLE, "--home", home)
    assert run_process(*arguments, program=SABOTAGED).status == -signal.SIGKILL
    assert Home(home).latest.readlink().name == "date=2026-06-06"
    assert_same_night(home / "out" / "date=2026-06-07", undisturbed)
    recovers(home)


def test_a_kill_during_the_first_load_loses_no_file_that_was_loaded(cli, tmp_path, undisturbed):
    logs = Path(shutil.copytree(SAMPLE, tmp_path / "logs"))
    run = ("run", logs, "--home", tmp_path / "home")
    assert run_process("SIGKILL", "2026-06-04/", *run, program=SABOTAGED).status == -signal.SIGKILL
    shutil.rmtree(logs / "2026-06-03")  # Rotated away before the rerun.
    cli(*run).ok()
    assert_same_night(tmp_path / "home" / "latest", undisturbed)


def test_an_interrupted_backfill_resumes(cli, home):
    backfill = ("backfill", SAMPLE, "--home", home, "--from", "2026-06-04", "--to", "2026-06-05")
    killed = run_process("SIGKILL", "the second swap", *backfill, program=SABOTAGED)
    assert killed.status == -signal.SIGKILL
    assert "1 published, 1 unchanged" in cli(*backfill).ok().out


@pytest.mark.parametrize(("name", "words"), [("SIGKILL", "killed"), ("SIGTERM", "told to stop")])
def test_our_own_server_ends_with_the_job(cli, home, recovers, name, words):
    arguments = (name, "impute", "run", SAMPLE, "--home", home)
    stopped = run_process(*arguments, program=SABOTAGED, env=without_server())
    assert stopped.status != 0
    assert "Traceback" not in stopped.err
    wait_until(lambda: not processes_in(home), seconds=10)
    assert words in last_failure(cli, home)["error"]
    recovers(home)


def test_a_second_writer_is_turned_away_while_readers_go_on(cli, home, recovers):
    arguments = ["SIGSTOP", "write", "run", SAMPLE, "--home", home]
    with subprocess.Popen([*SABOTAGED, *arguments]) as first:
        try:
            wait_until(lambda: psutil.Process(first.pid).status() == psutil.STATUS_STOPPED)
            cli("run", SAMPLE, "--home", home).refused("Another", str(first.pid), status=1)
            status = cli("status", "--home", home, "--json", "--stale-after-hours", 1e9).ok()
            assert json.loads(status.out)["running"]["night"] == "2026-06-07"
            user = pl.read_parquet(home / "latest" / "reliability.parquet")["user_id"][0]
            assert user in cli("explain", "user", user, "--home", home).ok().out
        finally:
            first.kill()
    recovers(home)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("own_server", [False, True])
@pytest.mark.parametrize("free_bytes", [0, 60_000])
def test_a_full_disk(small_disk, sample_home, recovers, free_bytes, own_server):
    home = Path(shutil.copytree(sample_home, small_disk / "home", symlinks=True))
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))
    environment = without_server() if own_server else None
    run_process("run", SAMPLE, "--home", home, env=environment).refused("disk is full", status=1)
    filler.unlink()
    recovers(home)


def test_a_write_that_the_system_refuses(cli, home, recovers):
    """Like a full disk, for machines where the tests may not mount one."""

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16_000, 16_000))

    run_process("run", SAMPLE, "--home", home, preexec_fn=limit_files).refused("Error", status=1)
    assert last_failure(cli, home)
    alone = {"preexec_fn": limit_files, "env": without_server()}
    run_process("run", SAMPLE, "--home", home, **alone).refused("not start", "I/O error", status=1)
    recovers(home)


def test_a_file_that_is_still_being_written_is_waited_for(cli, tmp_path):
    file = write(tmp_path / "logs" / "answers.csv", "task_id,user_id,value")
    writing = threading.Event()

    def trickle():
        for number in range(40):
            for half in (f"t{number},a,c", "at\n"):
                with file.open("a") as log:
                    log.write(half)
                writing.set()
                time.sleep(0.04)

    writer = threading.Thread(target=trickle)
    writer.start()
    writing.wait()
    cli("run", "logs", "--home", "home").ok()
    writer.join()
    truths = pl.read_parquet(tmp_path / "home" / "latest" / "truths.parquet")
    assert truths["label"].to_list() == ["cat"] * 40


def test_a_failing_category_fails_the_night_at_once(cli, home, recovers, monkeypatch):
    calls = []

    def fail(problem, settings):
        calls.append(problem.category)
        raise FloatingPointError("overflow")

    with monkeypatch.context() as patch:
        patch.setattr("crowdmatch.kinds.numeric.models.auto.fit", fail)
        cli("run", SAMPLE, "--home", home).refused("Category", "overflow", status=1)
    assert len(calls) == len(set(calls))
    assert last_failure(cli, home)["step"] == "estimate"
    recovers(home)


READER = """
import pathlib, sys, polars as pl
home, seen = pathlib.Path(sys.argv[1]), set()
while not (home / "stop").exists():
    night = (home / "latest").resolve()
    editions = {pl.read_parquet(night / f"{name}.parquet").item() for name in "ab"}
    assert len(editions) == 1
    seen |= editions
    (home / f"saw-{len(seen)}").touch()
"""


def test_a_reader_never_sees_two_editions_mixed(tmp_path):
    home, night = Home(tmp_path), date(2027, 1, 1)
    editions = iter(range(10**6))

    def publish_another():
        draft, rows = tmp_path / "draft", pl.DataFrame({"edition": next(editions)})
        draft.mkdir()
        publishing.write_tables(draft, {"a": rows, "b": rows})
        publishing.publish(home, night, draft)
        publishing.tidy(home)

    publish_another()
    with subprocess.Popen([sys.executable, "-c", READER, tmp_path]) as reader:
        while reader.poll() is None and not (tmp_path / "saw-50").exists():
            publish_another()
        (tmp_path / "stop").touch()
    assert reader.returncode == 0
