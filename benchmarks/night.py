"""Whole nights through the command, Prefect included, step by step and beside the peer script."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.common import show
from benchmarks.processes import CROWDMATCH, cost_of
from crowdmatch.simulator import SIZES, Size
from crowdmatch.store.manifest import read_manifest

LARGE = SIZES["large"]
SHAPES = {
    "small": SIZES["demo"],
    "large": LARGE,
    "one category": replace(LARGE, categories=1),
    "2,000 categories": replace(LARGE, users=5_000, tasks=100_000, categories=2_000),
}


def measure(name: str, size: Size, folder: Path) -> list[dict[str, object]]:
    amounts = ("users", "tasks", "days", "categories")
    flags = [f"--{amount}={getattr(size, amount)}" for amount in amounts]
    base = "demo" if size == SIZES["demo"] else "large"
    cost_of(*CROWDMATCH, "simulate", folder, f"--size={base}", *flags)
    logs = folder / "logs"
    rows = [night(name, logs, folder / "home")]
    if name == "large":
        last_day = logs / str(size.date_of(size.days - 1))
        held_back = last_day.rename(folder / last_day.name)
        night(name, logs, folder / "nightly")
        held_back.rename(last_day)
        rows.append(night("large, next night", logs, folder / "nightly"))
    if name in ("small", "large"):
        peer = cost_of(sys.executable, "-m", "benchmarks.peer_night", logs, folder / "peer")
        rows.append({"logs": f"{name}, peer", "total s": peer.seconds, "GB": peer.gigabytes})
    return rows


def night(name: str, logs: Path, home: Path) -> dict[str, object]:
    cost = cost_of(*CROWDMATCH, "run", logs, "--home", home)
    steps = read_manifest(home / "latest").timings
    rest = cost.seconds - sum(steps.values())
    return {"logs": name, "total s": cost.seconds, "GB": cost.gigabytes, **steps, "rest": rest}


def compare(title: str, shapes: Mapping[str, Size]) -> None:
    with TemporaryDirectory() as folder:  # The first night ever compiles the kernels.
        cost_of(*CROWDMATCH, "demo", "--out", folder)
    rows = []
    for name, size in shapes.items():
        with TemporaryDirectory() as folder:
            rows += measure(name, size, Path(folder))
    show(title, pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(1).cast(pl.String)))


if __name__ == "__main__":
    compare("night", SHAPES)
