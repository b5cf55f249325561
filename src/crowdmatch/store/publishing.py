"""Publish a night whole or not at all: fill a folder that nobody sees, then swap a link to it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from crowdmatch.errors import InputError
from crowdmatch.store.disk import blaming_full_disk
from crowdmatch.store.home import Home
from crowdmatch.store.manifest import FILE_NAME, read_manifest

if TYPE_CHECKING:
    import polars as pl

# A reader that resolved a link just before it was swapped gets this long to finish.
GRACE_SECONDS = 3600


def streamed(blocks: Callable[[], Iterator["pl.DataFrame"]], schema: "pl.Schema") -> "pl.LazyFrame":
    """For writing only: it takes no filter or selection."""
    from polars.io.plugins import register_io_source

    return register_io_source(lambda *_: blocks(), schema=schema)


def write_tables(folder: Path, tables: Mapping[str, "pl.DataFrame | pl.LazyFrame"]) -> None:
    """Each file is renamed into place, since overwriting one can crash its reader."""
    for name, table in tables.items():
        draft = folder / f".{name}.tmp"
        with blaming_full_disk(folder):
            table.lazy().sink_parquet(draft, compression_level=1)
        draft.replace(folder / f"{name}.parquet")


def publish(home: Home, night: date, draft: Path) -> None:
    for path in (*draft.iterdir(), draft):
        _flush(path)
    home.editions.mkdir(exist_ok=True)
    home.out.mkdir(exist_ok=True)
    edition = draft.rename(home.editions / _edition_name(night))
    _flush(home.editions)
    _retire(home, home.night(night))
    _point(home, home.night(night), edition)
    point_latest(home)


def point_latest(home: Home) -> None:
    newest = home.night(home.nights()[-1])
    _require_link(home, home.latest)
    if not home.latest.is_symlink() or home.latest.readlink().name != newest.name:
        _point(home, home.latest, newest)


def drop_old_nights(home: Home, keep: int, published: date) -> None:
    """Keep the newest nights, and the one just published, which someone has asked for."""
    for night in home.nights()[:-keep]:
        if night != published:
            _retire(home, home.night(night))
            home.night(night).unlink()


def tidy(home: Home) -> None:
    """Remove what failed runs left behind, and the editions that no link has led to for a while."""
    if home.nights():
        point_latest(home)  # A run may have died between its two swaps.
    shutil.rmtree(home.scratch, ignore_errors=True)
    linked = {home.night(night).resolve().name for night in home.nights()}
    for edition in home.editions.glob("????-??-??.????????"):
        if edition.name not in linked and time.time() - edition.stat().st_mtime > GRACE_SECONDS:
            shutil.rmtree(edition)


def _retire(home: Home, link: Path) -> None:
    """Start the grace of the edition that is about to lose its link."""
    _require_link(home, link)
    if link.exists():
        os.utime(link)


def _require_link(home: Home, link: Path) -> None:
    """In a home that was copied without its links, they have become folders."""
    if link.is_symlink() or not link.exists():
        return
    if not (link / FILE_NAME).exists():
        raise InputError(f"{link} is not crowdmatch's, which needs the name; move it away.")
    home.editions.mkdir(exist_ok=True)
    _point(home, link, link.rename(home.editions / _edition_name(read_manifest(link).date)))


def _edition_name(night: date) -> str:
    return f"{night}.{uuid4().hex[:8]}"


def _point(home: Home, link: Path, target: Path) -> None:
    """The link is relative, so that a home can be moved or mounted elsewhere."""
    home.scratch.mkdir(parents=True, exist_ok=True)
    draft = home.scratch / uuid4().hex
    draft.symlink_to(os.path.relpath(target, link.parent))
    draft.replace(link)
    _flush(link.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
