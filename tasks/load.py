"""Load new and changed files into the warehouse."""

from datetime import date

from prefect import get_run_logger
from pydantic import BaseModel, Field, InstanceOf

from crowdmatch.errors import TransientStorageError
from crowdmatch.schemas import OUTPUTS
from crowdmatch.store.contents import StillWritingError
from crowdmatch.store.loading import Loaded, load_logs
from crowdmatch.store.timeline import Timeline
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.workers import Workers, step


class Preloaded(BaseModel, frozen=True):
    """A load, as a flow's parameter. Prefect would refuse to store a long list of files."""

    logs: InstanceOf[Loaded] = Field(exclude=True, repr=False)


@step("load")
def load(workers: Workers) -> Loaded:
    loaded = workers.once(_load, workers.job, retry_on=(StillWritingError, TransientStorageError))
    get_run_logger().info("Read %d new or changed files.", loaded.files_read)
    return loaded


@step("compare")
def unchanged_nights(workers: Workers, days: list[date]) -> set[date]:
    """The nights that would come out as they are already published."""
    return workers.once(_unchanged, workers.job, days)


def _load(job: Job) -> Loaded:
    with open_warehouse(job.home, job.settings) as warehouse:
        return load_logs(job.logs, warehouse, job.settings)


def _unchanged(job: Job, days: list[date]) -> set[date]:
    with open_warehouse(job.home, job.settings, read_only=True) as warehouse:
        timeline = Timeline(warehouse, job.settings)
    return {
        night.date
        for night in job.home.whole_nights(days)
        if night.fingerprint == timeline.fingerprint(night.date)
        and night.rows_written.keys() >= OUTPUTS.keys()  # An older release wrote fewer tables.
    }
