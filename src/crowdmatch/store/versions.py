"""What the warehouse knows of a file, and of each content that the file has had."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from crowdmatch.settings import Settings
from crowdmatch.settings.reading import ReadingSettings
from crowdmatch.staging import clock
from crowdmatch.store.manifest import VERSION

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Version:
    version_id: int
    file_id: int
    number: int
    """From 1 in each file. Content that is read again keeps its number."""
    path: str
    """Where it lay when it was loaded."""
    loaded_at: datetime = field(default_factory=clock.now)
    sha256: str
    bytes: int
    unpacked_sha256: str
    unpacked_bytes: int
    extends: bool = False
    """It begins with the whole content of the version that was read before it."""
    read_with: str | None = None
    """The release and settings that read it. None if it failed to load, or came withdrawn."""
    withdrawal: int = 0
    """0 while it counts. Versions that were withdrawn together share a number."""
    grew_past: list[int] = field(default_factory=list)
    """The numbers of the versions that it begins with, and that had been withdrawn when it came."""
    row_count: int = 0
    last_line: int = 0
    has_undated: bool = False
    first_time: datetime | None = None
    last_time: datetime | None = None
    filled: list[str] = field(default_factory=list)
    """Each `table.column` that holds anything. The others are never fetched."""
    attributes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    """Each `table.date` such as answers.13/04/2027, by which other files tell day from month."""

    @property
    def is_live(self) -> bool:
        return self.read_with is not None and not self.withdrawal

    @property
    def tables(self) -> set[str]:
        return {name.partition(".")[0] for name in self.filled}

    @property
    def is_export(self) -> bool:
        return "tasks" in self.tables and not self.tables.isdisjoint({"answers", "events"})

    def could_be(self, table: str | None) -> bool:
        """The same bytes under another table's name are another file."""
        tables = self.tables - {"rejects"}
        return table is None or not tables or table in tables or self.is_export


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    file_id: int
    logs: str
    path: str
    """Where it was last seen within the logs."""
    name: str
    """What a night calls it: its path, or the earlier one from which its rows take their date."""
    present: bool = True
    etag: str | None = None
    counted_beside: str = ""
    """The versions in other files that its count allowed for."""
    edits: str = "{}"
    """JSON: for each pair of versions that was compared, the tables that the later one edits."""
    versions: tuple[Version, ...] = ()
    """Oldest first."""

    @property
    def read_versions(self) -> list[Version]:
        return [version for version in self.versions if version.read_with is not None]

    @property
    def live_versions(self) -> list[Version]:
        return [version for version in self.versions if version.is_live]

    @property
    def next_withdrawal(self) -> int:
        return max((version.withdrawal for version in self.versions), default=0) + 1


@dataclass(frozen=True)
class Notice:
    """Something that a load found, and that no published night has told yet."""

    file_id: int
    is_warning: bool
    sentence: str


def reading(settings: Settings) -> str:
    """All that decides, beside its bytes, which rows a file gives."""
    chosen = settings.model_dump(mode="json", include=set(ReadingSettings.model_fields))
    return json.dumps([VERSION, chosen, FORMAT], sort_keys=True)


def settings_of(read_with: str) -> dict[str, Any]:
    chosen = json.loads(read_with)[1]
    return {name: chosen[name] for name in ReadingSettings.model_fields if name in chosen}


def numbered(files: list[StoredFile]) -> dict[tuple[int, int], int]:
    """The numbers that users see, by file id and number. They run on through files of one path."""
    pairs = sorted({(version.file_id, version.number) for f in files for version in f.versions})
    return {pair: number for number, pair in enumerate(pairs, 1)}
