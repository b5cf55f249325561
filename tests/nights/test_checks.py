"""Each of the night's own checks fires on the fault that it is there for."""

from datetime import datetime

import polars as pl
import pytest

from crowdmatch.errors import CrowdmatchError
from crowdmatch.schemas import TRUTHS
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, stage_frames
from crowdmatch.store.checks import check_night, check_truths
from support.commands import SAMPLE, assert_same_night
from support.night_folders import cell, given_night, truth

OFFER = {"rank": 1, "category": "uncategorised", "reason": "because"}
OFFER |= dict.fromkeys(["score", "preference", "reliability"], 0.5)


@pytest.fixture(scope="module")
def platform():
    frames = {
        "tasks": {"task_id": ["open", "closed"], "closes_at": [None, "2027-01-01"]},
        "users": {"user_id": ["ann", "bob", "cy"], "paused": [False, False, True]},
        "answers": {"task_id": ["open"], "user_id": ["bob"], "value": ["cat"]},
    }
    frames = {table: pl.DataFrame(cells) for table, cells in frames.items()}
    return Platform.of(stage_frames(frames, Settings(), datetime(2027, 1, 2)))


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([truth("a", label=None)], "task 'a'"),
        ([truth("a", None, None, kind="numeric", estimate=3.0, low=1.0, high=2.0)], "task 'a'"),
        ([truth("a", confidence=1.5)], "truths.confidence"),
        ([truth("a", difficulty=float("inf"))], "truths.difficulty"),
        ([truth("a", source=None)], "truths.source"),
        ([truth("a"), truth("a")], "repeats"),
    ],
)
def test_impossible_truths(rows, fault):
    with pytest.raises(CrowdmatchError, match=fault):
        check_truths(TRUTHS.conform(pl.DataFrame(rows)), Settings())


@pytest.mark.parametrize(
    ("user", "task", "fault"),
    [("ann", "closed", "has closed"), ("cy", "open", "paused"), ("bob", "open", "has answered")],
)
def test_forbidden_offers(tmp_path, platform, user, task, fault):
    allowed = OFFER | {"user_id": "ann", "task_id": "open"}
    check_night(given_night(tmp_path, recommendations=[allowed]), platform, Settings())
    given_night(tmp_path, recommendations=[OFFER | {"user_id": user, "task_id": task}])
    with pytest.raises(CrowdmatchError, match=fault):
        check_night(tmp_path, platform, Settings())


def test_a_repeated_profile(tmp_path, platform):
    with pytest.raises(CrowdmatchError, match="reliability repeats"):
        check_night(given_night(tmp_path, reliability=[cell("ann")] * 2), platform, Settings())


def test_a_night_that_fails_its_checks_is_not_published(cli, home, sample_home, monkeypatch):
    def spoilt(platform, settings):
        return pl.DataFrame({"user_id": ["ann"]})

    monkeypatch.setattr("crowdmatch.tasks.impute.flags_table", spoilt)
    cli("run", SAMPLE, "--home", home).refused("own checks", "flags", status=1)
    assert_same_night(home / "latest", sample_home / "latest")
