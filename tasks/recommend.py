"""Learn what users choose, score open tasks for blocks of users in parallel, and share them out."""

from functools import partial

import polars as pl

from crowdmatch.recommending import Plan, ScoredBlock, make_offers, plan_snapshot, score_block
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import Parcel, fan_out, prefect_task, step

learn = step("learn preference")(plan_snapshot)
spread = step("spread")(make_offers)


def recommend(
    job: Job, snapshot: Snapshot, reliability: pl.DataFrame, truths: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    plan = learn(snapshot, reliability, truths, job.settings)
    parcel = Parcel(plan, job)
    calls = [(parcel, number, job.settings) for number in range(len(plan.blocks))]
    offers = spread(plan, fan_out(job, "score", score, calls), job.settings)
    return {
        "recommendations": offers.recommendations,
        "preferences": offers.preferences.collect(),
        "open_tasks": offers.open_tasks,
    }


@partial(prefect_task, name="score", task_run_name="score block {number}")
def score(parcel: Parcel[Plan], number: int, settings: Settings) -> ScoredBlock:
    plan = parcel.open()
    return score_block(plan, plan.blocks[number], settings)
