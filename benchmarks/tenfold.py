"""A night ten times as large as the large one. It needs 20 GB of free disk, so run it by name."""

from dataclasses import replace

from benchmarks.night import LARGE, compare

if __name__ == "__main__":
    compare("tenfold", {"ten times large": replace(LARGE, users=500_000, tasks=10_000_000)})
