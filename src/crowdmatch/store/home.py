"""Where everything lies in a home, and the lock that keeps it to one writer."""

import errno
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from crowdmatch.errors import CrowdmatchError, InputError
from crowdmatch.store.disk import close_to_others
from crowdmatch.store.manifest import DamagedNightError, Manifest, read_manifest

# `status` holds the lock for an instant to see whether anyone else does.
LOCK_WAIT_SECONDS = 0.5
LOCK_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Home:
    root: Path

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def out(self) -> Path:
        return self.root / "out"

    @property
    def latest(self) -> Path:
        return self.root / "latest"

    @property
    def private(self) -> Path:
        """Locks, records of runs, the cache and scratch space. No result depends on them."""
        return self.root / ".crowdmatch"

    @property
    def editions(self) -> Path:
        """The folders that the links in `out` lead to. None changes once it is published."""
        return self.root / "editions"

    @property
    def cache(self) -> Path:
        return self.private / "cache"

    @property
    def scratch(self) -> Path:
        return self.private / "scratch"

    @property
    def runs(self) -> Path:
        return self.private / "runs"

    def night(self, day: date) -> Path:
        return self.out / f"date={day}"

    def nights(self) -> list[date]:
        """The published dates, oldest first."""
        links = self.out.glob("date=????-??-??")
        return sorted(date.fromisoformat(link.name[5:]) for link in links if link.is_dir())

    def manifest(self, day: date) -> Manifest:
        return read_manifest(self.night(day))

    def whole_nights(self, days: Iterable[date]) -> list[Manifest]:
        """The manifests of those days that have a night with none of its files missing."""
        manifests = []
        for day in days:
            with suppress(DamagedNightError):
                manifest = self.manifest(day)
                files = ["report.html", *(f"{table}.parquet" for table in manifest.rows_written)]
                if all((self.night(day) / file).exists() for file in files):
                    manifests.append(manifest)
        return manifests

    def edition(self, day: date | None) -> Path:
        """A night's folder, the newest by default. It stays the same while other nights run."""
        nights = self.nights()
        if not nights:
            raise InputError(f"There is no night in {self.root} yet; start with crowdmatch run.")
        if day is not None and day not in nights:
            raise InputError(
                f"There is no night {day} in {self.root}; it holds {nights[0]} to {nights[-1]}."
            )
        folder = self.night(day or nights[-1]).resolve()
        read_manifest(folder)
        return folder

    @contextmanager
    def locked(self, role: str = "writer", wait_seconds: float = 0) -> Iterator[None]:
        """The system releases the lock however the process ends, so none is ever left stale."""
        if "?" in str(self.root):
            raise InputError(f"Cannot use {self.root} as the home: DuckDB takes no '?' in a path.")
        try:
            self.private.mkdir(parents=True, exist_ok=True)
            lock = (self.private / f"{role}.lock").open("a+b", buffering=0)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
            raise InputError(f"Cannot use {self.root} as the home: {error.strerror}.") from None
        for path in (self.private, *self.root.glob(f"{self.warehouse.name}*")):
            close_to_others(path)
        with lock:
            deadline = time.monotonic() + max(wait_seconds, LOCK_WAIT_SECONDS)
            while not _try_lock(lock.fileno(), fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    holder = os.pread(lock.fileno(), 20, 0).decode()
                    raise CrowdmatchError(
                        f"Another crowdmatch {role} (process {holder}) is using {self.root}; "
                        "try again when it has finished."
                    )
                time.sleep(LOCK_PAUSE_SECONDS)
            lock.truncate(0)
            lock.write(str(os.getpid()).encode())
            yield

    def has_writer(self) -> bool:
        path = self.private / "writer.lock"
        if not path.exists():
            return False
        with path.open("rb") as lock:
            return not _try_lock(lock.fileno(), fcntl.LOCK_SH)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
