"""Ten times the large night's history, and its size. It needs 40 GB of disk, so run it by name."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from shutil import rmtree

from benchmarks.night import LARGE, Row, compare, history, night, on_cluster, simulated


def tenfold(folder: Path) -> Iterator[Row]:
    logs = simulated(replace(LARGE, users=500_000, tasks=10_000_000), folder)
    yield night("ten times large", logs, folder / "home")
    rmtree(folder / "home")
    yield on_cluster("ten times large, on Dask", logs, folder / "home")


if __name__ == "__main__":
    compare("tenfold", history, tenfold)
