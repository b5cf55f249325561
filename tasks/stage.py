"""From the warehouse to partitions: extract new rows, sort them by category, stage what changed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from crowdmatch.partitioning.cache import Cache, Entry
from crowdmatch.partitioning.partitions import (
    Order,
    Stored,
    cut_partitions,
    save_dimensions,
    stage_order,
)
from crowdmatch.partitioning.routing import Split, route, split
from crowdmatch.partitioning.segments import Extract, Segment, cut_segments, extract
from crowdmatch.progress import announce
from crowdmatch.settings import Settings
from crowdmatch.staging import clock
from crowdmatch.staging.account import draw_up
from crowdmatch.staging.stage import rule_on
from crowdmatch.store.timeline import Timeline
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step


def stage(workers: Workers, day: date | None, scratch: Path) -> Night:
    job = workers.job
    with step("extract"):
        night, segments = workers.once(_begin, job, day, scratch)
        announce(night=night.date)
        extracts = workers.each(extract, segments, night.at, job.home)
    with step("partition"):
        splits = workers.once(_route, night, extracts, job.settings)
        workers.each(split, [each for each in splits if each.orders])
        orders = workers.once(cut_partitions, splits, night.at, job.settings)
    with step("stage"):
        staged = workers.each(_stage, orders, night, rows=[order.rows for order in orders])
        used = [entry for each in extracts for entry in (each.entry, each.whole)]
        used += [each.entry for each in splits] + [mentions for _, mentions in staged]
        night = replace(night, used=tuple(used), partitions=[part for part, _ in staged])
        workers.once(_join, night, job.settings)
    return night


def _begin(job: Job, day: date | None, scratch: Path) -> tuple[Night, list[Segment]]:
    zone = job.settings.timezone
    with open_warehouse(job.home, job.settings, read_only=True) as warehouse:
        timeline = Timeline(warehouse, job.settings)
        day = day or timeline.newest_date()
        segments = cut_segments(timeline, day, warehouse, zone)
    night = Night(day, clock.end_of(day, zone), Cache(job.home.cache), scratch)
    night.note("timeline").save({"timeline": timeline, "replaced": timeline.replaced(day)})
    night.draft.mkdir(exist_ok=True)
    return night, segments


def _route(night: Night, extracts: Sequence[Extract], settings: Settings) -> list[Split]:
    outlines = [each.outline for each in extracts]
    rulings, users, account = rule_on(outlines, night.at, settings)
    blocked = users.filter("blocked").select("user_id", "blocked")
    night.note("rulings").save({"users": users, "blocked": blocked, "account": account})
    scratch = Cache(night.scratch)
    return route(extracts, outlines, rulings, night.cache, scratch, settings.thread_count)


def _stage(order: Order, night: Night, settings: Settings) -> tuple[Stored, Entry]:
    blocked = night.note("rulings").load("blocked")
    return stage_order(order, blocked, night.at, settings, night.cache)


def _join(night: Night, settings: Settings) -> None:
    account, listed = map(night.note("rulings").load, ("account", "users"))
    account.add(part.entries[0].load("account") for part in night.partitions)
    statement = draw_up(account, night.at, night.note("timeline").load("replaced"), settings)
    night.note("statement").save({"statement": statement})
    save_dimensions(night.partitions, listed, night.note("dimensions"))
    night.platform()  # It refuses too many pairs of a user and a category.
