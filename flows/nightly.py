"""One night, from the logs to the published folder."""

from datetime import date

from prefect import flow

from crowdmatch.progress import timed_steps
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Manifest
from crowdmatch.tasks.estimate import estimate
from crowdmatch.tasks.impute import profile_users
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.load import load
from crowdmatch.tasks.prepare import prepare
from crowdmatch.tasks.publish import deliver, publish
from crowdmatch.tasks.recommend import recommend
from crowdmatch.tasks.review import queue_reviews
from crowdmatch.tasks.step import task_runner


@flow(name="crowdmatch-night", persist_result=False)
def nightly(job: Job, day: date | None, loaded: Loaded | None) -> Manifest:
    """`day` defaults to the newest date in the logs. A backfill has `loaded` them already."""
    with timed_steps() as timings:
        loaded = loaded or load(job)
        night = prepare(job, day)
        fitted = estimate(job, night.snapshot)
        tables = profile_users(job, night.snapshot, fitted)
        tables |= queue_reviews(job, night.snapshot, fitted)
        tables |= recommend(job, night.snapshot, tables["reliability"], tables["truths"])
        manifest = publish(job, night, loaded, fitted, tables, timings)
    deliver(job, night.date)
    return manifest


def run_night(job: Job, day: date | None = None, loaded: Loaded | None = None) -> Manifest:
    """Run the flow on the job's threads or cluster. The caller holds the home."""
    name = f"night {day or 'of the newest logs'}"
    return nightly.with_options(flow_run_name=name, task_runner=task_runner(job))(job, day, loaded)
