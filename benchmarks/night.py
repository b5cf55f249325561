"""Whole nights through the command, Prefect included, step by step and beside the peer script."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.cluster import local_cluster
from benchmarks.common import show
from benchmarks.processes import CROWDMATCH, cost_of
from crowdmatch.simulator import SIZES, Size
from crowdmatch.store.manifest import read_manifest

Row = dict[str, object]
Case = Callable[[Path], Iterator[Row]]

LARGE = SIZES["large"]
ERAS = 10


def simulated(size: Size, folder: Path) -> Path:
    amounts = ("users", "tasks", "days", "categories")
    flags = [f"--{amount}={getattr(size, amount)}" for amount in amounts]
    base = "demo" if size == SIZES["demo"] else "large"
    cost_of(*CROWDMATCH, "simulate", folder, f"--size={base}", *flags)
    return folder / "logs"


def night(name: str, logs: Path, home: Path, *options: object, command: str = "run") -> Row:
    """A backfill's steps are those of its last night."""
    cost = cost_of(*CROWDMATCH, command, logs, "--home", home, *options)
    steps = read_manifest(home / "latest").timings
    return {"logs": name, "total s": cost.seconds, "GB": cost.gigabytes, **steps}


def next_night(name: str, logs: Path, home: Path) -> Row:
    """Into a home that has run on all but the last day."""
    last_day = max(logs.glob("2*"))
    held_back = last_day.rename(logs.parent / last_day.name)
    night(name, logs, home)
    held_back.rename(last_day)
    return night(name, logs, home)


def peer(name: str, logs: Path) -> Row:
    cost = cost_of(sys.executable, "-m", "benchmarks.peer_night", logs, logs.parent / "peer")
    return {"logs": name, "total s": cost.seconds, "GB": cost.gigabytes}


def on_cluster(name: str, logs: Path, home: Path, kill_after: float | None = None) -> Row:
    """`GB` is the job's process and its Prefect server."""
    with local_cluster(kill_after) as cluster:
        row = night(name, logs, home, "--dask-address", cluster.address)
    return row | {"worker GB": cluster.gigabytes}


def small(folder: Path) -> Iterator[Row]:
    logs = simulated(SIZES["demo"], folder)
    yield night("small", logs, folder / "home")
    yield peer("small, peer", logs)


def large(folder: Path) -> Iterator[Row]:
    logs = simulated(LARGE, folder)
    yield night("large", logs, folder / "home")
    yield next_night("large, next night", logs, folder / "nightly")
    yield peer("large, peer", logs)


def cluster(folder: Path) -> Iterator[Row]:
    logs = simulated(LARGE, folder)
    yield (whole := on_cluster("large, on Dask", logs, folder / "home"))
    halfway = float(str(whole["total s"])) / 2
    yield on_cluster("large, a worker killed", logs, folder / "shaken", halfway)
    for file in (folder / "home/latest").glob("*.parquet"):
        assert pl.read_parquet(file).equals(pl.read_parquet(folder / "shaken/latest" / file.name))


def history(folder: Path) -> Iterator[Row]:
    """The same users did the same work nine times before, under other ids and categories."""
    logs = simulated(LARGE, folder)
    for file in sorted(logs.glob("*/*.csv")):
        rows = pl.read_csv(file, try_parse_dates=True, schema_overrides={"value": pl.String})
        for era in range(1, ERAS):
            back = timedelta(era * LARGE.days)
            day = logs / str(LARGE.first_day.fromisoformat(file.parent.name) - back)
            rows.with_columns(
                pl.col(pl.Datetime) - back, pl.col("^(task_id|category)$") + f"-{era}"
            ).write_parquet(day / f"{file.stem}.parquet", mkdir=True)
    yield next_night("ten times the history, next night", logs, folder / "home")


def one_category(folder: Path) -> Iterator[Row]:
    yield night("one category", simulated(replace(LARGE, categories=1), folder), folder / "home")


def many_categories(folder: Path) -> Iterator[Row]:
    logs = simulated(replace(LARGE, users=5_000, tasks=100_000, categories=2_000), folder)
    yield night("2,000 categories", logs, folder / "home")


def many_files(folder: Path) -> Iterator[Row]:
    logs = simulated(SIZES["demo"], folder)
    whole = [*logs.glob("*/answers.csv"), *logs.glob("*/events.csv")]
    for file in whole:
        head, *lines = file.read_text().splitlines(keepends=True)
        file.unlink()
        file.with_suffix("").mkdir()
        for part in range(parts := -(-5_000 // len(whole))):
            some = lines[part * len(lines) // parts : (part + 1) * len(lines) // parts]
            (file.with_suffix("") / f"{part:03}.csv").write_text("".join([head, *some]))
    yield night("5,000 files", logs, folder / "home")
    yield next_night("5,000 files, next night", logs, folder / "nightly")


def backfill(folder: Path) -> Iterator[Row]:
    size = replace(LARGE, users=1_000, tasks=20_000, days=60)
    span = ("--from", size.first_day, "--to", size.date_of(size.days - 1))
    yield night("60 nights", simulated(size, folder), folder / "home", *span, command="backfill")


def compare(title: str, *cases: Case) -> None:
    with TemporaryDirectory() as folder:  # The first night ever compiles the kernels.
        cost_of(*CROWDMATCH, "demo", "--out", folder)
    rows = []
    for case in cases:
        with TemporaryDirectory() as folder:
            rows += case(Path(folder))
    table = pl.DataFrame(rows, infer_schema_length=None)
    show(title, table.with_columns(pl.col(pl.Float64).round(2).cast(pl.String)))


if __name__ == "__main__":
    compare("night", small, large, cluster, one_category, many_categories, many_files, backfill)
