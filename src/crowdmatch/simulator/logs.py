"""Run the platform day by day and write what it logs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.simulator.attention import browse
from crowdmatch.simulator.logged import gold_rows, review_rows, task_rows, truth_rows, user_rows
from crowdmatch.simulator.market import close_day, new_tasks
from crowdmatch.simulator.responses import respond
from crowdmatch.simulator.sizes import Size
from crowdmatch.simulator.world import World, make_world

FILE_FORMATS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": partial(pl.DataFrame.write_csv, datetime_format="%Y-%m-%dT%H:%M:%S"),
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
}


@dataclass(frozen=True)
class Summary:
    logs: Path
    truth: Path
    rows: dict[str, int]
    """Per input table."""
    first_date: date
    last_date: date


def simulate(folder: Path, size: Size, seed: int = 0, file_format: str = "csv") -> Summary:
    """Write `folder/logs`, and beside it `folder/truth`, which no night may see."""
    if file_format not in FILE_FORMATS:
        raise InputError(f"Cannot write '{file_format}' logs: use {', '.join(FILE_FORMATS)}.")
    logs, truth = folder / "logs", folder / "truth"
    _make_empty_folders(logs, truth)
    write, world = FILE_FORMATS[file_format], make_world(size, seed)
    write(user_rows(world), logs / f"users.{file_format}")
    rows, truths = Counter(users=size.users), []
    for day, (tables, hidden) in enumerate(_days(world)):
        dated = logs / size.date_of(day).isoformat()
        dated.mkdir()
        for name, table in tables.items():
            rows[name] += table.height
            if table.height:
                write(table, dated / f"{name}.{file_format}")
        truths.append(hidden)
    world.users.write_parquet(truth / "users.parquet")
    pl.concat(truths).write_parquet(truth / "truth.parquet")  # Last: it marks a finished run.
    return Summary(logs, truth, dict(rows), size.first_day, size.date_of(size.days - 1))


def _days(world: World) -> Iterator[tuple[dict[str, pl.DataFrame], pl.DataFrame]]:
    """Each day's input tables, and the truths of its new tasks."""
    carried_over: list[pl.DataFrame] = []
    for day in range(world.size.days):
        fresh = new_tasks(world, day)
        tasks = pl.concat([*carried_over, fresh], rechunk=True)
        events, answers = respond(world, tasks, browse(world, tasks, day), day)
        still_open, ended = close_day(world, tasks, answers, day)
        carried_over = [still_open]
        tables = {
            "tasks": task_rows(fresh),
            "answers": answers,
            "events": events,
            "gold": gold_rows(fresh),
            "reviews": review_rows(world, ended, day),
        }
        yield tables, truth_rows(fresh)


def _make_empty_folders(*folders: Path) -> None:
    for folder in folders:
        if folder.is_dir() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty: choose another folder, or remove it first.")
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
