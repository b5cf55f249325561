import numpy as np
import polars as pl
import pytest

from crowdmatch.simulator import Size, close_day, make_world, new_tasks, read_down, respond

WORLD = make_world(Size(users=100, tasks=400, days=2, answers_per_task=200))
TASKS = new_tasks(WORLD, 0)
EVERY_PAIR = WORLD.users.select("user_id").join(TASKS.select("task_id"), how="cross")


@pytest.fixture(scope="module")
def first_day():
    return respond(WORLD, TASKS, EVERY_PAIR, 0)


def test_choices_follow_taste_distance_pay_and_time_of_day(first_day):
    events, _ = first_day
    views = (
        events.filter(pl.col("event") != "skip")
        .join(WORLD.users.with_columns(user=pl.int_range(pl.len())), on="user_id")
        .join(TASKS, on="task_id")
    )
    causes = [
        WORLD.taste.of(views["user"].to_numpy(), views["category_code"].to_numpy()),
        -np.hypot(views["east"] - views["task_east"], views["north"] - views["task_north"]),
        views["payment"],
        -(views["hour"] - views["opening_hour"]).abs(),
    ]
    for cause in causes:
        assert np.corrcoef(cause, views["event"] == "select")[0, 1] > 0.02


def test_nobody_answers_a_task_twice(first_day):
    _, answers = first_day
    still_open, _ = close_day(WORLD, TASKS, answers, 0)
    _, later = respond(WORLD, still_open, EVERY_PAIR, 1)
    assert later.height > 0
    assert later.join(answers, on=["task_id", "user_id"]).is_empty()


def test_the_order_of_the_offers_changes_nothing(first_day):
    events, answers = respond(WORLD, TASKS, EVERY_PAIR.reverse(), 0)
    assert events.equals(first_day[0])
    assert answers.equals(first_day[1])


def test_no_offers_bring_no_work():
    events, answers = respond(WORLD, TASKS, EVERY_PAIR.clear(), 0)
    still_open, ended = close_day(WORLD, TASKS, answers, 0)
    assert events.is_empty()
    assert answers.is_empty()
    assert still_open.height + ended.height == TASKS.height


def test_users_read_their_lists_from_the_top():
    world = make_world(Size(users=100, tasks=400, days=2))
    offers = EVERY_PAIR.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id"))
    seen = read_down(world, offers, 0).join(offers, on=["user_id", "task_id"])
    depths = seen.group_by("user_id").agg(pl.col("rank").max(), pl.len())
    assert (depths["rank"] == depths["len"]).all()
    assert 0 < seen.height < offers.height / 2
