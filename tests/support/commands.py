"""Run the command, in this process or a real one, against one Prefect server for all tests."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from crowdmatch.cli import main
from crowdmatch.flows.server import prefect_server
from crowdmatch.schemas import OUTPUTS

SAMPLE = Path(__file__).parents[2] / "data" / "logs"
COMMAND = [sys.executable, "-P", "-m", "crowdmatch"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.err
        return self

    def refused(self, *words, status=2):
        """It ended with one line that holds these words, and no traceback."""
        assert self.status == status, self.out + self.err
        assert "Traceback" not in self.err
        assert all(word in self.err.splitlines()[-1] for word in words), self.err


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """It stands for the user's own server, so it keeps logs and runs the scheduler."""
    with prefect_server(tmp_path_factory.mktemp("prefect"), lasting=True) as server:
        from prefect.settings import PREFECT_API_URL, temporary_settings

        server.wait()
        with temporary_settings({PREFECT_API_URL: server.api_url}):
            yield server.api_url
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            APILogWorker.drain_all()
            EventsWorker.drain_all()


def exit_status(*arguments):
    with (
        mock.patch.object(sys, "argv", ["crowdmatch", *map(str, arguments)]),
        mock.patch.dict(os.environ),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return ended.value.code


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """For the commands that need no Prefect."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Outcome(exit_status(*arguments), *capsys.readouterr())


@pytest.fixture
def cli(prefect_api, command):
    return command


@pytest.fixture(scope="session")
def sample_home(prefect_api, tmp_path_factory):
    """A home with the sample's sixth night. Do not change it: `home` is a copy that you may."""
    home = tmp_path_factory.mktemp("sample") / "home"
    assert exit_status("run", SAMPLE, "--home", home, "--date", "2026-06-06") == 0
    return home


@pytest.fixture
def home(sample_home, tmp_path):
    return Path(shutil.copytree(sample_home, tmp_path / "home", symlinks=True))


def run_process(*arguments, program=COMMAND, **options):
    done = subprocess.run(
        [*program, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def without_server():
    """The environment of a user who has no Prefect server."""
    return {name: text for name, text in os.environ.items() if not name.startswith("PREFECT_")}


def write(path, *lines, end="\n"):
    """A log file that was finished a while ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + end)
    os.utime(path, (1e9, 1e9))
    return path


def tables(night):
    return {name: pl.read_parquet(night / f"{name}.parquet") for name in OUTPUTS}


def assert_same_night(left, right):
    theirs = tables(right)
    for name, table in tables(left).items():
        assert table.equals(theirs[name]), name


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found
