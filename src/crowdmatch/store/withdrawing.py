"""Take a file's rows out of all later runs. They stay in the warehouse, so it can be undone."""

from difflib import get_close_matches
from pathlib import Path

from crowdmatch.errors import InputError
from crowdmatch.settings import Settings
from crowdmatch.store.home import Home
from crowdmatch.store.warehouse import StoredFile, open_warehouse


def set_withdrawn(home: Home, name: str, withdrawn: bool, settings: Settings) -> int:
    """Returns the file's number of rows. It stays withdrawn until its content changes."""
    if not home.warehouse.exists():
        raise InputError(f"Nothing has been loaded into {home.root}.")
    with home.locked(), open_warehouse(home, settings) as warehouse:
        file = _find(name, warehouse.files())
        warehouse.set_withdrawn(file, withdrawn)
        return warehouse.row_count(file)


def _find(name: str, files: list[StoredFile]) -> StoredFile:
    whole = name if "://" in name else str(Path(name).resolve())
    found = [file for file in files if f"{file.logs}/{file.name}" == whole or file.logs == whole]
    found = found or [file for file in files if file.name == name]
    if len(found) == 1:
        return found[0]
    if found:
        example = f"{found[0].logs}/{found[0].name}"
        raise InputError(f"{name} fits {len(found)} files; give one whole path, such as {example}.")
    close = get_close_matches(name, [file.name for file in files], n=1)
    hint = f"; did you mean {close[0]}?" if close else "; a night's manifest lists those that were."
    raise InputError(f"No file named {name} has been loaded{hint}")
