"""Estimate truths, and sum up what they say of each user."""

from functools import partial

import polars as pl

from crowdmatch.inference import estimate as estimating
from crowdmatch.inference.prior import measure_agreement, priors
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot, Tables
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import Parcel, fan_out, prefect_task, step


@step("transfer prior")
def transfer_prior(snapshot: Snapshot, settings: Settings) -> pl.DataFrame:
    measured = Platform.of(snapshot).with_tables([measure_agreement(snapshot, settings)])
    return next(priors(measured, settings))


def estimate(job: Job, snapshot: Snapshot) -> Platform:
    call = Parcel((snapshot, transfer_prior(snapshot, job.settings)), job), job.settings
    return Platform.of(snapshot).with_tables(fan_out(job, "estimate", fit_partition, [call]))


@partial(prefect_task, name="estimate", task_run_name="estimate")
def fit_partition(parcel: Parcel[tuple[Snapshot, pl.DataFrame]], settings: Settings) -> Tables:
    tables = estimating.estimate(*parcel.open(), settings)
    return {name: rows.lazy().collect() for name, rows in tables.items()}
