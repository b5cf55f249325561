"""One night, from the logs to the published folder."""

from datetime import date
from functools import partial
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from crowdmatch.flows.session import holding, with_sound_cache
from crowdmatch.progress import timed_steps
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Manifest
from crowdmatch.tasks.estimate import estimate, transfer_prior
from crowdmatch.tasks.impute import flag_users, profile_users
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.load import Preloaded, load
from crowdmatch.tasks.marts import build_preference_matrix, completion_ratios
from crowdmatch.tasks.publish import calibrate, deliver, publish, report, write
from crowdmatch.tasks.recommend import recommend
from crowdmatch.tasks.review import queue_reviews
from crowdmatch.tasks.stage import stage
from crowdmatch.tasks.workers import Workers, workers_of


def _run_name() -> str:
    return f"night {flow_run.get_parameters().get('day') or 'of the newest logs'}"


@flow(name="crowdmatch-night", flow_run_name=_run_name, persist_result=False)
def nightly(job: Job, day: date | None = None, loaded: Preloaded | None = None) -> Manifest:
    """`day` defaults to the newest date in the logs. A backfill has `loaded` them already."""
    with holding(job.home, "run", day), timed_steps() as timings, workers_of(job) as workers:
        logs = loaded.logs if loaded else load(workers)

        manifest = with_sound_cache(job.home, partial(_steps, workers, day, logs, timings))
        deliver(workers, manifest.date)
    return manifest


def _steps(
    workers: Workers, day: date | None, logs: Loaded, timings: dict[str, float], scratch: Path
) -> Manifest:
    # These work on each partition that has changed.
    night = stage(workers, day, scratch)
    night = completion_ratios(workers, night)
    night = build_preference_matrix(workers, night)
    night = transfer_prior(workers, night)
    night = estimate(workers, night)

    # These look across all partitions.
    def offers() -> None:
        profile_users(workers, night)
        recommend(workers, night)

    def quality_control() -> None:
        flag_users(workers, night)
        queue_reviews(workers, night)
        calibrate(workers, night)
        write(workers, night)

    workers.side_by_side(offers, quality_control)
    return publish(workers, night, logs, report(workers, night, logs, timings), timings)
