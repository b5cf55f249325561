"""Look for rows that must never be published. Finding one is our fault, and fails the night."""

from pathlib import Path

import polars as pl

from crowdmatch.errors import CrowdmatchError
from crowdmatch.schemas import CONTRIBUTIONS, OUTPUTS, TRUTHS, Column, Table
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform
from crowdmatch.staging.run_sql import run_sql
from crowdmatch.store.scanning import scan


def check_truths(truths: pl.DataFrame, settings: Settings) -> None:
    """Those of one partition, as they are made."""
    check_columns(TRUTHS, truths.lazy())
    _require_none(run_sql("checks/truths", settings, truths=truths))


def check_night(folder: Path, platform: Platform, settings: Settings) -> None:
    """The tables that are made anew each night."""
    for table in OUTPUTS.values():
        if table not in (TRUTHS, CONTRIBUTIONS):
            check_columns(table, scan(folder, table.name))
    offers = scan(folder, "recommendations").select("user_id", "task_id", "category").collect()
    codes = platform.categories.search_sorted(offers["category"].unique())
    firsts = pl.Series([partition.first_category for partition in platform.partitions])
    is_offered = pl.col("task_id").is_in(offers["task_id"].unique().implode())
    tasks, answers = [], []
    for place in (firsts.search_sorted(codes, "right") - 1).unique():
        partition = platform.partitions[place]
        listed = partition.scan("tasks").select("task_id", "closes_at").with_row_index("task")
        tasks.append(listed.filter(is_offered).cast({"task": pl.Int32}).collect())
        given = partition.scan("answers").select("user", "task").join(tasks[-1].lazy(), "task")
        answers.append(given.select("user", "task_id").collect())
    if offers.height:
        tables = {
            "tasks": pl.concat(tasks),
            "answers": pl.concat(answers),
            "recommendations": offers,
        }
        tables["users"] = platform.users.with_row_index("user")
        _require_none(run_sql("checks/recommendations", settings, {"at": platform.at}, **tables))


def check_columns(table: Table, rows: pl.LazyFrame) -> None:
    """What follows from the table's declaration."""
    if (schema := rows.collect_schema()) != table.schema:
        raise _failed(f"{table.name} has the columns {schema}")
    faults = rows.select(
        _is_impossible(column).any().alias(column.name) for column in table.columns
    )
    for name, is_faulty in faults.collect(engine="streaming").row(0, named=True).items():
        if is_faulty:
            raise _failed(f"{table.name}.{name} has an empty or impossible value")
    if table.key and _has_repeats(rows.select(table.key)):
        raise _failed(f"{table.name} repeats a row")


def _has_repeats(keys: pl.LazyFrame) -> bool:
    """Distinct hashes settle it in a fraction of the memory."""
    hashes = keys.select(pl.struct(pl.all()).hash()).collect(engine="streaming").to_series().sort()
    return bool((hashes == hashes.shift()).any() and keys.collect().is_duplicated().any())


def _is_impossible(column: Column) -> pl.Expr:
    cell = pl.col(column.name)
    is_empty = cell.is_null() & column.required
    if column.bounds:
        return is_empty | ~cell.is_between(*column.bounds)
    return is_empty | ~cell.is_finite() if column.dtype.is_float() else is_empty


def _require_none(faults: pl.DataFrame) -> None:
    if faults.height:
        raise _failed(f"task {faults['task_id'][0]!r} {faults['fault'][0]}")


def _failed(finding: str) -> CrowdmatchError:
    return CrowdmatchError(f"The night failed its own checks, which is a bug: {finding}.")
