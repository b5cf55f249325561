"""What users do with the tasks that they see: pass over, abandon or answer."""

from datetime import timedelta

import numpy as np
import polars as pl

from crowdmatch.simulator.answer_values import as_text, draw_answers
from crowdmatch.simulator.attention import appeal
from crowdmatch.simulator.market import HOUR, times
from crowdmatch.simulator.world import World

LONGEST_WORK = timedelta(minutes=15)
# The others who give a task up just go quiet.
SKIP_LOGGED_SHARE = 0.5
# Appeal varies widely, so the odds must move this much further to give `passes_per_answer`.
PICKINESS_GAIN = 1.4


def respond(
    world: World, tasks: pl.DataFrame, views: pl.DataFrame, day: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The day's events and answers, from the `user_id` and `task_id` pairs that users look at.

    Nobody sees a task that is closed, already full or done by them, so such pairs leave no trace.
    """
    seen = _decide(world, tasks, _locate(world, tasks, views), day)
    finished = seen.filter("finishes")
    work = pl.concat(
        [
            finished.select("user", "time", "ends"),
            world.users[finished["user"]],
            tasks.drop("done_by", "text")[finished["task"]],
        ],
        how="horizontal",
    )
    value = as_text(draw_answers(world, work, day), work["topic"].to_numpy())
    answers = work.select("task_id", "user_id", value=value, time="ends", started="time")
    return _events(seen), answers.sort("time", maintain_order=True)


def _locate(world: World, tasks: pl.DataFrame, views: pl.DataFrame) -> pl.DataFrame:
    """Distinct views of tasks that the user has not done, with each side's row number."""
    users = world.users.select("user_id", "hour", user=pl.int_range(pl.len()))
    open_tasks = tasks.select(
        "task_id", "needed", "opens_at", "closes_at", task=pl.int_range(pl.len())
    )
    done = tasks.select("task_id", user_id="done_by").explode("user_id")
    return (
        views.select("user_id", "task_id")
        .join(done, on=["task_id", "user_id"], how="anti")
        .join(users, on="user_id")
        .join(open_tasks, on="task_id")
        .unique(["task", "user"])
        .sort("task", "user")
    )


def _decide(world: World, tasks: pl.DataFrame, views: pl.DataFrame, day: int) -> pl.DataFrame:
    """Give each view its time and outcome, and keep those that come while the task is open."""
    rng, n = world.random("choices", day), views.height
    user, task = views["user"].to_numpy(), views["task"].to_numpy()
    starts = HOUR * (rng.normal(views["hour"].to_numpy(), 2.5) % 24)
    seconds = world.users["seconds"].to_numpy()[user] * rng.lognormal(0, 0.5, n)
    pickiness = PICKINESS_GAIN * np.log(world.size.passes_per_answer)
    selects = rng.logistic(size=n) < appeal(world, user, tasks, task) - pickiness
    finishes = selects & (rng.random(n) < world.users["finishing"].to_numpy()[user])
    last_start = pl.min_horizontal("closes_at", world.midnight(day + 1)) - LONGEST_WORK
    finished_before = (pl.col("finishes").cum_sum() - pl.col("finishes")).over("task")
    return (
        views.with_columns(
            time=times(world, day, starts),
            ends=times(world, day, starts + seconds.clip(1, LONGEST_WORK.seconds)),
            selects=selects,
            finishes=finishes,
            skips=selects & ~finishes & (rng.random(n) < SKIP_LOGGED_SHARE),
        )
        .filter(pl.col("time").is_between("opens_at", last_start, closed="left"))
        .sort("time", maintain_order=True)
        .filter(finished_before < pl.col("needed"))
    )


def _events(seen: pl.DataFrame) -> pl.DataFrame:
    """Like most platforms, this one leaves out the events that a later row implies."""
    first_step = pl.when("selects").then(pl.lit("select")).otherwise(pl.lit("browse"))
    looks = seen.select("user_id", "task_id", event=first_step, time="time")
    skips = seen.filter("skips").select("user_id", "task_id", event=pl.lit("skip"), time="ends")
    return pl.concat([looks, skips]).sort("time", maintain_order=True)
