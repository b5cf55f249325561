"""What the commands print: progress on stderr, then a short summary on stdout."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from crowdmatch.phrases import count, printable
from crowdmatch.progress import News, listening

if TYPE_CHECKING:
    from crowdmatch.staging.account import RowCounts
    from crowdmatch.store.manifest import Manifest

ITEMS_SHOWN = 5
LABEL_WIDTH = 10


def show(label: str, text: object, colour: str | None = None) -> None:
    heading = click.style(label.ljust(LABEL_WIDTH), fg=colour, bold=True)
    click.echo(heading + printable(str(text)))


def show_each(label: str, lines: Iterable[str], colour: str | None = None) -> None:
    lines = list(lines)
    for line in lines[:ITEMS_SHOWN]:
        show(label, line, colour)
    if len(lines) > ITEMS_SHOWN:
        show(label, f"and {len(lines) - ITEMS_SHOWN:,} more", colour)


def show_counts(
    rows: "RowCounts | Manifest", written: Mapping[str, int], ignored: list[str]
) -> None:
    show("Read", counts(rows.rows_read))
    for table in filter(rows.rows_read.get, rows.rows_read):
        show(
            "",
            f"{table} {rows.rows_read[table]:,}: {rows.rows_used[table]:,} used, "
            f"{rows.rows_superseded[table]:,} superseded, {rows.rows_rejected[table]:,} rejected",
        )
    if rows.answers_set_aside:
        show("Blocked", f"{count(rows.answers_set_aside, 'answer')} set aside, as superseded")
    if ignored:
        more = f" and {len(ignored) - ITEMS_SHOWN:,} more" if len(ignored) > ITEMS_SHOWN else ""
        show("Ignored", ", ".join(ignored[:ITEMS_SHOWN]) + more)
    if rejected := written["rejects"]:
        show("Rejected", f"{count(rejected, 'row')}; rejects.parquet says why", "yellow")
    else:
        show("Rejected", "nothing")
    details = {"rejects", "quality", "contributions", "task_details", "open_tasks"}
    show("Wrote", counts({name: rows for name, rows in written.items() if name not in details}))


def counts(rows: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {size:,}" for name, size in rows.items() if size) or "no rows"


@contextmanager
def showing_progress(first_words: str, nights: int = 1) -> Iterator[None]:
    """A spinner in a terminal, and a line for each finished step or night in any case."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True, highlight=False)
    step, finished = first_words, 0
    night = ""

    def report(news: News) -> None:
        nonlocal step, night, finished
        step = news.step or step
        if news.night and nights > 1:
            night = f"{news.night}: "
        if news.outcome:
            finished += 1
            console.print(f"  {news.night}  {news.outcome:<10} {finished} of {nights}")
        elif news.seconds is not None and nights == 1:
            console.print(f"  {news.step:<18}{news.seconds:6.1f} s", style="dim")
        spinner.update(Text(printable(f"{night}{step} {news.detail or ''}")))

    with console.status(first_words) as spinner, listening(report):
        yield
