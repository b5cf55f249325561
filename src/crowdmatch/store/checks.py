"""Look for rows that must never be published. Finding one is our fault, and fails the night."""

from collections.abc import Mapping

import polars as pl

from crowdmatch.errors import CrowdmatchError
from crowdmatch.schemas import OUTPUTS, Column, Table
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot
from crowdmatch.staging.marts import run_sql


def check_tables(
    tables: Mapping[str, pl.DataFrame], snapshot: Snapshot, settings: Settings
) -> None:
    for name, rows in tables.items():
        check_columns(OUTPUTS[name], rows)
    faults = pl.concat(
        [
            run_sql("checks/truths", settings, truths=tables["truths"]),
            run_sql(
                "checks/recommendations",
                settings,
                {"at": snapshot.at},
                recommendations=tables["recommendations"].select("user_id", "task_id"),
                users=snapshot.users.with_row_index("user"),
                tasks=snapshot.tasks.select("task_id", "closes_at").with_row_index("task"),
                answers=snapshot.answers.select("user", "task"),
            ),
        ]
    )
    if faults.height:
        raise _failed(f"task {faults['task_id'][0]!r} {faults['fault'][0]}")


def check_columns(table: Table, rows: pl.DataFrame) -> None:
    """What follows from the table's declaration."""
    if rows.schema != table.schema:
        raise _failed(f"{table.name} has the columns {rows.schema}")
    for column in table.columns:
        if not _holds(column, rows[column.name]):
            raise _failed(f"{table.name}.{column.name} has an empty or impossible value")
    if table.key and _has_repeats(rows.select(table.key)):
        raise _failed(f"{table.name} repeats a row")


def _has_repeats(keys: pl.DataFrame) -> bool:
    """Distinct hashes settle it in a fraction of the memory."""
    return keys.hash_rows().n_unique() < keys.height and keys.n_unique() < keys.height


def _holds(column: Column, cells: pl.Series) -> bool:
    if column.required and cells.has_nulls():
        return False
    if column.bounds:
        return cells.is_between(*column.bounds).all()
    return not cells.dtype.is_float() or cells.is_finite().all()


def _failed(finding: str) -> CrowdmatchError:
    return CrowdmatchError(f"The night failed its own checks, which is a bug: {finding}.")
