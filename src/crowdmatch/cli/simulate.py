"""The command that makes up logs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from crowdmatch.cli.parameters import FOLDER
from crowdmatch.cli.terminal import counts, show, showing_progress

COUNT = click.IntRange(min=1)


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--size", type=click.Choice(["tiny", "demo", "large"]), default="demo")
@click.option("--users", type=COUNT, help="In place of the size's own.")
@click.option("--tasks", type=COUNT, help="In place of the size's own.")
@click.option("--days", type=COUNT, help="In place of the size's own.")
@click.option("--categories", type=COUNT, help="In place of the size's own.")
@click.option("--format", "form", type=click.Choice(["csv", "jsonl", "parquet"]), default="csv")
@click.option("--seed", type=click.IntRange(min=0), default=0)
def simulate(folder: Path, size: str, form: str, seed: int, **amounts: int | None) -> None:
    """Write a made-up platform's logs into FOLDER, with the hidden truth beside them."""
    with showing_progress("simulate"):
        from crowdmatch import simulator

        given: dict[str, Any] = {name: count for name, count in amounts.items() if count}
        made = simulator.simulate(folder, replace(simulator.SIZES[size], **given), seed, form)
    show("Wrote", counts(made.rows))
    show("Dates", f"{made.first_date} to {made.last_date}")
    show("Logs", made.logs)
    show("Truth", made.truth)
