"""One night, from the logs to the published folder."""

from datetime import date
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from crowdmatch.flows.session import holding, with_sound_cache
from crowdmatch.progress import timed_steps
from crowdmatch.store.manifest import Manifest
from crowdmatch.tasks.estimate import estimate, transfer_prior
from crowdmatch.tasks.impute import profile_users
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.load import Preloaded, load
from crowdmatch.tasks.marts import build_preference_matrix, completion_ratios
from crowdmatch.tasks.publish import deliver, publish, report, write
from crowdmatch.tasks.recommend import recommend
from crowdmatch.tasks.review import queue_reviews
from crowdmatch.tasks.stage import stage
from crowdmatch.tasks.workers import workers_of


def _run_name() -> str:
    return f"night {flow_run.get_parameters().get('day') or 'of the newest logs'}"


@flow(name="crowdmatch-night", flow_run_name=_run_name, persist_result=False)
def nightly(job: Job, day: date | None = None, loaded: Preloaded | None = None) -> Manifest:
    """`day` defaults to the newest date in the logs. A backfill has `loaded` them already."""
    with holding(job.home, "run", day), timed_steps() as timings, workers_of(job) as workers:
        logs = loaded.logs if loaded else load(workers)

        def steps(scratch: Path) -> Manifest:
            night = stage(workers, day, scratch)
            night = completion_ratios(workers, night)
            night = build_preference_matrix(workers, night)
            night = transfer_prior(workers, night)
            night = estimate(workers, night)
            profile_users(workers, night)
            queue_reviews(workers, night)
            recommend(workers, night)
            write(workers, night)
            return publish(workers, night, logs, report(workers, night, logs, timings), timings)

        manifest = with_sound_cache(job.home, steps)
        deliver(workers, manifest.date)
    return manifest
