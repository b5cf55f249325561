"""Which tasks users look at, and how much they like what they see."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts, Floats
from crowdmatch.simulator.world import World

# A browsing user filters the list, so the keenest of a few candidates is the one who looks.
CANDIDATES = 3
# These bring the appeal of a browsed task to about 0 on average.
USUAL_PAY = 0.35
USUAL_APPEAL = -0.6


def appeal(world: World, user: Counts, tasks: pl.DataFrame, task: Counts) -> Floats:
    """The log odds that taste, distance, pay and time of day add to a user's taking a task."""

    def of_user(name: str) -> Floats:
        return world.users[name].to_numpy()[user]

    def of_task(name: str) -> Floats:
        return tasks[name].to_numpy()[task]

    km = np.hypot(of_user("east") - of_task("task_east"), of_user("north") - of_task("task_north"))
    return (
        1.2 * world.taste.of(user, tasks["category_code"].to_numpy()[task])
        - km / of_user("range_km")
        + of_user("love_of_pay") * np.log(of_task("payment") / USUAL_PAY)
        + 0.5 * np.cos((of_user("hour") - of_task("opening_hour")) * np.pi / 12)
        - USUAL_APPEAL
    )


def browse(world: World, tasks: pl.DataFrame, day: int) -> pl.DataFrame:
    """The `user_id` and `task_id` pairs that users come across by themselves on that day."""
    size, rng, presence = world.size, world.random("browsing", day), _presence(world, day)
    wanted = size.pace * (1 + size.passes_per_answer) * tasks["answers_needed"].to_numpy()
    task = np.repeat(np.arange(tasks.height), rng.poisson(wanted * presence.any()))
    visits = rng.multinomial(CANDIDATES * len(task), presence / (presence.sum() or 1))
    candidates = rng.permutation(np.repeat(np.arange(size.users), visits)).reshape(CANDIDATES, -1)
    keenness = [
        appeal(world, user, tasks, task) + rng.gumbel(size=len(task)) for user in candidates
    ]
    user = candidates[np.argmax(keenness, axis=0), np.arange(len(task))]
    return pl.DataFrame([world.users["user_id"].gather(user), tasks["task_id"].gather(task)])


def read_down(world: World, recommendations: pl.DataFrame, day: int) -> pl.DataFrame:
    """The pairs that users see of their ranked lists: each reads as far as attention lasts."""
    size = world.size
    views = size.tasks / size.days * size.answers_per_task * (1 + size.passes_per_answer)
    depth = world.random("reading", day).poisson(views / size.users * _presence(world, day))
    readers = world.users.select("user_id", depth=depth)
    seen = recommendations.join(readers, on="user_id").filter(pl.col("rank") <= pl.col("depth"))
    return seen.sort("user_id", "rank").select("user_id", "task_id")


def _presence(world: World, day: int) -> Floats:
    """Per user, how much they are about on that day; 1 is average. Work comes in bursts."""
    users = world.users
    here = ((users["joins_on_day"] <= day) & ~users["blocked"]).to_numpy()
    burst = world.random("presence", day).gamma(0.7, 1 / 0.7, users.height)
    presence: Floats = users["activity"].to_numpy() * here * burst
    return presence
