"""Find the logs in a folder, and the table that each belongs to."""

import datetime
import os
import re
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from crowdmatch.errors import InputError, StorageError
from crowdmatch.readers.formats import read_pieces
from crowdmatch.readers.headers import match_columns, missing_columns
from crowdmatch.readers.layouts import names_itself
from crowdmatch.readers.names import SUFFIXES, live_name, path_date, reading_order, suffix_of
from crowdmatch.readers.source import Source
from crowdmatch.readers.storage import FileInfo, Storage
from crowdmatch.schemas import INPUTS
from crowdmatch.settings import Settings

HOME_MARKER = "warehouse.duckdb"
HOME_FOLDERS = ("out/", "latest/", "editions/", ".crowdmatch/")
NEVER_READ = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|_temporary/|truth\.parquet$)|\.te?mp\.[^/]*$", re.IGNORECASE
)
# The coarsest file systems keep times to two seconds.
CLOCK_SECONDS = 2.0
OFTEN_NOT_TABLES = (".txt", ".json")
# A file with one of these endings is no table, unless it begins as a table would.
TABLE_STARTS = {
    ".json": re.compile(rb"\W*?\[\s*\{|\x1f\x8b|BZh|\xfd7zXZ"),
    ".xlsx": re.compile(rb"PK"),
    ".txt": re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ"),
}

Identified = Mapping[tuple[str, str], tuple[bool, str | None]]
"""By a file's name and ETag: whether it is a log, and of which table."""


@dataclass(frozen=True)
class LogFile(FileInfo):
    table: str | None
    """None where the columns decide, as in a platform's export."""
    storage: Storage = field(repr=False, compare=False)

    @property
    def date(self) -> datetime.date | None:
        return path_date(self.name)

    def local_copy(self) -> AbstractContextManager[Path]:
        return self.storage.local_copy(self)


@dataclass(frozen=True)
class Listing:
    files: tuple[LogFile, ...]
    """In `reading_order`."""
    ignored: tuple[str, ...]
    identified: Identified = field(default_factory=dict)


def find_logs(location: str, settings: Settings, known: Identified | None = None) -> Listing:
    """The logs in a folder at any depth, or the one file that `location` names. It may be a URL.

    Files that an earlier listing `identified`, and that have not changed, are not opened.
    """
    storage = Storage(location)
    if entry := storage.one_file():
        table = next(iter(_tables_named(entry.name)), None)
        entry = _stamped(entry, storage)
        return Listing((LogFile(**vars(entry), table=table, storage=storage),), ())
    entries = {entry.name: entry for entry in storage.files()}
    logs_folder = PurePosixPath(storage.root).name
    files, ignored, identified = [], [], {}
    for name in _outside_homes(sorted(entries, key=reading_order)):
        entry = _stamped(entries[name], storage)
        key, candidate = (name, entry.etag or ""), _Candidate(entry, storage, settings)
        is_log, table = (known or {}).get(key) or candidate.identify(logs_folder)
        if entry.etag:
            identified[key] = is_log, table
        if is_log:
            files.append(LogFile(**vars(entry), table=table, storage=storage))
        else:
            ignored.append(name)
    return Listing(tuple(files), tuple(ignored), identified)


def stamp(facts: os.stat_result) -> str:
    """A write changes it, even one that restores the time of modification."""
    return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns} {facts.st_ino}"


def _stamped(entry: FileInfo, storage: Storage) -> FileInfo:
    """A local file's stamp serves as its ETag, once a further write could not share its times."""
    if storage.is_local:
        with suppress(OSError):  # It fails when it is read.
            now, facts = time.time(), Path(entry.path).stat()
            if all(abs(now - then) > CLOCK_SECONDS for then in (facts.st_mtime, facts.st_ctime)):
                return replace(entry, size=facts.st_size, etag=stamp(facts))
    return entry


@dataclass(frozen=True)
class _Candidate:
    entry: FileInfo
    storage: Storage
    settings: Settings

    @property
    def name(self) -> str:
        return self.entry.name

    def identify(self, logs_folder: str) -> tuple[bool, str | None]:
        """Whether it is a log, and of which table. It is opened only if its path does not say."""
        suffix = suffix_of(self.name)
        if suffix not in SUFFIXES or NEVER_READ.search(live_name(self.name)):
            return False, None
        named = _tables_named(self.name)
        tables = named or _tables_named(f"{logs_folder}/")
        is_sure = bool(named) and suffix not in OFTEN_NOT_TABLES
        if is_sure and len(tables) == 1:
            return True, tables[0]
        if suffix == ".parquet" and not tables:
            return False, None
        try:
            headings = self._headings()
            fitting = [table for table in tables if self._fits(headings, table)]
        except StorageError:
            raise
        except InputError:
            # What may be a log goes to the loader, which fails the run unless it is withdrawn.
            is_named = bool(named) and suffix != ".txt"
            return is_named or self._starts_like_a_table(suffix), next(iter(tables), None)
        if names_itself(headings):
            return True, None
        if fitting:
            return True, max(fitting, key=lambda table: len(missing_columns((), INPUTS[table])))
        return is_sure, next(iter(tables), None)

    def _starts_like_a_table(self, suffix: str) -> bool:
        """A file that cannot be parsed may be an export that was cut short."""
        with self.storage.open(self.entry) as stream:
            return suffix not in TABLE_STARTS or bool(TABLE_STARTS[suffix].match(stream.read(64)))

    def _headings(self) -> list[str]:
        with self.storage.open(self.entry) as stream:
            first = next(read_pieces(stream, Source(self.name, self.settings)), None)
        return first.headings if first else []

    def _fits(self, headings: list[str], table: str) -> bool:
        matches = match_columns(headings, INPUTS[table], Source(self.name, self.settings))
        return not missing_columns(matches, INPUTS[table])


def _outside_homes(names: list[str]) -> list[str]:
    """A home may lie among the logs, or be the logs folder itself."""
    homes = [n.removesuffix(HOME_MARKER) for n in names if PurePosixPath(n).name == HOME_MARKER]
    ours = tuple(home or (HOME_MARKER, *HOME_FOLDERS) for home in homes)
    return [name for name in names if not any(name.startswith(prefix) for prefix in ours)]


def _tables_named(name: str) -> list[str]:
    """The tables that a path points to: by the file's name, then by its folders, nearest first."""
    *folders, file = name.lower().split("/")
    named = [table for table in INPUTS if file.startswith(table)]
    return list(dict.fromkeys(named + [folder for folder in folders[::-1] if folder in INPUTS]))
