"""Set out the truths, and rank them for an expert's review."""

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.review import review_queue
from crowdmatch.inference.truths import task_details_table, truths_table
from crowdmatch.staging import Snapshot
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


@step("review")
def queue_reviews(
    job: Job, snapshot: Snapshot, fitted: list[FittedGroup]
) -> dict[str, pl.DataFrame]:
    truths = truths_table(snapshot, fitted)
    queue = review_queue(snapshot, fitted, truths, job.settings)
    details = task_details_table(snapshot, queue)
    return {"truths": truths, "review_queue": queue, "task_details": details}
