"""Gather and check the night's tables, add their manifest and report, and publish the lot."""

from collections.abc import Mapping
from datetime import UTC, date, datetime

from prefect import get_run_logger
from prefect.artifacts import create_table_artifact

from crowdmatch.errors import TransientStorageError
from crowdmatch.inference.held_out import held_out_calibration
from crowdmatch.report import write_report
from crowdmatch.schemas import KIND_TABLES
from crowdmatch.settings import Settings
from crowdmatch.store import publishing
from crowdmatch.store.checks import check_night
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Manifest
from crowdmatch.store.remote import copy_night
from crowdmatch.store.summary import summarise
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step

TREND_NIGHTS = 60


@step("write")
def write(workers: Workers, night: Night) -> None:
    """The tables that are the partitions' own, end to end."""
    workers.once(_write, night)


@step("calibrate")
def calibrate(workers: Workers, night: Night) -> None:
    workers.once(_calibrate, night, workers.job.settings)


@step("report")
def report(workers: Workers, night: Night, logs: Loaded, timings: Mapping[str, float]) -> Manifest:
    return workers.once(_report, workers.job, night, logs, dict(timings))


def publish(
    workers: Workers, night: Night, logs: Loaded, manifest: Manifest, timings: dict[str, float]
) -> Manifest:
    """In the flow's own process, which alone holds the home's lock."""
    job, now = workers.job, datetime.now(UTC)
    manifest = manifest.model_copy(update={"timings": dict(timings), "published_at": now})
    with step("publish"):
        workers.here(_release, job, night, manifest)
    if logs.warnings or logs.notes:  # Kept until now, so that a failed night cannot hide them.
        with open_warehouse(job.home, job.settings) as warehouse:
            warehouse.clear_notices()
    return manifest


def deliver(workers: Workers, day: date) -> None:
    job = workers.job
    if job.settings.copy_to:
        with step("copy"):
            folder = job.home.night(day)
            workers.here(
                copy_night, folder, job.settings.copy_to, retry_on=(TransientStorageError,)
            )


def _write(night: Night) -> None:
    platform, statement = night.platform(), night.note("statement").load("statement")
    tables = {name: platform.scan(name) for name in ("truths", "contributions", *KIND_TABLES)}
    publishing.write_tables(night.draft, {**tables, "rejects": statement.rejects})


def _calibrate(night: Night, settings: Settings) -> None:
    night.note("calibration").save(
        {"calibration": held_out_calibration(night.platform(), settings)}
    )


def _report(job: Job, night: Night, logs: Loaded, timings: dict[str, float]) -> Manifest:
    platform, home = night.platform(), job.home
    check_night(night.draft, platform, job.settings)
    notes = ("timeline", "statement", "calibration")
    timeline, statement, calibration = (night.note(name).load(name) for name in notes)
    manifest = summarise(
        night.date, night.draft, timeline, statement, platform, logs, timings, job.settings, home
    )
    earlier = [day for day in home.nights() if day < night.date][-TREND_NIGHTS:]
    write_report(night.draft, manifest, home.whole_nights(earlier), calibration)
    return manifest


def _release(job: Job, night: Night, manifest: Manifest) -> None:
    for note in manifest.notes:
        get_run_logger().info("%s", note)
    for warning in manifest.warnings:
        get_run_logger().warning("%s", warning)
    rows = [
        {"table": table, "rows": rows, "were": verb}
        for verb in ("read", "used", "superseded", "rejected", "written")
        for table, rows in getattr(manifest, f"rows_{verb}").items()
    ]
    summary = f"Night {manifest.date}, with {len(manifest.warnings)} warnings."
    create_table_artifact(rows, key="crowdmatch-night", description=summary)
    manifest.write(night.draft)
    publishing.publish(job.home, night.date, night.draft)
    if job.settings.keep_nights:
        publishing.drop_old_nights(job.home, job.settings.keep_nights, night.date)
    used = [*night.used, *(entry for part in night.partitions for entry in part.entries)]
    night.cache.keep_only(used, is_newest=night.date == job.home.nights()[-1])
