"""The DuckDB file that keeps every row read so far, since the logs themselves get rotated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import duckdb
import numpy as np
import polars as pl

from crowdmatch.readers.listing import Identified
from crowdmatch.schemas import TEXT
from crowdmatch.sql import query
from crowdmatch.store.ranges import BLOCK_ROWS, COUNTED_SCHEMA, RANGE_SCHEMA, to_blocks
from crowdmatch.store.tables import STORED
from crowdmatch.store.versions import StoredFile, Version

BATCH_ROWS = 1_000_000
FEW_RANGES = 100
PLACE = ("logs", "path", "name", "present", "etag")


@dataclass(frozen=True)
class Notice:
    file_id: int
    is_warning: bool
    sentence: str


class Warehouse:
    def __init__(
        self, database: duckdb.DuckDBPyConnection, ids: Iterator[int] | None = None
    ) -> None:
        self._database = database
        last = "select coalesce(max(version_id), 0) from versions"
        self._ids = ids or count(self._select(last).item() + 1)

    @contextmanager
    def for_thread(self) -> Iterator["Warehouse"]:
        """Threads that share one connection get each other's results."""
        with self._database.cursor() as cursor:
            yield Warehouse(cursor, self._ids)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._database.begin()
        try:
            yield
        except BaseException:
            self._database.rollback()
            raise
        self._database.commit()

    def files(self) -> list[StoredFile]:
        """Oldest first."""
        versions = defaultdict(list)
        rows = self._select("select * exclude (ranges) from versions order by version_id")
        for row in rows.iter_rows(named=True):
            versions[row["file_id"]].append(Version(**row))
        rows = self._select("select * exclude (counted) from files order by file_id")
        return [
            StoredFile(**row, versions=tuple(versions[row["file_id"]]))
            for row in rows.iter_rows(named=True)
        ]

    def quarter_hours(self) -> pl.DataFrame:
        return self._select(query("staging/timeline"))

    def counted(self) -> pl.DataFrame:
        """The ranges of rows that count, with their `file_id`."""
        ranges = self._select("select file_id, unnest(counted, recursive := true) from files")
        return ranges.cast(COUNTED_SCHEMA)

    def ranges(self, version: Version) -> pl.DataFrame:
        statement = "select unnest(ranges, recursive := true) from versions where version_id = ?"
        ranges = self._select(statement, version.version_id).cast(RANGE_SCHEMA)
        return ranges.with_columns(file_id=version.file_id, version_id=version.version_id)

    def all_rows(self, file_id: int, table: str, filled: Iterable[str]) -> Iterator[pl.DataFrame]:
        """In order of `row_id`, which is the order in which they were stored."""
        statement = f"select {_columns(table, filled)} from {table} where file_id = ?"
        for part in self._database.sql(statement, params=[file_id]).to_arrow_reader(BATCH_ROWS):
            yield _typed(pl.DataFrame(part), table)

    def rows(
        self, table: str, ranges: pl.DataFrame, columns: Iterable[str] | None = None
    ) -> pl.DataFrame:
        """The rows in `ranges`, in their order and on the lines that they have in their version.

        `ranges` has `counted`'s columns, and `range` is each row's place in it. The columns are
        those that are named, or else those that hold anything.
        """
        if columns is None:
            statement = "select distinct unnest(filled) as name from versions where version_id in ?"
            filled = self._select(statement, ranges["version_id"].unique().to_list())["name"]
            held = {*filled, f"{table}.line"}
            rows = self.rows(table, ranges, [c for c in STORED[table] if f"{table}.{c}" in held])
            return rows.select(c.name for c in rows if c.count() or c.name in ("line", "range"))
        schema = pl.Schema({name: STORED[table][name] for name in columns})
        self._database.register("blocks", to_blocks(ranges).to_arrow())
        cells = ["line + line_shift as line" if name == "line" else f'"{name}"' for name in schema]
        # The filter lets DuckDB skip the parts of the table that hold other files and rows.
        rows = self._select(
            f"""select {", ".join([*cells, "range", "row_id + offset_ as place"])}
            from (
                from {table} where row_id between ? and ?
                and file_id in ({", ".join(map(str, ranges["file_id"].unique())) or "null"})
            ) as stored
            join blocks on stored.file_id = blocks.file_id and row_id // {BLOCK_ROWS} = block
            where row_id between first_row and last_row""",
            ranges["first_row"].min(),
            (ranges["first_row"] + ranges["row_count"]).max(),
        )
        order = np.empty(rows.height, np.uint32)
        order[rows.drop_in_place("place").to_numpy()] = np.arange(rows.height)
        return rows.cast(schema)[order]

    def new_version_id(self) -> int:
        return next(self._ids)

    def add_rows(self, table: str, rows: pl.DataFrame) -> None:
        if rows.height:
            self._database.register("given", rows.to_arrow())
            self._database.execute(f"insert into {table} by name from given")

    def add_version(self, version: Version, ranges: pl.DataFrame) -> None:
        self._add_row("versions", vars(version), "ranges", ranges)

    def drop_failures(self, file: StoredFile) -> None:
        statement = (
            "delete from versions where file_id = ? and read_with is null and withdrawal = 0"
        )
        self._database.execute(statement, [file.file_id])

    def set_withdrawal(self, versions: Iterable[Version], withdrawal: int) -> None:
        statement = "update versions set withdrawal = ? where version_id in ?"
        self._database.execute(statement, [withdrawal, [each.version_id for each in versions]])

    def set_count(
        self, file: StoredFile, counted: pl.DataFrame, quarter_hours: pl.DataFrame
    ) -> None:
        cells = {name: cell for name, cell in vars(file).items() if name != "versions"}
        self._add_row("files", cells, "counted", counted)
        self.add_rows("quarter_hours", quarter_hours.with_columns(file_id=file.file_id))

    def clear_count(self, file: StoredFile) -> None:
        for table in ("files", "quarter_hours"):
            self._database.execute(f"delete from {table} where file_id = ?", [file.file_id])

    def set_places(self, files: list[StoredFile]) -> None:
        """All or none, so that a kill cannot leave a rotation half followed."""
        if files:
            with self.transaction():
                self._update("files", files, "file_id", PLACE)
                newest = [file.versions[-1] for file in files]
                self._update("versions", newest, "version_id", ("sha256", "bytes"))

    def add_notices(self, notices: list[Notice]) -> None:
        self.add_rows("notices", pl.DataFrame(notices))

    def notices(self) -> list[Notice]:
        rows = self._select("select * from notices order by file_id, rowid")
        return [Notice(**row) for row in rows.iter_rows(named=True)]

    def clear_notices(self) -> None:
        self._database.execute("delete from notices")

    def identified(self, logs: str, read_with: str) -> Identified:
        statement = (
            "select path, etag, is_log, table_name from identified where logs = ? and read_with = ?"
        )
        return {row[:2]: row[2:] for row in self._select(statement, logs, read_with).iter_rows()}

    def set_identified(self, logs: str, read_with: str, found: Identified) -> None:
        rows = [(logs, read_with, *key, *verdict) for key, verdict in found.items()]
        names = ["logs", "read_with", "path", "etag", "is_log", "table_name"]
        with self.transaction():
            self._database.execute("delete from identified where logs = ?", [logs])
            frame = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
            self.add_rows("identified", frame)

    def _add_row(
        self, table: str, cells: dict[str, object], name: str, ranges: pl.DataFrame
    ) -> None:
        """A short row goes in several times quicker as parameters, and a long one as a frame."""
        if ranges.height > FEW_RANGES:
            packed = ranges.to_struct(name).implode()
            self.add_rows(table, pl.DataFrame([cells]).with_columns(packed))
            return
        statement = f"insert into {table} ({', '.join(cells)}, {name}) values"
        marks = "?, " * len(cells) + "?::json"
        self._database.execute(f"{statement} ({marks})", [*cells.values(), ranges.write_json()])

    def _update(self, table: str, rows: Sequence[object], key: str, names: Sequence[str]) -> None:
        cells = {name: [getattr(row, name) for row in rows] for name in (key, *names)}
        self._database.register("given", pl.DataFrame(cells).to_arrow())
        changes = ", ".join(f"{name} = given.{name}" for name in names)
        self._database.execute(
            f"update {table} set {changes} from given where {table}.{key} = given.{key}"
        )

    def _select(self, statement: str, *params: object) -> pl.DataFrame:
        return pl.DataFrame(self._database.sql(statement, params=params or None).pl())


def _columns(table: str, filled: Iterable[str]) -> str:
    wanted = {*filled, f"{table}.line"}
    return ", ".join(f'"{name}"' for name in STORED[table] if f"{table}.{name}" in wanted)


def _typed(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    schema = STORED[table]
    if other_types := {name: schema[name] for name, t in rows.schema.items() if t != schema[name]}:
        rows = rows.cast(pl.Schema(other_types))
    # DuckDB frees a batch only as a whole, so what outlasts its text must be a copy.
    return rows.with_columns(pl.exclude(TEXT).gather(pl.int_range(pl.len())))
