"""Write to the warehouse. A statement costs as much as thousands of rows, so writes wait here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import duckdb
import numpy as np
import polars as pl

from crowdmatch.store.database import Warehouse
from crowdmatch.store.quarter_hours import QuarterHours
from crowdmatch.store.ranges import runs
from crowdmatch.store.versions import Notice, StoredFile

WAITING_ROWS = 50_000
WAITING_BYTES = 16 * 2**20


class _Buffer:
    """Runs of rows, each of one file and numbered from some `row_id`, to be handled together."""

    def __init__(self, handle: Callable[[pl.DataFrame], None]) -> None:
        self._handle = handle
        self._runs: list[tuple[int, int, pl.DataFrame]] = []
        self._fullness = 0.0

    def add(self, file_id: int, first: int, rows: pl.DataFrame) -> None:
        self._runs.append((file_id, first, rows))
        self._fullness += max(rows.height / WAITING_ROWS, rows.estimated_size() / WAITING_BYTES)
        if self._fullness >= 1:
            self.flush()

    def flush(self) -> None:
        if self._runs:
            file_ids, firsts, frames = zip(*self._runs, strict=True)
            counts = np.array([rows.height for rows in frames])
            rows = pl.concat(frames, how="diagonal", rechunk=len(frames) > 1)
            file_id = np.repeat(np.array(file_ids, np.int32), counts)
            self._handle(rows.with_columns(file_id=file_id, row_id=runs(np.array(firsts), counts)))
        self._runs, self._fullness = [], 0

    def drop(self, file_id: int) -> None:
        self._runs = [run for run in self._runs if run[0] != file_id]


class Transaction:
    """Changes to any number of files, of which all are kept or none. For one thread at a time."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse.begin()
        self.quarter_hours = QuarterHours()
        self._rows: dict[str, _Buffer] = {}
        self._counting: dict[str, _Buffer] = {}
        self._inserted: dict[int, dict[str, int]] = defaultdict(dict)
        self._files: dict[int, StoredFile] = {}
        self._ranges: list[pl.DataFrame] = []
        self._counted: dict[int, pl.DataFrame] = {}
        self._notices: list[Notice] = []

    @contextmanager
    def all_or_none(self, file_id: int) -> Iterator[None]:
        """If the block fails, the file's rows are taken back. DuckDB has no savepoints."""
        try:
            yield
        except duckdb.Error:
            raise  # It has ended the whole transaction.
        except Exception:
            for buffer in (*self._rows.values(), *self._counting.values()):
                buffer.drop(file_id)
            self.quarter_hours.drop(file_id)
            for table, first in self._inserted.pop(file_id, {}).items():
                self.warehouse.delete(table, [file_id], first)
            raise

    def add_rows(self, table: str, file_id: int, first: int, rows: pl.DataFrame) -> None:
        self._inserted[file_id].setdefault(table, first)
        buffer = self._rows.setdefault(table, _Buffer(partial(self.warehouse.insert, table)))
        buffer.add(file_id, first, rows)

    def flushed(self) -> Warehouse:
        """The warehouse, with the rows that were added so far."""
        for buffer in self._rows.values():
            buffer.flush()
        return self.warehouse

    def count_rows(self, table: str, file_id: int, first: int, rows: pl.DataFrame) -> None:
        """Rows of a file that all count, from the `first` in its order on."""
        buffer = self._counting.setdefault(table, _Buffer(partial(self.quarter_hours.add, table)))
        buffer.add(file_id, first, rows)

    def save(
        self,
        file: StoredFile,
        ranges: Iterable[pl.DataFrame] = (),
        counted: pl.DataFrame | None = None,
        notices: Iterable[Notice] = (),
    ) -> None:
        """`ranges` are those of its new versions. Without `counted`, its count stays as it is."""
        self._files[file.file_id] = file
        self._ranges += ranges
        self._notices += notices
        if counted is not None:
            self._counted[file.file_id] = counted

    def commit(self) -> list[StoredFile]:
        for buffer in self._counting.values():
            buffer.flush()
        warehouse, files = self.flushed(), [*self._files.values()]
        for table in ("files", "versions"):
            warehouse.delete(table, self._files)
        for table in ("counted", "quarter_hours"):
            warehouse.delete(table, self._counted)
        warehouse.insert_records("files", map(vars, files))
        warehouse.insert_records("versions", (vars(v) for file in files for v in file.versions))
        warehouse.insert_records("notices", map(vars, self._notices))
        for table, frames in (("ranges", self._ranges), ("counted", [*self._counted.values()])):
            if frames:
                warehouse.insert(table, pl.concat(frames, how="diagonal", rechunk=True))
        for sums in self.quarter_hours.tables():
            warehouse.insert("quarter_hours", sums)
        warehouse.commit()
        return files
