"""Set out the truths, and rank them for an expert's review."""

import polars as pl

from crowdmatch.inference.review import review_queue, task_details
from crowdmatch.staging import Platform
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


@step("review")
def queue_reviews(job: Job, platform: Platform) -> dict[str, pl.DataFrame]:
    queue = review_queue(platform, job.settings)
    truths, details = platform.scan("truths").collect(), task_details(platform, queue)
    return {"truths": truths, "review_queue": queue, "task_details": details}
