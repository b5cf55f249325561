"""Offers from partitions on disk, and from the window alone."""

from dataclasses import replace
from datetime import timedelta

import joblib
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crowdmatch.recommending.offers import make_offers
from crowdmatch.recommending.preference_matrix import preference_matrix
from crowdmatch.recommending.recommender import fit_recommender
from crowdmatch.recommending.scoring import score_block
from crowdmatch.settings import make_settings
from crowdmatch.staging import Platform, stage_frames
from crowdmatch.staging import platform as platform_module
from support.offers import AT, day, event, list_of, past_task, people, simulated, task
from support.partitions import by_category

SETTINGS = make_settings({"threads": 1})


def mapped(platform, settings=SETTINGS):
    return platform.with_tables(
        preference_matrix(partition.snapshot(), settings) for partition in platform.partitions
    )


def on_disk(platform, folder):
    """Without the rows of the logs, which learning must not need."""

    def stored(number, name, rows):
        rows.lazy().sink_parquet(path := folder / f"{number}-{name}.parquet")
        return pl.scan_parquet(path)

    partitions = []
    for number, partition in enumerate(platform.partitions):
        kept = {n: rows for n, rows in partition.tables.items() if n not in ("events", "answers")}
        tables = {name: stored(number, name, rows) for name, rows in kept.items()}
        partitions.append(replace(partition, tables=tables, snapshot=None))
    return replace(platform, partitions=partitions)


def tables_of(fitted, settings=SETTINGS):
    offers = make_offers(
        fitted, [score_block(fitted, b, settings) for b in fitted.blocks], settings
    )
    return offers.recommendations, offers.preferences.collect(), offers.open_tasks


@pytest.fixture
def short_window(monkeypatch):
    monkeypatch.setattr(platform_module, "WINDOW_DAYS", 5)
    monkeypatch.setattr(platform_module, "WINDOW_ROWS", 0)


@pytest.mark.usefixtures("short_window")
@pytest.mark.parametrize("preference", ["auto", "hybrid"])
def test_partitions_on_disk_and_a_mapped_plan_give_the_same_bits(preference, tmp_path):
    world, frames, _ = simulated()
    rng, at = np.random.default_rng(0), world.midnight(9) - timedelta(hours=7)
    first = frames["tasks"]["category"].min()
    language = pl.when(pl.col("category") != first).then(pl.int_range(pl.len()) % 3)
    place = frames["users"]["lat"].mean(), frames["users"]["lon"].mean()
    lat, lon = (middle + rng.normal(0, 0.02, frames["events"].height) for middle in place)
    frames = frames | {
        "tasks": frames["tasks"].with_columns(language=language),
        "events": frames["events"].with_columns(lat=lat, lon=lon),
        "users": frames["users"].with_columns(blocked=pl.int_range(pl.len()) % 9 == 0),
    }
    settings = make_settings({"threads": 1, "preference": preference})
    whole = fit_recommender(mapped(Platform.of(stage_frames(frames, settings, at))), None, settings)
    cut = on_disk(mapped(by_category(frames, settings, at)), tmp_path)
    joblib.dump(fit_recommender(cut, None, settings), tmp_path / "fitted")
    opened = joblib.load(tmp_path / "fitted", mmap_mode="c")
    assert len(whole.features.pay) < 0.9 * frames["tasks"].height
    for found, expected in zip(
        tables_of(opened, settings), tables_of(whole, settings), strict=True
    ):
        assert found.height
        assert_frame_equal(found, expected, check_exact=True)


def test_the_matrix_is_the_same_on_any_later_night():
    world, frames, _ = simulated()
    first, later = (
        preference_matrix(stage_frames(frames, SETTINGS, world.midnight(number)), SETTINGS)
        for number in (9, 400)
    )
    for name, rows in first.items():
        assert_frame_equal(rows, later[name], check_exact=True)


@pytest.fixture
def old_platform(short_window):
    """Users a and b were busy 100 days ago, and c has come on each of the last five days."""
    long_ago = {"opens_at": day(-101), "closes_at": day(-99)}
    tasks = [task(f"old{n}", "ended", **long_ago) for n in range(6)]
    tasks += [past_task(f"new{n}") for n in range(5)]
    tasks += [task("slow", "stalled", opens_at=day(-101), answers_needed=3), task("t")]
    tasks += [{"task_id": "gold", "category": "quiz"}]
    events = [event("a", f"old{n}", when=-100) for n in range(6)]
    events += [event("b", "slow", when=-100), event("b", "gold", when=-100)]
    events += [event("c", f"new{n}", when=-1 - n) for n in range(5)]
    gold = [{"task_id": "gold", "value": "cat"}]
    rows = {"tasks": tasks, "events": events, "gold": gold, "users": people("d")}
    frames = {name: pl.from_dicts(given, infer_schema_length=None) for name, given in rows.items()}
    return mapped(by_category(frames, SETTINGS, AT))


def test_old_rows_still_decide_who_may_get_what(old_platform):
    offers, preferences, open_tasks = tables_of(fit_recommender(old_platform, None, SETTINGS))
    lists = {user: set(list_of(offers, user)) for user in "abd"}
    assert lists == {"a": {"slow", "t"}, "b": {"t"}, "d": {"slow", "t", "gold"}}
    assert open_tasks.filter(task_id="slow")["needed"].item() == 2
    assert preferences.height == 4 * 4
    of_c = dict(preferences.filter(user_id="c")["category", "preference"].rows())
    assert of_c["noise"] > 0.5 > of_c["ended"]


def test_a_category_that_ended_before_the_window_is_not_read(old_platform):
    ended, *others = old_platform.partitions
    unread = ("tasks", "attributes", "gold", "preference_matrix")
    ended = replace(ended, tables={n: t for n, t in ended.tables.items() if n not in unread})
    bare = fit_recommender(replace(old_platform, partitions=[ended, *others]), None, SETTINGS)
    assert bare.categories.to_list() == ["noise", "quiz", "stalled"]
    assert tables_of(bare)[0].equals(tables_of(fit_recommender(old_platform, None, SETTINGS))[0])
