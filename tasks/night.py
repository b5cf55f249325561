"""What the steps of a night hand on to one another: where its rows and results lie."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Self

from crowdmatch.partitioning.cache import Cache, Entry
from crowdmatch.partitioning.partitions import Stored, open_platform
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Tables
from crowdmatch.tasks.workers import Workers

MapStep = Callable[[Stored, datetime, Settings], Tables]


@dataclass(frozen=True)
class Night:
    date: date
    at: datetime
    """Its end, in UTC."""
    cache: Cache
    scratch: Path
    """A folder that lasts as long as the night runs."""
    used: tuple[Entry, ...] = ()
    """The entries of the cache that led to the partitions."""
    partitions: Sequence[Stored] = ()

    @property
    def draft(self) -> Path:
        """The folder that will be published."""
        return self.scratch / "draft"

    def note(self, name: str) -> Entry:
        """For what one step leaves to another tonight."""
        return Entry(self.scratch / name)

    def platform(self) -> Platform:
        return open_platform(self.partitions, self.note("dimensions"), self.at)

    def mapped(self, workers: Workers, name: str, work: MapStep, inputs: Iterable[object]) -> Self:
        """With the tables of `work` for each partition, made only where its `inputs` are new."""
        settings = workers.job.settings.of_results
        entries = [self.cache.entry(name, each, settings) for each in inputs]
        pairs = list(zip(self.partitions, entries, strict=True))
        missing = [part.plus(entry) for part, entry in pairs if not entry.exists()]
        workers.each(_make, missing, work, self.at, rows=[part.rows for part in missing])
        return replace(self, partitions=[part.plus(entry) for part, entry in pairs])


def _make(part: Stored, work: MapStep, at: datetime, settings: Settings) -> None:
    part.entries[-1].save(work(replace(part, entries=part.entries[:-1]), at, settings))
