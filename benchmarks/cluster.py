"""A Dask cluster on loopback, with a worker for each core."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

import psutil
from distributed import LocalCluster

from benchmarks.processes import SAMPLE_SECONDS
from crowdmatch.machine import cores


@dataclass
class Cluster:
    address: str
    gigabytes: float = 0
    """The peak resident memory of any one worker."""


@contextmanager
def local_cluster(kill_after: float | None) -> Iterator[Cluster]:
    """After that many seconds one worker is killed, and Dask starts another."""
    os.environ["DO_NOT_TRACK"] = "1"
    options = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=cores(), host="127.0.0.1", **options) as dask:
        cluster, is_over = Cluster(dask.scheduler_address), Event()

        def watch() -> None:
            due = time.monotonic() + (kill_after or float("inf"))
            while not is_over.wait(SAMPLE_SECONDS):
                pids = [nanny.pid for nanny in dask.workers.values() if nanny.pid]
                with suppress(psutil.NoSuchProcess):
                    sizes = (psutil.Process(pid).memory_info().rss / 1e9 for pid in pids)
                    cluster.gigabytes = max([cluster.gigabytes, *sizes])
                if time.monotonic() > due:
                    os.kill(pids[0], signal.SIGKILL)
                    due = float("inf")

        watcher = Thread(target=watch)
        watcher.start()
        try:
            yield cluster
        finally:
            is_over.set()
            watcher.join()
