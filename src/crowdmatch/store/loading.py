"""Bring the warehouse up to date with the logs, reading only files whose content is new."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from crowdmatch import phrases
from crowdmatch.errors import CrowdmatchError, InputError
from crowdmatch.progress import announce
from crowdmatch.readers import KnownDates, Listing, find_logs, read_file
from crowdmatch.redaction import public_name
from crowdmatch.settings import Settings
from crowdmatch.store import changes
from crowdmatch.store.contents import UNREADABLE, Content, Downloads
from crowdmatch.store.counting import withdrawn_start
from crowdmatch.store.database import Warehouse
from crowdmatch.store.history import History
from crowdmatch.store.moves import match_files
from crowdmatch.store.overlaps import recount_overlaps
from crowdmatch.store.transaction import Transaction
from crowdmatch.store.versions import StoredFile, Version, reading, settings_of

# Each holds a batch in memory.
MOST_FILES_AT_ONCE = 4
MOST_NOTICES = 50
COMMIT_SECONDS = 5


@dataclass(frozen=True)
class Loaded:
    logs: str
    files_read: int
    ignored: list[str]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    """Both tell what has changed since a night was last published."""


def load_logs(logs: str, warehouse: Warehouse, settings: Settings) -> Loaded:
    """A file is loaded whole or not at all, and one that fails does not hold up the others."""
    listing, logs = _listing(logs, warehouse, settings), public_name(logs)
    # An empty file has only just been made, or rotated away.
    listed = [file for file in listing.files if file.size]
    stored = warehouse.files()
    threads = min(settings.thread_count, MOST_FILES_AT_ONCE)
    with Downloads() as downloads, ThreadPoolExecutor(threads) as pool:
        matches = match_files(listed, stored, logs, downloads, pool)
        loader = _Loader(_follow_moves(stored, matches, warehouse), warehouse, settings)
        new_ids = count(max((file.file_id for file in stored), default=0) + 1)
        changed = [
            (content, file or StoredFile(file_id=next(new_ids), logs=logs, path=name, name=name))
            for content, file in matches
            for name in [content.file.name]
            if not (file and loader.is_loaded(content, file))
        ]
        for done, file in enumerate(loader.load_all(changed, pool), 1):
            announce(detail=f"file {done:,} of {len(changed):,}, {file.path}")
    if failures := loader.failures:
        # What may pass comes first, so that the load is tried again.
        raise min(failures, key=lambda error: isinstance(error, InputError))
    if not (stored or listed):
        raise InputError(
            f"There are no logs in {logs}: no file with rows is named after a table, "
            "as answers.csv is, or lies in a folder of that name."
        )
    recount_overlaps(warehouse)
    notices = warehouse.notices()
    return Loaded(
        logs=logs,
        files_read=loader.files_read,
        ignored=list(listing.ignored),
        warnings=_shortened([each.sentence for each in notices if each.is_warning]),
        notes=_shortened([each.sentence for each in notices if not each.is_warning]),
    )


def _listing(logs: str, warehouse: Warehouse, settings: Settings) -> Listing:
    place = (public_name(logs), reading(settings))
    known = warehouse.identified(*place)
    listing = find_logs(logs, settings, known)
    if listing.identified != known:
        warehouse.set_identified(*place, listing.identified)
    return listing


def _follow_moves(
    stored: list[StoredFile], matches: list[tuple[Content, StoredFile | None]], warehouse: Warehouse
) -> list[StoredFile]:
    """All or none, so that a kill cannot leave a rotation half followed."""
    found = {file.file_id: file for _, file in matches if file}
    placed = [found.get(file.file_id) or replace(file, present=False) for file in stored]
    transaction = Transaction(warehouse)
    for new, old in zip(placed, stored, strict=True):
        if new != old:
            transaction.save(new)
    transaction.commit()
    return placed


def _shortened(sentences: list[str]) -> list[str]:
    if (more := len(sentences) - MOST_NOTICES) > 0:
        return [*sentences[:MOST_NOTICES], f"{phrases.count(more, 'more change')} went unlisted."]
    return sentences


class _Loader:
    def __init__(self, stored: list[StoredFile], warehouse: Warehouse, settings: Settings) -> None:
        self._warehouse, self._settings, self._reading = warehouse, settings, reading(settings)
        self._namesakes, self._alike = defaultdict(list), defaultdict(list)
        self._dates = KnownDates()
        last_id = max((each.version_id for file in stored for each in file.versions), default=0)
        self._version_ids = count(last_id + 1)
        self._open: list[tuple[Transaction, float]] = []
        self.failures: list[CrowdmatchError] = []
        self.files_read = 0
        for file in stored:
            for entry in {entry for version in file.live_versions for entry in version.dates}:
                table, _, written = entry.partition(".")
                self._dates.add(file.name, table, [written])
            self._namesakes[file.path].append(file)
            for version in file.versions:
                for each in {version.sha256, version.unpacked_sha256} - {UNREADABLE}:
                    self._alike[each].append(version)

    def is_loaded(self, content: Content, file: StoredFile) -> bool:
        last = file.versions[-1]
        is_current = last.withdrawal or last.read_with == self._reading
        return bool(is_current and content.is_same_as(last))

    def load_all(
        self, files: list[tuple[Content, StoredFile]], pool: Executor
    ) -> Iterator[StoredFile]:
        """Each file once it is safe in the warehouse."""
        for _, (outcome, committed) in self._dates.read_all(self._load_in_turn, files, pool):
            self.files_read += outcome is True
            self.failures += [outcome] if isinstance(outcome, CrowdmatchError) else []
            yield from committed
        yield from [file for transaction, _ in self._open for file in transaction.commit()]

    def _load_in_turn(
        self, pair: tuple[Content, StoredFile]
    ) -> tuple[bool | CrowdmatchError, list[StoredFile]]:
        """Files share a transaction until it is due: a commit costs more than a small file."""
        try:
            transaction, due = self._open.pop()
        except IndexError:
            transaction, due = Transaction(self._warehouse), time.monotonic() + COMMIT_SECONDS
        try:
            outcome: bool | CrowdmatchError = self._load(*pair, transaction)
        except CrowdmatchError as error:
            outcome = error
        except Exception:  # Such as a wait for other files' dates. The files before it are whole.
            self._open.append((transaction, due))
            raise
        if time.monotonic() >= due:
            return outcome, transaction.commit()
        self._open.append((transaction, due))
        return outcome, []

    def _load(self, content: Content, file: StoredFile, transaction: Transaction) -> bool:
        """Whether it was read."""
        same = next((last for last in file.versions[-1:] if content.is_same_as(last)), None)
        if same:
            content.unpack(())
        # A version that failed to load holds nothing, and gives way to the next try.
        kept = tuple(each for each in file.versions if each.read_with or each.withdrawal)
        etag = content.file.etag if content.sha256 != UNREADABLE else None
        file = replace(file, etag=etag, versions=kept)
        version = Version(
            version_id=next(self._version_ids),
            file_id=file.file_id,
            number=same.number if same else max((each.number for each in kept), default=0) + 1,
            path=file.path,
            sha256=content.sha256,
            bytes=content.bytes,
            unpacked_sha256=content.unpacked_sha256,
            unpacked_bytes=content.unpacked_bytes,
        )
        if not same and (withdrawn := self._withdrawn_as(content)):
            version = replace(version, withdrawal=file.next_withdrawal)
            notice = changes.stays_out(file, withdrawn)
            transaction.save(replace(file, versions=(*kept, version)), notices=[notice])
            return False
        try:
            with transaction.all_or_none(file.file_id):
                self._read(content, file, version, transaction)
        except InputError:
            if not same:  # So that it can be withdrawn.
                transaction.save(replace(file, versions=(*kept, version)))
            raise
        return True

    def _read(
        self, content: Content, file: StoredFile, version: Version, transaction: Transaction
    ) -> None:
        listed, history = content.file, History(file, transaction)
        before = file.read_versions[-1] if file.read_versions else None
        extends = bool(before and content.extends(before))
        version = replace(version, grew_past=withdrawn_start(file) if extends else [])
        with content.steady() as path:
            read = partial(read_file, path, listed.name, listed.table, known_dates=self._dates)
            how = before.read_with if before and not extends else None
            old = self._settings.model_copy(update=settings_of(how) if how else {})
            # New content under new settings is also read under the old, to see which rows it keeps.
            if old != self._settings:
                with suppress(InputError), transaction.all_or_none(file.file_id):
                    history.store(replace(version, read_with=how), read(old))
                    version, extends = replace(version, version_id=next(self._version_ids)), True
            version = replace(version, read_with=self._reading, extends=extends)
            tables = history.add(version, read(self._settings))
        others = [each for each in self._namesakes[file.path] if each.file_id != file.file_id]
        history.save(changes.describe(file, history.file, others, tables, transaction.warehouse))

    def _withdrawn_as(self, content: Content) -> Version | None:
        hashes = (content.sha256, content.unpacked_sha256)
        alike = [v for each in hashes for v in self._alike[each] if v.could_be(content.file.table)]
        withdrawn = (version for version in alike if version.withdrawal)
        return None if any(version.is_live for version in alike) else next(withdrawn, None)
