"""The simulation's state as tables: what a platform would log, and the truth that it lacks."""

import numpy as np
import polars as pl

from crowdmatch.simulator.answer_values import as_text, wrong_values
from crowdmatch.simulator.market import HOUR, times
from crowdmatch.simulator.topics import TOPICS
from crowdmatch.simulator.world import World

EXPERT_ACCURACY = 0.95
EXPERTS = pl.Series(["e1", "e2", "e3"])
CENTRE_LAT, CENTRE_LON = 48.2, 16.37
KM_PER_DEGREE = 111.2

_OPTIONS = pl.Series(["|".join(topic.labels) or None for topic in TOPICS])
_KINDS = pl.Series(["categorical" if topic.labels else "numeric" for topic in TOPICS])


def task_rows(tasks: pl.DataFrame) -> pl.DataFrame:
    return tasks.select(
        "task_id",
        "category",
        _KINDS.gather(tasks["topic"]).alias("kind"),
        _OPTIONS.gather(tasks["topic"]).alias("options"),
        "answers_needed",
        "opens_at",
        "closes_at",
        "payment",
        *_degrees("task_east", "task_north"),
        "text",
    )


def user_rows(world: World) -> pl.DataFrame:
    return world.users.select("user_id", *_degrees("east", "north"), "blocked")


def truth_rows(tasks: pl.DataFrame) -> pl.DataFrame:
    value = as_text(tasks["truth"].to_numpy(), tasks["topic"].to_numpy()).alias("value")
    kind = _KINDS.gather(tasks["topic"]).alias("kind")
    return tasks.select("task_id", value, "category", kind, "difficulty")


def gold_rows(tasks: pl.DataFrame) -> pl.DataFrame:
    gold = tasks.filter("is_gold")
    return truth_rows(gold).select("task_id", "value", time=gold["opens_at"])


def review_rows(world: World, ended: pl.DataFrame, day: int) -> pl.DataFrame:
    """Late each day, fallible experts check a random few of the tasks that have ended."""
    rng = world.random("reviews", day)
    drawn = pl.Series(rng.random(ended.height) < world.size.review_share)
    tasks = ended.filter(drawn, ~pl.col("is_gold"), pl.col("done_by").list.len() > 0)
    n, truth, topic = tasks.height, tasks["truth"].to_numpy(), tasks["topic"].to_numpy()
    value = np.where(rng.random(n) < EXPERT_ACCURACY, truth, wrong_values(truth, topic, rng))
    return tasks.select(
        "task_id",
        value=as_text(value, topic),
        expert_id=EXPERTS.gather(rng.integers(len(EXPERTS), size=n)),
        time=times(world, day, HOUR * rng.uniform(23, 24, n)),
    )


def _degrees(east: str, north: str) -> tuple[pl.Expr, pl.Expr]:
    lat = CENTRE_LAT + pl.col(north) / KM_PER_DEGREE
    lon = CENTRE_LON + pl.col(east) / (KM_PER_DEGREE * np.cos(np.radians(CENTRE_LAT)))
    return lat.round(4).alias("lat"), lon.round(4).alias("lon")
