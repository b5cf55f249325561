"""Profile each user in each category, imputing the pairs that have no evidence."""

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.reliability import reliability_table
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.staging import Snapshot
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


@step("impute")
def profile_users(
    job: Job, snapshot: Snapshot, fitted: list[FittedGroup]
) -> dict[str, pl.DataFrame]:
    reliability, flags = map_in_threads(
        lambda table: table(snapshot, fitted, job.settings),
        [reliability_table, flags_table],
        job.settings.thread_count,
    )
    return {"reliability": reliability, "flags": flags}
