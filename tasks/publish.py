"""Check the night's tables, write them with their manifest and report, and publish the lot."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import polars as pl
from prefect import get_run_logger
from prefect.artifacts import create_table_artifact

from crowdmatch.errors import TransientStorageError
from crowdmatch.inference.held_out import held_out_calibration
from crowdmatch.report import write_report
from crowdmatch.staging import Platform
from crowdmatch.store import publishing
from crowdmatch.store.checks import check_tables
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Manifest
from crowdmatch.store.remote import copy_night
from crowdmatch.store.summary import summarise
from crowdmatch.store.timeline import Night
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step

TREND_NIGHTS = 60


def publish(
    job: Job,
    night: Night,
    loaded: Loaded,
    platform: Platform,
    tables: Mapping[str, pl.DataFrame],
    timings: Mapping[str, float],
) -> Manifest:
    draft = publishing.new_draft(job.home, night.date)
    tables = {**tables, "rejects": night.snapshot.rejects}
    write(job, night, platform, tables, draft)
    report(
        job,
        night,
        platform,
        summarise(night, loaded, platform, tables, timings, job.settings, job.home),
        draft,
    )
    manifest = summarise(night, loaded, platform, tables, timings, job.settings, job.home)
    release(job, manifest, draft)
    if loaded.warnings or loaded.notes:  # Kept until now, so that a failed night cannot hide them.
        with open_warehouse(job.home, job.settings) as warehouse:
            warehouse.clear_notices()
    return manifest


@step("write")
def write(
    job: Job,
    night: Night,
    platform: Platform,
    tables: Mapping[str, pl.DataFrame],
    draft: Path,
) -> None:
    check_tables(tables, night.snapshot, job.settings)
    publishing.write_tables(draft, tables)
    publishing.write_tables(draft, {"contributions": platform.scan("contributions")})


@step("report")
def report(job: Job, night: Night, platform: Platform, manifest: Manifest, draft: Path) -> None:
    earlier = [day for day in job.home.nights() if day < night.date][-TREND_NIGHTS:]
    calibration = held_out_calibration(platform, job.settings)
    write_report(draft, manifest, job.home.whole_nights(earlier), calibration)


@step("publish")
def release(job: Job, manifest: Manifest, draft: Path) -> None:
    for warning in manifest.warnings:
        get_run_logger().warning("%s", warning)
    counts = {
        "read": manifest.rows_read,
        "used": manifest.rows_used,
        "superseded": manifest.rows_superseded,
        "rejected": manifest.rows_rejected,
        "written": manifest.rows_written,
    }
    create_table_artifact(
        [
            {"table": table, "rows": rows, "were": verb}
            for verb, tables in counts.items()
            for table, rows in tables.items()
        ],
        key="crowdmatch-night",
        description=f"Night {manifest.date}, with {len(manifest.warnings)} warnings.",
    )
    manifest.write(draft)
    publishing.publish(job.home, manifest.date, draft)
    if job.settings.keep_nights:
        publishing.drop_old_nights(job.home, job.settings.keep_nights, manifest.date)


def deliver(job: Job, day: date) -> None:
    if job.settings.copy_to:
        _copy(job.home.night(day), job.settings.copy_to)


_copy = step("copy", retry_on=(TransientStorageError,))(copy_night)
