"""Copy a night to object storage, where its manifest is the sign that it is whole."""

from pathlib import Path

import fsspec

from crowdmatch.errors import InputError
from crowdmatch.store.manifest import FILE_NAME


def open_target(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        system, root = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"Setting 'copy_to' cannot be used: {error}.") from None
    return system, root


def copy_night(night: Path, url: str) -> None:
    """Does nothing when this edition is there already."""
    system, root = open_target(url)
    folder = f"{root}/{night.name}"
    edition, manifest = night.resolve(), f"{folder}/{FILE_NAME}"
    if system.exists(manifest):
        if system.cat_file(manifest) == (edition / FILE_NAME).read_bytes():
            return
        system.rm_file(manifest)
    system.makedirs(folder, exist_ok=True)
    for file in sorted(edition.iterdir(), key=lambda file: file.name == FILE_NAME):
        system.put_file(str(file), f"{folder}/{file.name}")
