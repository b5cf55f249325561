"""A range of nights from one load. Those that would not change are skipped, so it also resumes."""

from datetime import date, timedelta

from prefect import flow, get_run_logger

from crowdmatch.errors import InputError
from crowdmatch.flows.nightly import nightly
from crowdmatch.flows.session import holding
from crowdmatch.progress import announce
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.load import Preloaded, load, unchanged_nights
from crowdmatch.tasks.publish import deliver
from crowdmatch.tasks.workers import Workers, workers_of


@flow(name="crowdmatch-backfill", flow_run_name="{first} to {last}", persist_result=False)
def backfill(job: Job, first: date, last: date) -> list[date]:
    """Returns the nights that it published."""
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    with holding(job.home, "backfill", None), workers_of(job) as workers:
        return _run_nights(workers, days)


def _run_nights(workers: Workers, days: list[date]) -> list[date]:
    loaded = Preloaded(logs=load(workers))
    unchanged = unchanged_nights(workers, days)
    refused: list[str] = []
    for day in days:
        announce(night=day)
        try:
            if day in unchanged:
                deliver(workers, day)
            else:
                nightly(workers.job, day, loaded)
            outcome = "unchanged" if day in unchanged else "published"
        except InputError as error:  # One night's bad input must not hold up the nights after it.
            refused.append(f"Night {day} failed: {error}")
            outcome = "failed"
        announce(night=day, outcome=outcome)
        get_run_logger().info("Night %s: %s.", day, outcome)
    if refused:
        raise InputError(refused[-1])
    return [day for day in days if day not in unchanged]
