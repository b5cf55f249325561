"""A home written in format 1 opens whole. Its logs are gone: the warehouse is their only copy."""

import json
import tarfile
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import pytest

from crowdmatch.store.home import Home
from support.commands import tables
from support.platform import Platform

NIGHT = date(2026, 1, 2)


@pytest.fixture
def old_home(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1-home.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "logs").mkdir()
    return tmp_path / "home"


def test_every_stored_column_comes_back(old_home):
    snapshot = Platform(old_home.parent).snapshot(NIGHT, timezone="Europe/Berlin")

    counts = {"answers": 6, "tasks": 3, "events": 4, "gold": 1, "reviews": 1, "users": 2}
    assert snapshot.counts.rows_read == counts | {"predictions": 0}
    answers = snapshot.values[snapshot.answers["value"]].hstack(snapshot.answers["time", "started"])
    assert answers.rows() == [
        (None, 64.5, datetime(2025, 12, 31, 23), None),
        (None, 65.5, datetime(2025, 12, 31, 23), None),
        ("cat", None, datetime(2026, 1, 1, 10), datetime(2026, 1, 1, 9, 59)),
        ("cat", None, datetime(2026, 1, 1, 11), None),
        ("dog", None, datetime(2026, 1, 2, 22, 30), None),
    ]
    limits = (3, datetime(2026, 1, 1), datetime(2026, 2, 1))
    assert snapshot.tasks.drop("drawn").row(1) == (
        "007",
        1,
        "categorical",
        [3, 4],
        *limits,
        0.5,
        48.2,
        16.4,
        "Which pet?",
    )
    assert snapshot.attributes["colour"].to_list() == ["blue", "red", None]
    assert snapshot.events["event"].to_list() == ["browse", "select", "skip", "complete"]
    assert snapshot.events["lat"][0] == 48.1
    assert snapshot.users.filter("blocked")["user_id"].to_list() == ["d"]
    assert snapshot.rejects.select("file", "line").rows() == [("2026-01-01/answers.csv", 4)]


def test_its_nights_can_be_read_and_new_ones_run(cli, old_home):
    assert "2026-01-02" in cli("status", "--home", old_home, "--stale-after-hours", 1e9).ok().out
    assert "gold" in cli("explain", "task", "007", "--home", old_home).ok().out
    cli("withdraw", "answers-mistake.csv", "--undo", "--home", old_home).ok()
    cli("run", "logs", "--home", old_home, "--date", "2026-01-03").ok()
    assert set(tables(old_home / "latest")["truths"]["task_id"]) == {"007", "7", "8", "9"}


def test_nights_without_the_later_tables_feed_the_trends_and_are_backfilled(cli, old_home):
    home = Home(old_home)
    assert not (home.night(NIGHT) / "quality.parquet").exists()
    assert [manifest.date for manifest in home.whole_nights(home.nights())] == home.nights()
    assert "Reliability" in cli("explain", "user", "a", "--home", old_home).ok().out
    cli("run", "logs", "--home", old_home, "--date", "2026-01-03").ok()
    assert "Trends appear" not in (home.latest / "report.html").read_text()
    cli("backfill", "logs", "--home", old_home, "--from", NIGHT, "--to", NIGHT).ok()
    assert tables(home.night(NIGHT))["quality"]["tasks"].sum() == 3


def test_its_manifests_keep_every_field(old_home):
    stored = json.loads((old_home / "latest" / "manifest.json").read_text())
    manifest = Home(old_home).manifest(NIGHT)
    assert stored.items() <= manifest.model_dump(mode="json").items()
    assert (manifest.format, manifest.rows_superseded, manifest.rows_rejected) == (1, {}, {})
    assert manifest.ends_at - manifest.as_of == timedelta(seconds=1)


def test_a_newer_warehouse_is_refused_and_left_alone(cli, old_home):
    with duckdb.connect(old_home / "warehouse.duckdb") as database:
        database.execute("update format set version = 3")
    before = (old_home / "warehouse.duckdb").read_bytes()
    cli("run", "logs", "--home", old_home).refused("format 3", "upgrade")
    assert (old_home / "warehouse.duckdb").read_bytes() == before


def test_a_newer_manifest_is_refused(command, old_home):
    (old_home / "latest" / "manifest.json").write_text(json.dumps({"format": 99}))
    command("status", "--home", old_home).refused("format 99", "upgrade")
    command("explain", "task", "007", "--home", old_home).refused("format 99", "upgrade")
