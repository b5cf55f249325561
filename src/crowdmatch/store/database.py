"""The DuckDB file that keeps every row read so far, since the logs themselves get rotated."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import duckdb
import polars as pl

from crowdmatch.readers.listing import Identified
from crowdmatch.store.ranges import BLOCK_ROWS, to_blocks
from crowdmatch.store.tables import SCHEMAS, STORED, filled_columns
from crowdmatch.store.versions import Notice, StoredFile, Version

BATCH_ROWS = 250_000
# DuckDB keeps all that it writes or reads in memory, up to its limit. But it cannot spill within a
# vector of rows, so a warehouse with long rows must have the whole limit.
LEAN_BYTES = 128 * 2**20
VECTOR_ROWS = 2048
LONG_ROW_BYTES = 4096


class Warehouse:
    """For one thread at a time: those that share a connection get each other's results."""

    def __init__(self, database: duckdb.DuckDBPyConnection, whole_limit: int = 0) -> None:
        self._database, self._whole_limit = database, whole_limit

    def limit_memory(self) -> None:
        has_long_rows = self._select("from long_rows limit 1").height
        limit = self._whole_limit if has_long_rows else min(self._whole_limit, LEAN_BYTES)
        self._database.execute(f"set memory_limit = '{limit}B'")

    def begin(self) -> "Warehouse":
        """A connection of its own, whose writes are lost unless it ends with `commit`."""
        return Warehouse(self._database.cursor().begin(), self._whole_limit)

    def commit(self) -> None:
        self._database.commit().close()

    def files(self) -> list[StoredFile]:
        """Oldest first."""
        versions = defaultdict(list)
        for row in self._select("from versions order by version_id").iter_rows(named=True):
            versions[row["file_id"]].append(Version(**row))
        rows = self._select("from files order by file_id").iter_rows(named=True)
        return [StoredFile(**row, versions=tuple(versions[row["file_id"]])) for row in rows]

    def quarter_hours(self) -> pl.DataFrame:
        return self._select("from quarter_hours order by all")

    def counted(self) -> pl.DataFrame:
        """The ranges of rows that count. Those of one table in one file are in its order."""
        return self._select("select * replace (closed is true as closed) from counted")

    def ranges(self, version_id: int) -> pl.DataFrame:
        return self._select("from ranges where version_id = ?", version_id)

    def stored_rows(
        self, table: str, columns: Iterable[str], file_id: int, first: int = 0, count: int = 2**62
    ) -> Iterator[pl.DataFrame]:
        """In order of `row_id`, which is the order in which they were stored."""
        schema = pl.Schema({name: STORED[table][name] for name in columns})
        names = ", ".join(f'"{name}"' for name in schema)
        statement = f"select {names} from {table} where file_id = ? and row_id >= ? and row_id < ?"
        for start in range(first, first + count, BATCH_ROWS):
            rows = self._select(statement, file_id, start, min(start + BATCH_ROWS, first + count))
            yield rows.cast(schema)
            if rows.height < BATCH_ROWS:
                return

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
            rows = self.rows(table, ranges, filled_columns(table, filled))
            return rows.select(c.name for c in rows if c.count() or c.name in ("line", "range"))
        schema = pl.Schema({name: STORED[table][name] for name in columns})
        self._database.register("blocks", to_blocks(ranges).to_arrow())
        cells = ["line + line_shift as line" if name == "line" else f'"{name}"' for name in schema]
        # The filter lets DuckDB skip the parts of the table that hold other files and rows.
        rows = self._select(
            f"""select {", ".join([*cells, "range", "row_id + offset_ as place"])}
            from (
                from {table} where row_id between ? and ?
                and {_in_files(ranges["file_id"].unique())}
            ) as stored
            join blocks on stored.file_id = blocks.file_id and row_id // {BLOCK_ROWS} = block
            where row_id between first_row and last_row""",
            ranges["first_row"].min(),
            (ranges["first_row"] + ranges["row_count"]).max(),
        )
        place = rows.drop_in_place("place")
        return rows.cast(schema) if place.is_sorted() else rows.cast(schema)[place.arg_sort()]

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        largest = max((part.estimated_size() for part in rows.iter_slices(VECTOR_ROWS)), default=0)
        if largest > LONG_ROW_BYTES * min(rows.height, VECTOR_ROWS):
            self._database.execute("insert into long_rows values (?)", [table])
            self.limit_memory()
        self._database.register("given", rows.__arrow_c_stream__())
        self._database.execute(f"insert into {table} by name from given")
        self._database.unregister("given")

    def insert_records(self, table: str, records: Iterable[Mapping[str, object]]) -> None:
        """Keys that are not its columns are left out."""
        if records := list(records):
            self.insert(table, pl.DataFrame(records, SCHEMAS[table]))

    def delete(self, table: str, file_ids: Collection[int], first_row: int | None = None) -> None:
        rows = "" if first_row is None else f"and row_id >= {first_row}"
        if file_ids:
            self._database.execute(f"delete from {table} where {_in_files(file_ids)} {rows}")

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
        writer: Warehouse = self.begin()
        writer._database.execute("delete from identified where logs = ?", [logs])
        writer.insert("identified", pl.DataFrame(rows, SCHEMAS["identified"], orient="row"))
        writer.commit()

    def _select(self, statement: str, *params: object) -> pl.DataFrame:
        return pl.DataFrame(self._database.sql(statement, params=params or None).pl())


def _in_files(ids: Iterable[int]) -> str:
    """As a parameter, a list is slow to bind and prunes nothing."""
    return f"file_id in ({', '.join(map(str, ids)) or 'null'})"
