"""Profile each user in each category, imputing the pairs that have no evidence.

The imputation is the last solver to run, so `quality` is made here too.
"""

import polars as pl

from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.quality import quality_table
from crowdmatch.inference.reliability import Reliability
from crowdmatch.staging import Platform
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


@step("impute")
def profile_users(job: Job, platform: Platform) -> dict[str, pl.DataFrame]:
    reliability = Reliability(platform, job.settings)
    return {
        "reliability": reliability.table(),
        "quality": quality_table(platform, reliability.converged),
        "flags": flags_table(platform, job.settings),
    }
