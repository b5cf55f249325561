"""Whether a home is healthy: its recent nights, its failures, and how old `latest` is."""

import datetime as dt
import os

from pydantic import BaseModel

from crowdmatch.errors import InputError
from crowdmatch.settings import Settings
from crowdmatch.store.home import Home
from crowdmatch.store.journal import Run, read_runs

SHOWN = 10


class NightSummary(BaseModel):
    date: dt.date
    published_at: dt.datetime
    seconds: float
    rows_read: int
    rows_written: dict[str, int]
    warnings: list[str]


class HomeStatus(BaseModel):
    healthy: bool
    """There is no problem, and the newest night has no warning."""
    problems: list[str]
    latest: dt.date | None
    age_hours: float | None
    """Since the end of the newest night's day."""
    stale: bool
    running: Run | None
    nights: list[NightSummary]
    failures: list[Run]


def read_status(home: Home, settings: Settings, now: dt.datetime) -> HomeStatus:
    """Lists are newest first."""
    if not home.private.is_dir() and not home.nights():
        raise InputError(f"{home.root} is not a crowdmatch home; start with crowdmatch run.")
    if home.private.is_dir() and not os.access(home.private, os.R_OK | os.X_OK):
        raise InputError(f"Only the owner of {home.root} may read its runs; ask as that user.")
    manifests = [home.manifest(night) for night in home.nights()[::-1][:SHOWN]]
    runs = read_runs(home)[::-1]
    failures = [run for run in runs if run.state == "failed"]
    problems = [
        f"The {run.command}{f' for {run.night}' if run.night else ''} failed: {run.error}"
        for run in failures
        if not any(_makes_up_for(run, later) for later in runs)
    ][:1]
    age = max((now - manifests[0].ends_at) / dt.timedelta(hours=1), 0) if manifests else None
    stale = age is None or age > settings.stale_after_hours
    if age is None:
        problems.append("No night has been published.")
    elif stale:
        problems.append(f"The newest night, {manifests[0].date}, ended {_ago(age)} ago.")
    return HomeStatus(
        healthy=not (problems or manifests[0].warnings),
        problems=problems,
        latest=manifests[0].date if manifests else None,
        age_hours=age and round(age, 1),
        stale=stale,
        running=next((run for run in runs if run.state == "running"), None),
        nights=[
            NightSummary(
                date=manifest.date,
                published_at=manifest.published_at,
                seconds=round(sum(manifest.timings.values()), 1),
                rows_read=sum(manifest.rows_read.values()),
                rows_written=manifest.rows_written,
                warnings=manifest.warnings,
            )
            for manifest in manifests
        ],
        failures=failures[:SHOWN],
    )


def _makes_up_for(failure: Run, run: Run) -> bool:
    """Filling in an old date does not make up for tonight's failure."""
    if run.state != "done" or run.started_at < failure.started_at:
        return False
    return failure.night is None or (run.night is not None and run.night >= failure.night)


def _ago(hours: float) -> str:
    return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:,.0f} days"
