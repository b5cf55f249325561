"""Take from the warehouse what was known at the end of the night."""

from contextlib import nullcontext
from datetime import date

from prefect import get_run_logger

from crowdmatch.progress import announce
from crowdmatch.schemas import OUTPUTS
from crowdmatch.settings import Settings
from crowdmatch.staging import Staged, clock
from crowdmatch.staging.stage import stage_rows
from crowdmatch.store.cache import Cache
from crowdmatch.store.database import Warehouse
from crowdmatch.store.home import Home
from crowdmatch.store.segments import cut_segments, extract
from crowdmatch.store.timeline import Night, Timeline
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.step import step


def snapshot_of(
    timeline: Timeline, day: date, warehouse: Warehouse, home: Home, settings: Settings
) -> Staged:
    zone, cache = settings.timezone, Cache(home.scratch)
    at = clock.end_of(day, zone)
    segments = cut_segments(timeline, day, warehouse, zone)
    extracts = [extract(s, at, zone, cache, lambda: nullcontext(warehouse)) for s in segments]
    parts = [(each.table, each.entry.load("rows")) for each in extracts]
    outlines = [each.outline for each in extracts]
    return stage_rows(parts, outlines, at, timeline.replaced(day), settings)


@step("prepare")
def prepare(job: Job, day: date | None) -> Night:
    settings = job.settings
    with open_warehouse(job.home, settings) as warehouse:
        timeline = Timeline(warehouse, settings)
        day = day or timeline.newest_date()
        announce(night=day)
        snapshot = snapshot_of(timeline, day, warehouse, job.home, settings)
    for decision in snapshot.decisions:
        get_run_logger().info("%s", decision)
    return Night(day, timeline, snapshot)


@step("compare")
def unchanged_nights(job: Job, days: list[date]) -> set[date]:
    """The nights that would come out as they are already published."""
    with open_warehouse(job.home, job.settings) as warehouse:
        timeline = Timeline(warehouse, job.settings)
    return {
        night.date
        for night in job.home.whole_nights(days)
        if night.fingerprint == timeline.fingerprint(night.date)
        and night.rows_written.keys() >= OUTPUTS.keys()  # An older release wrote fewer tables.
    }
