"""The commands that look into a home, or mend one."""

import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdmatch.cli.parameters import home_option, json_option, night_option, with_settings
from crowdmatch.cli.terminal import show, show_each
from crowdmatch.phrases import count
from crowdmatch.settings import Settings

if TYPE_CHECKING:
    from crowdmatch.store.status import HomeStatus


@click.command()
@home_option
@json_option
@with_settings("stale_after_hours")
def status(home: Path, as_json: bool, settings: Settings) -> None:
    """Show recent nights and failures. Exits with 1 after a failure, or when stale."""
    from crowdmatch.store.home import Home
    from crowdmatch.store.status import read_status

    found = read_status(Home(home), settings, datetime.now(UTC))
    if as_json:
        click.echo(found.model_dump_json(indent=2))
    else:
        _show_status(found)
    sys.exit(1 if found.problems else 0)


def _show_status(found: "HomeStatus") -> None:
    if found.healthy:
        show("Healthy", f"the latest night is {found.latest}", "green")
    elif found.nights and found.nights[0].warnings:
        show("Warning", f"the latest night, {found.latest}, needs a look", "yellow")
    show_each("Problem", found.problems, "red")
    if run := found.running:
        show("Running", f"{run.command} since {run.started_at:%F %R} UTC, at {run.step or 'start'}")
    for night in found.nights:
        made = f"published {night.published_at:%F %R} UTC in {night.seconds:.0f} s"
        rejected = night.rows_written["rejects"]
        show("Night", f"{night.date}  {made}, {night.rows_read:,} rows, {rejected:,} rejected")
        show_each("", night.warnings)
    for run in found.failures:
        where = " ".join(str(part) for part in (run.command, run.night) if part)
        show(
            "Failure", f"{run.started_at:%F %R} UTC, {where}, at {run.step or 'start'}: {run.error}"
        )


@click.command()
@click.argument("subject", type=click.Choice(["user", "task"]))
@click.argument("identifier", metavar="ID")
@home_option
@night_option
@json_option
def explain(subject: str, identifier: str, home: Path, day: date | None, as_json: bool) -> None:
    """Show why a task got its result, or a user their reliability."""
    from pydantic_core import to_json
    from rich.console import Console

    from crowdmatch.explain import explain_task, explain_user, render_task, render_user

    folder = _results_folder(home, day)
    found: object
    if subject == "task":
        found = task = explain_task(folder, identifier)
        page = render_task(task)
    else:
        found = user = explain_user(folder, identifier)
        page = render_user(user)
    if as_json:
        click.echo(to_json(found, indent=2).decode())
    else:
        Console(highlight=False).print(page)


@click.command()
@click.argument("target", metavar="SHEET", type=click.Path(dir_okay=False, path_type=Path))
@home_option
@night_option
def sheet(target: Path, home: Path, day: date | None) -> None:
    """Write the review queue as an xlsx or CSV sheet for an expert.

    Filled in and put among the logs, it is read as reviews. A sheet that already holds answers
    is never overwritten.
    """
    from crowdmatch.explain.sheet import write_review_sheet

    tasks = write_review_sheet(_results_folder(home, day), target)
    show("Wrote", f"{count(tasks, 'task')} to {target}")


def _results_folder(home: Path, day: date | None) -> Path:
    """A night of a home, or the folder that `infer` wrote."""
    from crowdmatch.store.home import Home

    return home if (home / "truths.parquet").exists() and not day else Home(home).edition(day)
