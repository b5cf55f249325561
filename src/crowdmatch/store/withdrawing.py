"""Take a file, or versions of it, out of all later runs. Their rows stay, so it can be undone."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from crowdmatch.errors import InputError
from crowdmatch.settings import Settings
from crowdmatch.store.database import Warehouse
from crowdmatch.store.history import History
from crowdmatch.store.home import Home
from crowdmatch.store.overlaps import recount_overlaps
from crowdmatch.store.transaction import Transaction
from crowdmatch.store.versions import StoredFile, Version, numbered
from crowdmatch.store.warehouse import open_warehouse

State = Literal["current", "earlier", "withdrawn", "unread"]


@dataclass(frozen=True)
class ListedVersion:
    version: int
    loaded_at: datetime
    path: str
    """Where it lay then."""
    sha256: str
    rows: int
    state: State
    copies: list[str]
    """The other files in which the same content counts."""


def list_versions(home: Home, name: str, settings: Settings) -> list[ListedVersion]:
    with _opened(home, settings) as warehouse:
        stored = warehouse.files()
        return _listed(_find(name, stored), stored)


def set_withdrawn(
    home: Home, name: str, withdrawn: bool, settings: Settings, numbers: Collection[int] = ()
) -> list[ListedVersion]:
    """Returns the versions that changed, as they now are."""
    with _opened(home, settings) as warehouse:
        stored = warehouse.files()
        files = _find(name, stored)
        shown = numbered(files)
        if unknown := set(numbers) - set(shown.values()):
            raise InputError(f"{name} has no version {min(unknown)}; the last is {len(shown)}.")
        if numbers:
            chosen = {pair for pair, number in shown.items() if number in numbers}
        else:
            chosen = {(v.file_id, v.number) for v in _meant(files, withdrawn)}
        before = _listed(files, stored)
        transaction = Transaction(warehouse)
        files = [_marked(file, chosen, withdrawn, transaction) for file in files]
        transaction.commit()
        recount_overlaps(warehouse)
        return [version for version in _listed(files, stored) if version not in before]


def _meant(files: list[StoredFile], withdrawn: bool) -> list[Version]:
    """Where no version is named: the whole file, or the last withdrawal from it."""
    if not withdrawn:
        files = [file for file in files if file.next_withdrawal > 1] or files
    file = max(files, key=lambda file: (file.present, file.file_id))
    if not withdrawn:
        return [v for v in file.versions if v.withdrawal == file.next_withdrawal - 1]
    last = file.versions[-1]
    # To get past a broken upload, nobody means to lose what the file held before.
    return [last] if not (last.read_with or last.withdrawal) else list(file.versions)


def _marked(
    file: StoredFile, chosen: Collection[tuple[int, int]], withdrawn: bool, transaction: Transaction
) -> StoredFile:
    changed = [
        version
        for version in file.versions
        if (file.file_id, version.number) in chosen and bool(version.withdrawal) != withdrawn
    ]
    if not changed:
        return file
    mark = file.next_withdrawal if withdrawn else 0
    versions = tuple(replace(v, withdrawal=mark) if v in changed else v for v in file.versions)
    history = History(replace(file, versions=versions, counted_beside=""), transaction)
    history.recount()
    history.save()
    return history.file


def _listed(files: list[StoredFile], stored: list[StoredFile]) -> list[ListedVersion]:
    shown, listed, holders = numbered(files), [], defaultdict(set)
    for other in stored:
        for version in (each for each in other.live_versions if each.row_count):
            holders[version.unpacked_sha256].add(other.path)
    for file in files:
        first = {version.number: version for version in reversed(file.versions)}
        for number, version in {version.number: version for version in file.versions}.items():
            listed.append(
                ListedVersion(
                    version=shown[file.file_id, number],
                    loaded_at=first[number].loaded_at,
                    path=first[number].path,
                    sha256=version.sha256,
                    rows=version.row_count,
                    state=_state(version, file),
                    copies=sorted(holders[version.unpacked_sha256] - {file.path}),
                )
            )
    return listed


def _state(version: Version, file: StoredFile) -> State:
    if not version.is_live:
        return "withdrawn" if version.withdrawal else "unread"
    return "current" if version is file.versions[-1] else "earlier"


@contextmanager
def _opened(home: Home, settings: Settings) -> Iterator[Warehouse]:
    if not home.warehouse.exists():
        raise InputError(f"Nothing has been loaded into {home.root}.")
    with home.locked(), open_warehouse(home, settings) as warehouse:
        yield warehouse


def _find(name: str, files: list[StoredFile]) -> list[StoredFile]:
    """The files that last lay at that path, or failing those, that once did."""
    whole = name if "://" in name else str(Path(name).resolve())
    now = [(file, [file.path]) for file in files]
    once = [(file, [version.path for version in file.versions]) for file in files]
    for known in (now, once):
        found = [f for f, paths in known if whole in {f.logs, *(f"{f.logs}/{p}" for p in paths)}]
        found = found or [file for file, paths in known if name in paths]
        places = sorted({f"{file.logs}/{file.path}" for file in found})
        if len(places) > 1:
            raise InputError(
                f"{name} fits {len(places)} files; give one whole path, such as {places[0]}."
            )
        if found:
            return found
    close = get_close_matches(name, [file.path for file in files], n=1)
    hint = f"; did you mean {close[0]}?" if close else "; a night's manifest lists those that were."
    raise InputError(f"No file named {name} has been loaded{hint}")
