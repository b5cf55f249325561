"""One night, from the logs to the published folder."""

from datetime import date

from prefect import flow
from prefect.runtime import flow_run

from crowdmatch.flows.session import holding
from crowdmatch.progress import timed_steps
from crowdmatch.store.manifest import Manifest
from crowdmatch.tasks.estimate import estimate
from crowdmatch.tasks.impute import profile_users
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.load import Preloaded, load
from crowdmatch.tasks.prepare import prepare
from crowdmatch.tasks.publish import deliver, publish
from crowdmatch.tasks.recommend import recommend
from crowdmatch.tasks.review import queue_reviews


def _run_name() -> str:
    return f"night {flow_run.get_parameters().get('day') or 'of the newest logs'}"


@flow(name="crowdmatch-night", flow_run_name=_run_name, persist_result=False)
def nightly(job: Job, day: date | None = None, loaded: Preloaded | None = None) -> Manifest:
    """`day` defaults to the newest date in the logs. A backfill has `loaded` them already."""
    with holding(job.home, "run", day), timed_steps() as timings:
        logs = loaded.logs if loaded else load(job)
        night = prepare(job, day)
        platform = estimate(job, night.snapshot)
        tables = profile_users(job, platform)
        tables |= queue_reviews(job, platform)
        tables |= recommend(job, night.snapshot, tables["reliability"], tables["truths"])
        manifest = publish(job, night, logs, platform, tables, timings)
        deliver(job, night.date)
    return manifest
