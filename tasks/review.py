"""Rank the tasks for an expert's review."""

from crowdmatch.inference.review import review_queue, task_details
from crowdmatch.settings import Settings
from crowdmatch.store.publishing import write_tables
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step


@step("review")
def queue_reviews(workers: Workers, night: Night) -> None:
    workers.once(_queue, night, workers.job.settings)


def _queue(night: Night, settings: Settings) -> None:
    platform = night.platform()
    queue = review_queue(platform, settings)
    write_tables(
        night.draft, {"review_queue": queue, "task_details": task_details(platform, queue)}
    )
