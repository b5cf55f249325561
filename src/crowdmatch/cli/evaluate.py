"""The command that measures methods and recommendations on the user's own logs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdmatch.cli.parameters import FILE, json_option, with_settings
from crowdmatch.cli.terminal import show_each, showing_progress
from crowdmatch.errors import InputError
from crowdmatch.phrases import number, printable
from crowdmatch.progress import doing
from crowdmatch.settings import Settings, make_settings

if TYPE_CHECKING:
    import polars as pl

    from crowdmatch.staging import FileBatch

TITLES = {
    "review": "Error left, by the share of tasks reviewed",
    "recommendations": "Rankings, against what users took the next day",
}
ROWS_SHOWN = 60


@click.command()
@click.argument("logs")
@click.option("--gold", type=FILE, help="Known answers, if they are not among the logs.")
@click.option("--tasks", type=FILE, help="The tasks, if they are not among the logs.")
@click.option("--methods", help="Such as auto,majority. Unset, all that suit the answers.")
@click.option(
    "--nights",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="Past nights on which to backtest recommendations.",
)
@json_option
@with_settings("Reading", "Staging", "Truths and review", "Users", "threads")
def evaluate(
    logs: str,
    methods: str | None,
    nights: int,
    as_json: bool,
    settings: Settings,
    **extras: Path | None,
) -> None:
    """Compare methods against your own gold, and backtest recommendations on your own logs."""
    with showing_progress("read"):
        from crowdmatch.staging import read_logs

        chosen = [name.strip() for name in methods.split(",")] if methods else None
        tables, skipped = _measure(read_logs(logs, settings, **extras), chosen, nights, settings)
    if as_json:
        rows = {name: table.to_dicts() for name, table in tables.items()}
        click.echo(json.dumps({**rows, "skipped": skipped}, indent=2))
        return
    for name, table in tables.items():
        if table.height and not name.endswith("_by_category"):
            title = TITLES.get(name, f"{name.capitalize()}, against held-out gold")
            _show(title, _by_coverage(table) if name == "review" else table)
    show_each("Skipped", skipped, "yellow")


def _measure(
    sources: list["FileBatch"], methods: list[str] | None, nights: int, settings: Settings
) -> tuple[dict[str, "pl.DataFrame"], list[str]]:
    """The tables by name, and why any part could not be measured."""
    from crowdmatch.evaluation.answers import evaluate_answers
    from crowdmatch.evaluation.backtest import backtest
    from crowdmatch.staging import stage

    for method in methods or []:
        make_settings({"method": method}, {"method": "--methods"})
    everything = stage(sources, settings)
    tables: dict[str, pl.DataFrame] = {}
    skipped = []
    try:
        with doing("compare methods"):
            tables |= evaluate_answers(everything, settings, methods)
    except InputError as lack:
        skipped.append(str(lack))
    try:
        if nights:
            with doing("backtest"):
                tables["recommendations"] = backtest(
                    lambda at: stage(sources, settings, at) if at else everything, settings, nights
                )
    except InputError as lack:
        skipped.append(str(lack))
    if not tables:
        raise InputError(" ".join(skipped))
    return tables, skipped


def _by_coverage(review: "pl.DataFrame") -> "pl.DataFrame":
    wide = review.pivot("coverage", index=["kind", "method"], values="error")
    return wide.rename({share: f"{float(share):.0%}" for share in wide.columns[2:]})


def _show(title: str, rows: "pl.DataFrame") -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title, title_justify="left", title_style="bold", box=None)
    for name, dtype in rows.schema.items():
        table.add_column(name.replace("_", " "), justify="right" if dtype.is_numeric() else "left")
    for row in rows.head(ROWS_SHOWN).iter_rows():
        table.add_row(*(printable(c) if isinstance(c, str) else number(c, digits=3) for c in row))
    if rows.height > ROWS_SHOWN:
        table.caption = f"--json gives all {rows.height:,} rows."
    Console(markup=False, emoji=False, highlight=False).print(table, "")
