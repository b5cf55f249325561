"""Tasks as they open, fill up and close."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Floats
from crowdmatch.simulator.answer_values import draw_truths, wrong_values
from crowdmatch.simulator.topics import PLACES, TOPICS
from crowdmatch.simulator.world import World, scrambled_ids

HOUR = 3600
MISLEADING_SHARE = 0.04
LIFETIME_HOURS = (12, 120)

_QUESTIONS = pl.Series([question for topic in TOPICS for question in topic.questions])
_PAY = np.array([topic.pay for topic in TOPICS])


def new_tasks(world: World, day: int) -> pl.DataFrame:
    """The tasks that open on that day, with their hidden columns.

    `needed` is what a task still lacks, and `done_by` the users who have answered it.
    """
    size, rng = world.size, world.random("tasks", day)
    numbers = np.arange(size.tasks * day // size.days, size.tasks * (day + 1) // size.days)
    n = len(numbers)
    code = rng.choice(size.categories, n, p=world.categories["share"].to_numpy())
    category = world.categories[code]
    topic = category["topic"].to_numpy()
    place = rng.integers(len(PLACES), size=n)
    east, north = (world.places[place] + rng.normal(0, 0.3, (n, 2))).T
    opens = 60 * np.floor(60 * rng.triangular(0, 8, 20, n))
    truth = draw_truths(topic, rng)
    misleading = rng.random(n) < MISLEADING_SHARE
    difficulty = category["hardness"] + rng.normal(0, 0.7, n) + 3 * misleading
    needed = np.maximum(size.answers_per_task + rng.integers(-1, 2, n), 1)
    question = _QUESTIONS.gather(2 * topic + rng.integers(2, size=n))
    generosity = rng.normal(0, 0.45, n)
    return pl.DataFrame(
        {
            "task_id": scrambled_ids("t", numbers, size.tasks),
            "category": category["category"],
            "category_code": code,
            "topic": topic,
            "text": question + " " + pl.Series(PLACES).gather(place),
            "answers_needed": needed,
            "needed": needed,
            "opens_at": times(world, day, opens),
            "closes_at": times(world, day, opens + HOUR * rng.integers(*LIFETIME_HOURS, n)),
            "opening_hour": opens / HOUR,
            "payment": np.maximum(_PAY[topic] * np.exp(generosity), 0.01).round(2),
            "task_east": east,
            "task_north": north,
            "truth": truth,
            "decoy": wrong_values(truth, topic, rng),
            "difficulty": difficulty,
            "shared_error": category["crowd_bias"] + rng.normal(0, 0.3 + 1.5 * misleading),
            "is_gold": rng.random(n) < size.gold_share,
        }
    ).with_columns(done_by=pl.lit([], pl.List(pl.String)))


def close_day(
    world: World, tasks: pl.DataFrame, answers: pl.DataFrame, day: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Count the day's answers. Returns the tasks that stay open, and those that have ended."""
    today = answers.group_by("task_id").agg(today=pl.col("user_id"))
    done_by = pl.col("done_by").list.concat(pl.col("today").fill_null([]))
    tasks = (
        tasks.join(today, on="task_id", how="left", maintain_order="left")
        .with_columns(done_by, needed=pl.col("answers_needed") - done_by.list.len())
        .drop("today")
    )
    stays = (pl.col("needed") > 0) & (pl.col("closes_at") > world.midnight(day + 1))
    return tasks.filter(stays), tasks.filter(~stays)


def times(world: World, day: int, seconds: Floats) -> pl.Series:
    """Whole seconds after the start of that day."""
    moments = np.datetime64(world.midnight(day), "s") + seconds.astype("timedelta64[s]")
    return pl.Series(moments.astype("datetime64[us]"))
