"""Steps' results, each in a folder that is named by a digest of all that went into it.

An entry never changes, so a night that finds one would have made the same. Every file is checked
against its hash before it is used, and anything here may be deleted between runs.
"""

import hashlib
import json
import pickle
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from crowdmatch.errors import DamagedCacheError

LIBRARIES = ("duckdb", "numba", "numpy", "polars", "scikit-learn", "scipy")
CHECKSUMS = "checksums.json"
NEWEST = "newest-night"
# An entry or its draft. The cache may be a link to a folder that holds other things too.
OURS = re.compile(r"(.+-)?[0-9a-f]{32}")
ROW_GROUP = 1 << 17


@dataclass(frozen=True)
class Entry(Mapping[str, pl.LazyFrame]):
    """Its tables by name. `load` also gives the other values."""

    path: Path

    def exists(self) -> bool:
        return self.path.exists()

    def save(self, values: Mapping[str, object], row_group: int = ROW_GROUP) -> "Entry":
        draft = self.path.with_name(uuid4().hex)
        draft.mkdir(parents=True)
        for name, value in values.items():
            if isinstance(value, pl.DataFrame | pl.LazyFrame):
                file = draft / f"{name}.parquet"
                value.lazy().sink_parquet(file, compression_level=1, row_group_size=row_group)
            else:
                (draft / f"{name}.pickle").write_bytes(pickle.dumps(value))
        checksums = {file.name: _checksum(file) for file in draft.iterdir()}
        (draft / CHECKSUMS).write_text(json.dumps([checksums, digest(self.path.name, checksums)]))
        try:
            draft.rename(self.path)
        except OSError:  # A worker that was thought lost has got there first.
            if not self.exists():
                raise
        return self

    def load(self, name: str) -> Any:
        if f"{name}.pickle" in self._checksums:
            return pickle.loads(self._verified(f"{name}.pickle").read_bytes())
        return self[name].collect().rechunk()

    @property
    def content(self) -> str:
        """A digest of its tables. A later step that goes by this rests while they stay the same."""
        return digest([self._checksums[f"{table}.parquet"] for table in sorted(self)])

    def __getitem__(self, name: str) -> pl.LazyFrame:
        file = self._verified(f"{name}.parquet")
        return pl.scan_parquet(file, glob=False, hive_partitioning=False)

    def __contains__(self, name: object) -> bool:
        return f"{name}.parquet" in self._checksums

    def __iter__(self) -> Iterator[str]:
        return (Path(file).stem for file in self._checksums if file.endswith(".parquet"))

    def __len__(self) -> int:
        return len(list(iter(self)))

    @cached_property
    def _checksums(self) -> dict[str, str]:
        try:
            checksums, seal = json.loads((self.path / CHECKSUMS).read_bytes())
            if seal == digest(self.path.name, checksums):
                return dict(checksums)
        except (OSError, TypeError, ValueError):
            pass
        raise DamagedCacheError(f"{self.path} is damaged.")

    def _verified(self, name: str) -> Path:
        file, expected = self.path / name, self._checksums[name]
        if not file.is_file() or _checksum(file) != expected:
            raise DamagedCacheError(f"{file} is damaged.")
        return file


@dataclass(frozen=True)
class Cache:
    root: Path

    def entry(self, step: str, *inputs: object) -> Entry:
        """`inputs` are all that the step's result depends on, beside the code."""
        return Entry(self.root / f"{step}-{digest(_code(), *inputs)}")

    def keep_only(self, used: Collection[Entry], is_newest: bool) -> None:
        """What the newest night used stays too, so a rerun of an old one costs tomorrow nothing."""
        names = {entry.path.name for entry in used}
        record = self.root / NEWEST
        self.root.mkdir(exist_ok=True)
        if is_newest:
            record.write_text(" ".join(names))
        elif record.is_file():
            names.update(record.read_text(errors="replace").split())
        for folder in self.root.iterdir():
            if folder.name not in names and OURS.fullmatch(folder.name):
                shutil.rmtree(folder, ignore_errors=True) if folder.is_dir() else folder.unlink()


def digest(*inputs: object) -> str:
    """Of frames, arrays, entries and whatever has a full `str`, also within lists and dicts."""
    text = json.dumps(inputs, sort_keys=True, default=_spelt)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _spelt(value: object) -> str:
    if isinstance(value, pl.Series):
        value = value.to_frame()
    if isinstance(value, pl.DataFrame):
        return f"{value.schema} {_spelt(value.hash_rows().to_numpy()) if value.width else ''}"
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    return value.path.name if isinstance(value, Entry) else str(value)


@cache
def _code() -> str:
    """Other code may make other results, whether or not its version has changed."""
    # An editable install leaves these folders outside the package's own.
    apart = (Path(str(resources.files(f"crowdmatch.{name}"))) for name in ("sql", "tasks"))
    found = (file for root in (Path(__file__).parents[1], *apart) for file in root.rglob("*"))
    files = sorted({file for file in found if file.suffix in (".py", ".sql")})
    return digest([*map(_checksum, files)], [*map(version, LIBRARIES)])


def _checksum(file: Path) -> str:
    facts = file.stat()
    return _checksum_as_of(file, facts.st_ino, facts.st_size, facts.st_ctime_ns)


@lru_cache(maxsize=1 << 14)
def _checksum_as_of(file: Path, *stamp: int) -> str:
    """Many partitions read from one file."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
