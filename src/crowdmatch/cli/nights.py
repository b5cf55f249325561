"""The commands that run nights."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdmatch.cli.parameters import DAY, FOLDER, home_option, with_settings
from crowdmatch.cli.terminal import show, show_counts, show_each, showing_progress
from crowdmatch.errors import InputError
from crowdmatch.settings import Settings
from crowdmatch.store.disk import blaming_full_disk

if TYPE_CHECKING:
    from crowdmatch.tasks.job import Job

MOST_NIGHTS = 3660


@click.command()
@click.option("--out", type=FOLDER, default="crowdmatch-demo", show_default=True)
@with_settings()
def demo(out: Path, settings: Settings) -> None:
    """Make sample logs, run a night, and say where the report is."""
    from crowdmatch.simulator import SIZES, simulate

    if not (out / "truth" / "truth.parquet").exists():  # The last file that a simulation writes.
        with showing_progress("simulate"):
            simulate(out, SIZES["demo"], settings.seed)
    show("Logs", out / "logs")
    _run_one(str(out / "logs"), out / "home", None, settings)


@click.command()
@click.argument("logs")
@home_option
@click.option("--date", "day", type=DAY, help="Unset, the newest date in the logs, strays aside.")
@with_settings()
def run(logs: str, home: Path, day: date | None, settings: Settings) -> None:
    """Run one night. LOGS is a folder, a file, or a URL such as s3://bucket/logs."""
    _run_one(logs, home, day, settings)


@click.command()
@click.argument("logs")
@home_option
@click.option("--from", "first", type=DAY, required=True, help="The first night.")
@click.option("--to", "last", type=DAY, required=True, help="The last night.")
@with_settings()
def backfill(logs: str, home: Path, first: date, last: date, settings: Settings) -> None:
    """Run a range of nights, skipping those that would not change."""
    nights = (last - first).days + 1
    if not 0 < nights <= MOST_NIGHTS:
        raise InputError(f"--from {first} --to {last} should span 1 to {MOST_NIGHTS:,} nights.")
    job = _job(logs, home, settings)
    with showing_progress("start", nights), _session(job, "backfill", None):
        from crowdmatch.flows.backfill import backfill as backfill_flow

        published = backfill_flow(job, first, last)
    show("Nights", f"{len(published):,} published, {nights - len(published):,} unchanged")
    manifests = job.home.whole_nights(published)
    for last_night in manifests[-1:]:
        show("Night", last_night.date)
        show_counts(last_night, last_night.rows_written, last_night.ignored)
        show_each("Note", last_night.notes)
    show_each("Warning", dict.fromkeys(w for each in manifests for w in each.warnings), "yellow")
    show("Folder", home / "out")


@click.command()
@click.argument("logs")
@home_option
@click.option("--cron", required=True, help="When to run, in --timezone, such as '30 2 * * *'.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For our own server's UI.")
@with_settings()
def schedule(logs: str, home: Path, cron: str, port: int, settings: Settings) -> None:
    """Run each night on a schedule until stopped, catching up on missed ones."""
    from crowdmatch.flows.server import prefect_server
    from crowdmatch.flows.timetable import next_firing, night_due

    firing = next_firing(cron, datetime.now(UTC), settings.timezone)
    job = _job(logs, home, settings)
    folder = job.home.private / "schedule-server"
    with (
        job.home.locked("schedule"),
        blaming_full_disk(job.home.root),
        prefect_server(folder, lasting=True, port=port) as server,
    ):
        with showing_progress("start"):
            from crowdmatch.flows.schedule import deploy, serve_forever

            server.wait()
            deployment = deploy(job, cron)
        show("Deployed", deployment.full_name)
        if server.ui_url:
            show("Prefect", server.ui_url)
        show("Next run", f"{firing:%Y-%m-%d %H:%M %Z}, for {night_due(firing, settings.timezone)}")
        serve_forever(deployment)


def _run_one(logs: str, home: Path, day: date | None, settings: Settings) -> None:
    start = time.perf_counter()
    job = _job(logs, home, settings)
    with showing_progress("start"), _session(job, "run", day):
        from crowdmatch.flows.nightly import nightly

        manifest = nightly(job, day)
    remark, colour = ("; it needs a look", "yellow") if manifest.warnings else ("", "green")
    show("Night", f"{manifest.date}, in {time.perf_counter() - start:.0f} s{remark}", colour)
    show_counts(manifest, manifest.rows_written, manifest.ignored)
    show_each("Note", manifest.notes)
    show_each("Warning", manifest.warnings, "yellow")
    if not day and (newest := job.home.nights()[-1]) > manifest.date:
        stale = home / job.home.night(newest).relative_to(job.home_path)
        show(
            "Latest",
            f"stays on {newest}, after the logs end; to undo that, remove {stale}",
            "yellow",
        )
    folder = home / job.home.night(manifest.date).relative_to(job.home_path)
    show("Folder", folder)
    show("Report", folder / "report.html")


def _job(logs: str, home: Path, settings: Settings) -> "Job":
    from crowdmatch.tasks.job import Job

    if "://" not in logs and not Path(logs).exists():
        raise InputError(f"There is no folder or file at {logs}.")
    return Job(logs=logs, home_path=home, settings=settings)


@contextmanager
def _session(job: "Job", command: str, day: date | None) -> Iterator[None]:
    """The home first, so that a second writer hears at once, and then a Prefect server."""
    from crowdmatch.flows.server import prefect_server
    from crowdmatch.flows.session import holding

    with holding(job.home, command, day), prefect_server(job.home.scratch / "server") as server:
        import crowdmatch.flows.nightly  # noqa: F401  Slow, so done while the server starts.

        server.wait()
        yield
