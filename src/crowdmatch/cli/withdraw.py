"""The command that drops a file or a version of it, and lists the versions."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdmatch.cli.parameters import home_option, json_option, with_settings
from crowdmatch.cli.terminal import show, show_each
from crowdmatch.phrases import count
from crowdmatch.redaction import public_name
from crowdmatch.settings import Settings

if TYPE_CHECKING:
    from crowdmatch.store.withdrawing import ListedVersion

STATES = {
    "current": "counts",
    "earlier": "counts, but for what later versions replace",
    "withdrawn": "withdrawn",
    "unread": "not loaded",
}


def _numbers(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> set[int]:
    numbers: set[int] = set()
    for text in texts:
        found = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", text)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise click.BadParameter("give a number such as 3, or a range such as 1-4")
        numbers.update(span)
    return numbers


@click.command()
@click.argument("name")
@home_option
@click.option(
    "--version",
    "numbers",
    metavar="N",
    multiple=True,
    callback=_numbers,
    help="Only this version, or a range such as 1-4. May be repeated.",
)
@click.option("--undo", is_flag=True, help="Take back the last withdrawal, or that of --version.")
@click.option("--list", "only_list", is_flag=True, help="Show the versions, and change nothing.")
@json_option
@with_settings("memory_limit")
def withdraw(
    name: str,
    home: Path,
    numbers: set[int],
    undo: bool,
    only_list: bool,
    as_json: bool,
    settings: Settings,
) -> None:
    """Stop counting a file, or a version of it. NAME is its path within the logs.

    Withdrawing the newest version brings back the one before.
    """
    from pydantic_core import to_json

    from crowdmatch.store.home import Home
    from crowdmatch.store.withdrawing import list_versions, set_withdrawn

    if only_list and (undo or numbers):
        raise click.UsageError("--list takes neither --undo nor --version.")
    name = public_name(name)
    changed = [] if only_list else set_withdrawn(Home(home), name, not undo, settings, numbers)
    versions = list_versions(Home(home), name, settings)
    if as_json:
        click.echo(to_json(versions, indent=2).decode())
    elif only_list:
        for each in versions:
            place = f" from {each.path}" if each.path != name else ""
            loaded = f"loaded {each.loaded_at:%F %R} UTC{place}, {count(each.rows, 'row')}"
            show("Version", f"{each.version}  {loaded}: {STATES[each.state]}")
    else:
        _show_change(name, undo, changed, versions)


def _show_change(
    name: str, undo: bool, changed: list["ListedVersion"], versions: list["ListedVersion"]
) -> None:
    if not changed:
        show("Unchanged", f"{name} was {'not' if undo else 'already'} withdrawn")
        return
    last = changed[-1]
    rows = count(last.rows, "row") if last.rows else "no row loaded"
    if len(changed) > 1:
        what = f"{len(changed):,} versions of {name}, the last with {rows}"
    else:
        what = f"{f'version {last.version} of ' * (len(versions) > 1)}{name}, with {rows}"
    show("Restored" if undo else "Withdrawn", what)
    if not undo and (left := sum(each.state in ("current", "earlier") for each in versions)):
        show("Kept", f"{count(left, 'other version')}; --list shows them")
    copies = sorted({path for each in changed if not undo for path in each.copies})
    show_each("Copy", [f"{path} holds the same, and still counts" for path in copies], "yellow")
    show("Next", "run or backfill to bring the published nights in line")
