"""Time a command as a user would run it."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

CROWDMATCH = [sys.executable, "-m", "crowdmatch"]
SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """The peak resident memory of the process and its children together."""


def cost_of(*command: object) -> Cost:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(SAMPLE_SECONDS):
                raise SystemExit(f"{command} ended with status {status}.")
            return Cost(time.perf_counter() - start, peak / 1e9)
