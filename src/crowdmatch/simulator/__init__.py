"""A made-up sensing platform whose truths are known.

`simulate(folder, SIZES["demo"])` writes its logs. The parts can also be run as a closed loop, in
which users respond to what they are offered:

    world = make_world(size, seed)              # users, categories and their hidden traits
    tasks = None
    for day in range(size.days):
        fresh = new_tasks(world, day)           # with their truths; `task_rows` hides those
        tasks = fresh if tasks is None else pl.concat([tasks, fresh])
        views = read_down(world, recommendations, day)      # or `browse(world, tasks, day)`
        events, answers = respond(world, tasks, views, day)
        tasks, ended = close_day(world, tasks, answers, day)

`task_rows(fresh)`, `gold_rows(fresh)`, `review_rows(world, ended, day)`, `user_rows(world)`,
`events` and `answers` are input tables as a platform logs them. `truth_rows(fresh)` and
`world.users` are what it cannot see. Each part has its own random stream for each day, so two
policies run on one world meet the same tasks.
"""

from crowdmatch.simulator.attention import browse, read_down
from crowdmatch.simulator.logged import gold_rows, review_rows, task_rows, truth_rows, user_rows
from crowdmatch.simulator.logs import FILE_FORMATS, Summary, simulate
from crowdmatch.simulator.market import close_day, new_tasks
from crowdmatch.simulator.responses import respond
from crowdmatch.simulator.sizes import SIZES, Size
from crowdmatch.simulator.world import World, make_world

__all__ = [
    "FILE_FORMATS",
    "SIZES",
    "Size",
    "Summary",
    "World",
    "browse",
    "close_day",
    "gold_rows",
    "make_world",
    "new_tasks",
    "read_down",
    "respond",
    "review_rows",
    "simulate",
    "task_rows",
    "truth_rows",
    "user_rows",
]
