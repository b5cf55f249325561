"""Bring the warehouse up to date with the logs, reading only files whose content is new."""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import fsspec

from crowdmatch.errors import CrowdmatchError, InputError
from crowdmatch.progress import announce
from crowdmatch.readers import Batch, LogFile, find_logs, read_file
from crowdmatch.settings import Settings
from crowdmatch.settings.reading import ReadingSettings
from crowdmatch.staging.files import local_copy
from crowdmatch.store.manifest import VERSION
from crowdmatch.store.warehouse import StoredFile, Warehouse

# A file counts as finished once it has lain untouched for this long.
QUIET_SECONDS = 2.0


class StillWritingError(CrowdmatchError):
    """A file changed while it was read. It may well be finished on the next try."""


@dataclass
class Loaded:
    logs: str
    files_read: int = 0
    ignored: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def load_logs(logs: str, warehouse: Warehouse, settings: Settings) -> Loaded:
    listing = find_logs(logs, settings)
    loader = _Loader(public_name(logs), warehouse, settings)
    for number, file in enumerate(listing.files, start=1):
        announce(detail=f"file {number:,} of {len(listing.files):,}, {file.name}")
        # An empty file has only just been made, or rotated away: it takes no rows with it.
        if file.size:
            loader.load(file)
    if not warehouse.files():
        raise InputError(
            f"There are no logs in {logs}: no file with rows is named after a table, "
            "as answers.csv is, or lies in a folder of that name."
        )
    loader.loaded.ignored = list(listing.ignored)
    return loader.loaded


def public_name(location: str) -> str:
    """A folder or URL without the password or signed query that it may carry."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", location) if "://" in location else location


class _Loader:
    def __init__(self, logs: str, warehouse: Warehouse, settings: Settings) -> None:
        self._logs, self._warehouse, self._settings = logs, warehouse, settings
        reading = settings.model_dump(mode="json", include=set(ReadingSettings.model_fields))
        self._read_with = json.dumps([VERSION, reading], sort_keys=True)
        self._namesakes: dict[str, list[StoredFile]] = {}
        for stored in warehouse.files():
            self._namesakes.setdefault(stored.name, []).append(stored)
        self.loaded = Loaded(logs)

    def load(self, file: LogFile) -> None:
        namesakes = self._namesakes.get(file.name, [])
        old = next((stored for stored in namesakes if stored.logs == self._logs), None)
        etag = _etag(file)
        if old and etag and etag == old.etag and self._is_current(old):
            return  # An object store's own hash spares the download.
        with local_copy(file.url) as path:
            stamp = _stamp(path)
            with path.open("rb") as content:
                sha256 = hashlib.file_digest(content, "sha256").hexdigest()
            old = old or self._moved_here(namesakes, sha256)
            if old and old.sha256 == sha256 and self._is_current(old):
                return
            new = StoredFile(
                logs=self._logs,
                name=file.name,
                sha256=sha256,
                etag=etag,
                bytes=stamp[0],
                read_with=self._read_with,
            )
            before = self._warehouse.row_count(old) if old and not old.withdrawn else 0
            after = self._warehouse.store(new, self._steady_batches(file, path, stamp), old)
        self.loaded.files_read += 1
        if after < before:
            self.loaded.warnings.append(
                f"{file.name} has changed, and its {after:,} rows replace the {before:,} it had."
            )
        elif namesakes and not old:
            self.loaded.warnings.append(
                f"{file.name} was also loaded from {namesakes[0].logs}; the rows of both count."
            )

    def _is_current(self, stored: StoredFile) -> bool:
        return stored.withdrawn or stored.read_with == self._read_with

    def _moved_here(self, namesakes: list[StoredFile], sha256: str) -> StoredFile | None:
        """The same name and content under another folder. With other content it is another file."""
        moved = next((stored for stored in namesakes if stored.sha256 == sha256), None)
        if moved:
            self._warehouse.move(moved, self._logs)
        return moved

    def _steady_batches(self, file: LogFile, path: Path, stamp: tuple[int, int]) -> Iterator[Batch]:
        """The file's batches, or an error that takes them all back if it is still being written."""
        with ExitStack() as afterwards:
            if "://" not in self._logs:
                afterwards.callback(_require_untouched, path, stamp, file.name)
            yield from read_file(path, file.name, file.table, self._settings)


def _etag(file: LogFile) -> str | None:
    system, path = fsspec.url_to_fs(file.url)
    info = system.info(path)
    return info.get("ETag") or info.get("etag") or None


def _stamp(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns


def _require_untouched(path: Path, stamp: tuple[int, int], name: str) -> None:
    age = time.time() - stamp[1] / 1e9
    if 0 <= age < QUIET_SECONDS:
        time.sleep(QUIET_SECONDS - age)
    if _stamp(path) != stamp:
        raise StillWritingError(f"{name} is still being written; run again when it is finished.")
