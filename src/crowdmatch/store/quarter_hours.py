"""Sum up rows by file and quarter of an hour, from which the timeline tells what a night sees."""

from collections.abc import Iterator

import polars as pl

from crowdmatch.schemas import UPDATED_BY_COLUMN
from crowdmatch.store.counting import Fate
from crowdmatch.store.matching import INDEX_SCHEMA, content_hashes
from crowdmatch.store.tables import REJECTS, with_absent


class QuarterHours:
    def __init__(self) -> None:
        self._sums: dict[str, pl.DataFrame] = {}

    def add(self, table: str, rows: pl.DataFrame) -> None:
        """Stored rows that all count, or an index with each row's `fate`.

        Either has `file_id`, and as `row_id` each row's place in the order of its file.
        """
        if "fate" not in rows:
            rows = rows.with_columns(content_hashes(rows, table), fate=pl.lit(Fate.COUNTS.value))
        # Rows that are merged by column depend on their order across versions, and may be closed.
        in_order = len(Fate) * pl.col("row_id") + pl.col("fate")
        place = in_order if table in UPDATED_BY_COLUMN else pl.col("line")
        digest = (pl.col("content") + place.cast(pl.Int64).hash()).hash()
        # Grouping by text is slow, and only rejects need it.
        keys = ["file_id", "time", "time_zoned", "replaced", *["table_name"] * (table == REJECTS)]
        totals = pl.min("first_line"), pl.col("digest").bitwise_xor()
        new = (
            with_absent(rows, INDEX_SCHEMA)
            .lazy()
            .with_columns(
                pl.col("time").dt.truncate("15m"),
                replaced=pl.col("fate") > Fate.CLOSED,
                first_line=pl.col("line").cast(pl.Int64),
                digest=digest,
            )
            .group_by(keys)
            .agg(*totals, row_count=pl.len().cast(pl.Int64))
            .collect()
        )
        both = pl.concat([self._sums.get(table, new.clear()), new])
        self._sums[table] = both.group_by(keys).agg(*totals, pl.sum("row_count"))

    def drop(self, file_id: int) -> None:
        self._sums = {t: sums.remove(file_id=file_id) for t, sums in self._sums.items()}

    def tables(self) -> Iterator[pl.DataFrame]:
        for table, sums in self._sums.items():
            yield sums if table == REJECTS else sums.with_columns(table_name=pl.lit(table))
