"""Small platforms for tests of recommendations."""

from datetime import datetime, timedelta
from functools import cache

import polars as pl

import crowdmatch
from crowdmatch import simulator

AT = datetime(2026, 3, 1)
HOME = {"lat": 48.0, "lon": 16.0}
KM_PER_DEGREE = 111.195


def day(offset):
    return AT + timedelta(days=offset)


def task(task_id, category="noise", **columns):
    """Open at `AT`, unless told otherwise."""
    life = {"opens_at": day(-1), "closes_at": day(5)}
    return {"task_id": task_id, "category": category, **life, **columns}


def past_task(task_id, category="noise", **columns):
    return task(task_id, category, **{"opens_at": day(-9), "closes_at": day(-2), **columns})


def event(user_id, task_id, name="complete", when=-3, **columns):
    return {"user_id": user_id, "task_id": task_id, "event": name, "time": day(when), **columns}


def north(km):
    return {"lat": HOME["lat"] + km / KM_PER_DEGREE, "lon": HOME["lon"]}


def people(*ids, **columns):
    return [{"user_id": user_id, **columns} for user_id in ids]


def skills(**by_user):
    """`skills(a={"noise": 0.9})` as rows of a reliability table."""
    return [
        {"user_id": user_id, "category": category, "reliability": value}
        for user_id, values in by_user.items()
        for category, value in values.items()
    ]


def recommend(tasks, events=None, **arguments):
    """`crowdmatch.recommend` at `AT`, on tables given as lists of rows."""
    arguments = {"tasks": tasks, "events": events, "at": AT, **arguments}
    return crowdmatch.recommend(
        **{
            name: pl.from_dicts(value, infer_schema_length=None) if type(value) is list else value
            for name, value in arguments.items()
        }
    )


def list_of(offers, user_id):
    return offers.filter(user_id=user_id).sort("rank")["task_id"].to_list()


def offers_per_task(offers):
    return dict(offers.group_by("task_id").len().iter_rows())


@cache
def simulated(users=120, tasks=900, days=9):
    """A platform's world, its input tables, and its tasks with their hidden columns."""
    world = simulator.make_world(simulator.Size(users=users, tasks=tasks, days=days), seed=1)
    fresh, events, answers, carried = [], [], [], []
    for number in range(days):
        fresh.append(simulator.new_tasks(world, number))
        current = pl.concat([*carried, fresh[-1]])
        views = simulator.browse(world, current, number)
        seen, answered = simulator.respond(world, current, views, number)
        carried = [simulator.close_day(world, current, answered, number)[0]]
        events.append(seen)
        answers.append(answered)
    hidden = pl.concat(fresh)
    tables = {
        "tasks": simulator.task_rows(hidden),
        "gold": simulator.gold_rows(hidden),
        "users": simulator.user_rows(world),
        "events": pl.concat(events),
        "answers": pl.concat(answers),
    }
    return world, tables, hidden
