"""Take in a partition's rows: act on the status of exported work, and swap text for codes."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import GIVEN, INPUTS, TEXT, TIME
from crowdmatch.settings import Settings
from crowdmatch.staging.account import Account
from crowdmatch.staging.options import OPTION_JOINER, encode_options
from crowdmatch.staging.vocabulary import Vocabulary

CODE_OF = {"task_id": "task", "user_id": "user", "value": "value"}
CORRECTED = (
    "answer",
    "A reviewer overwrote {}; each correction is a review, and counts against the user's accuracy.",
)
REJECTED = (
    "answer",
    "The platform rejected {}, and rejected work counts as skipped; the setting 'keep_rejected' "
    "keeps its answers.",
)


class Intake:
    """The rows that were added, repeats included, in their order."""

    def __init__(self, settings: Settings, account: Account) -> None:
        self._settings, self._account = settings, account
        self._vocabularies = {code: Vocabulary() for code in (*CODE_OF.values(), "file")}
        self._parts: dict[str, list[pl.DataFrame]] = {table: [] for table in INPUTS}
        self._corrections = [pl.DataFrame(schema={"task": pl.Int32, "user": pl.Int32})]
        self.unanswered = pl.Series(dtype=TEXT)
        """The task ids of the answers that were left out."""

    def add(self, table: str, rows: pl.DataFrame) -> None:
        if "status" not in rows:
            self._parts[table].append(self._coded(rows))
            return
        has = {status: pl.col("status").eq_missing(status.value) for status in Status}
        is_out = pl.col("status").is_not_null() if table == "tasks" else has[Status.LEFT_OUT]
        if table == "answers":
            self.unanswered = pl.concat([self.unanswered, rows.filter(is_out)["task_id"]])
        rows = self._coded(rows.filter(~is_out))
        # Rejected work was read both as answers and as a skip, and the setting picks one.
        if table == ("events" if self._settings.keep_rejected else "answers"):
            read, rows = rows.height, rows.filter(~has[Status.REJECTED])
            self._account.tallies[REJECTED] += (read - rows.height) * (table == "answers")
        if table == "answers":
            self._corrections.append(rows.filter(has[Status.CORRECTED]).select("task", "user"))
            rows = rows.filter(~has[Status.CORRECTED])
        self._parts[table].append(rows.drop("status"))

    def corrections(self) -> pl.DataFrame:
        """The task and user of each answer that a reviewer overwrote."""
        rows = pl.concat(self._corrections).unique()
        self._account.tallies[CORRECTED] = rows.height
        return rows

    def take(self, table: str) -> pl.DataFrame:
        """A table's rows, with all its columns. It lets go of them, to save memory."""
        origin = {"tasks": {"file": TEXT, GIVEN: TEXT}, "events": {}}
        schema = {**INPUTS[table].schema, "time": TIME}
        schema |= origin.get(table, {"file": TEXT, "line": pl.UInt32()})
        empty = self._coded(pl.DataFrame(schema=schema))
        rows = pl.concat(self._parts.pop(table) or [empty], how="diagonal")
        # Constant columns take no memory, and cost nothing to sort.
        absent = {name: dtype for name, dtype in empty.schema.items() if name not in rows}
        return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in absent.items())

    def encode_options(
        self, tasks: pl.DataFrame, activity: Iterable[pl.DataFrame]
    ) -> dict[str, pl.Series]:
        return encode_options(tasks, activity, self._vocabularies["value"])

    def words(self, code: str) -> pl.Series:
        """The text of each `task`, `user`, `value` or `file` code."""
        return self._vocabularies[code].words()

    def ids(self, column: str) -> pl.DataFrame:
        """Every task or user id in order, beside its code."""
        vocabulary = self._vocabularies[CODE_OF[column]]
        ids = vocabulary.words().sort()  # With the look-up, five times quicker than `arg_sort`.
        return pl.DataFrame({column: ids, CODE_OF[column]: vocabulary.encode(ids)})

    def _coded(self, rows: pl.DataFrame) -> pl.DataFrame:
        def encode(column: str) -> pl.Series:
            code = CODE_OF[column]
            return pl.Series(code, self._vocabularies[code].encode(rows[column]))

        columns = [column for column in CODE_OF if column in rows]
        codes = map_in_threads(encode, columns, self._settings.thread_count)
        if "file" in rows:
            runs = rows["file"].rle().struct.unnest()
            files = self._vocabularies["file"].encode(runs["value"])
            codes.append(pl.Series("file", np.repeat(files, runs["len"].to_numpy())))
        if "options" in rows:  # Text is several times quicker to reorder than lists are.
            rows = rows.with_columns(pl.col("options").list.join(OPTION_JOINER))
        return rows.with_columns(codes).drop("task_id", "user_id", strict=False)
