"""A whole simulated night: its tables, its reasons, and what must not change them."""

import pickle
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdmatch
from crowdmatch.api import infer_snapshot
from crowdmatch.recommending import fit_snapshot
from crowdmatch.recommending.offers import make_offers
from crowdmatch.recommending.scoring import score_block
from crowdmatch.schemas import OPEN_TASKS, PREFERENCES, RECOMMENDATIONS
from crowdmatch.settings import make_settings
from crowdmatch.staging import stage_frames
from support.offers import simulated

WORLD, TABLES, _ = simulated()
AT = WORLD.midnight(7)
SETTINGS = make_settings({"threads": 1})


def before_the_night(name):
    rows, column = TABLES[name], "opens_at" if name == "tasks" else "time"
    return rows.filter(pl.col(column) < AT) if column in rows else rows


@pytest.fixture(scope="module")
def fitted():
    snapshot = stage_frames({name: before_the_night(name) for name in TABLES}, SETTINGS, AT)
    inferred = infer_snapshot(snapshot, SETTINGS)
    return fit_snapshot(snapshot, inferred.reliability, inferred.truths, SETTINGS)


@pytest.fixture(scope="module")
def offers(fitted):
    """By way of pickles, as on a cluster."""
    sent = pickle.loads(pickle.dumps(fitted))
    blocks = [pickle.dumps(score_block(sent, block, SETTINGS)) for block in fitted.blocks]
    return make_offers(fitted, [pickle.loads(block) for block in blocks], SETTINGS)


def test_the_night_is_large_enough_for_trees(fitted):
    assert fitted.model.trees is not None


def test_rows_after_the_night_change_nothing(offers):
    late = {"user_id": "late", "task_id": "later", "event": "select", "time": AT}
    tables = {**TABLES, "events": pl.concat([TABLES["events"], pl.DataFrame(late)])}
    again = crowdmatch.recommend(**tables, at=AT, threads=1)
    assert_frame_equal(again, offers.recommendations, check_exact=True)


def test_row_order_and_threads_change_nothing(offers):
    tables = {
        name: before_the_night(name).sample(fraction=1, shuffle=True, seed=3) for name in TABLES
    }
    again = crowdmatch.recommend(**tables, at=AT, threads=4)
    assert_frame_equal(again, offers.recommendations, check_exact=True)


def test_the_tables_keep_to_their_schemas(offers):
    tables = offers.recommendations, offers.preferences.collect(), offers.open_tasks
    for rows, table in zip(tables, (RECOMMENDATIONS, PREFERENCES, OPEN_TASKS), strict=True):
        assert rows.schema == table.schema
        assert_frame_equal(rows, rows.unique(table.key).drop_nulls().sort(table.key))
        for column in table.columns:
            assert not column.bounds or rows[column.name].is_between(*column.bounds).all()
    assert tables[1].height == WORLD.size.users * WORLD.size.categories
    assert not offers.recommendations["user_id", "task_id"].is_duplicated().any()


def test_every_open_task_has_as_many_offers_as_it_needs(offers):
    counted = offers.recommendations.group_by("task_id").len()
    tasks = offers.open_tasks.join(counted, on="task_id", how="left")
    assert tasks.height > 20
    assert tasks["offers"].to_list() == tasks["len"].to_list()
    assert (tasks["offers"] >= tasks["needed"]).all()


def test_every_reason_is_true_of_its_row(offers):
    tasks = {row["task_id"]: row for row in TABLES["tasks"].iter_rows(named=True)}
    homes = {row["user_id"]: row for row in TABLES["users"].iter_rows(named=True)}
    needed = dict(offers.open_tasks["task_id", "needed"].rows())
    takes = before_the_night("events").filter(event="select").join(TABLES["tasks"], on="task_id")
    answered = before_the_night("answers").join(TABLES["tasks"], on="task_id")
    taken, done = (set(rows["user_id", "category"].rows()) for rows in (takes, answered))
    recent = takes.filter(pl.col("time") >= AT - timedelta(days=1))["task_id"].to_list()
    pay = np.array([tasks[task_id]["payment"] for task_id in needed])

    def km(row, task):
        home = homes[row["user_id"]]
        east = (task["lon"] - home["lon"]) * np.cos(np.radians(home["lat"]))
        return 111.195 * np.hypot(east, task["lat"] - home["lat"])

    def shares_a_task(row):
        own = takes.filter(user_id=row["user_id"])["task_id"].implode()
        peers = takes.filter(pl.col("task_id").is_in(own), pl.col("user_id") != row["user_id"])
        return row["task_id"] in takes.join(peers, on="user_id", how="semi")["task_id"]

    checks = {
        r"(.*) km from you": lambda row, task, said: abs(km(row, task) - float(said)) < 0.07,
        r"You have taken (.*) tasks before": lambda row, task, said: (
            said == task["category"] and (row["user_id"], said) in taken
        ),
        r"A chance to try (.*) tasks": lambda row, task, said: (
            said == task["category"] and (row["user_id"], said) not in done
        ),
        r"Your record in (.*) tasks is good": lambda row, task, said: (
            (row["user_id"], said) in done and row["reliability"] >= 0.7
        ),
        r"Needs (.*) more answers?": lambda row, task, said: (
            said.replace("one", "1") == str(needed[row["task_id"]])
        ),
        "Pays more than most open tasks": lambda row, task: (task["payment"] > pay).mean() >= 0.5,
        "Closes within a day": lambda row, task: task["closes_at"] <= AT + timedelta(days=1),
        "Opened in the last day": lambda row, task: task["opens_at"] >= AT - timedelta(days=1),
        "Taken by several people in the last day": lambda row, task: (
            recent.count(row["task_id"]) > 1
        ),
        "Taken by people who chose the same tasks as you": lambda row, task: shares_a_task(row),
    }
    used = set()
    for row in offers.recommendations.iter_rows(named=True):
        ((pattern, found),) = [(p, m) for p in checks if (m := re.fullmatch(p, row["reason"]))]
        assert checks[pattern](row, tasks[row["task_id"]], *found.groups()), row
        used.add(pattern)
    assert len(used) >= 6
