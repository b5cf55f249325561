"""Profile each user in each category, imputing the pairs that have no evidence."""

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.reliability import reliability_table
from crowdmatch.staging import Snapshot
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


@step("impute")
def profile_users(
    job: Job, snapshot: Snapshot, fitted: list[FittedGroup]
) -> dict[str, pl.DataFrame]:
    return {
        "reliability": reliability_table(snapshot, fitted, job.settings),
        "flags": flags_table(snapshot, fitted, job.settings),
    }
