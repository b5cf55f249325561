"""Refuse a night that cannot fit, before any time is spent on it."""

from collections.abc import Mapping

from pydantic import ByteSize

from crowdmatch.errors import InputError
from crowdmatch.settings import Settings

MOST_ROWS = 2_000_000_000
# From the measured peaks of the largest simulated nights.
BASE_BYTES = 500e6
BYTES_A_ROW = {"answers": 150, "events": 45, "tasks": 400}
BYTES_A_SMALL_ROW = 100
BYTES_A_PAIR = 250


def require_room(rows: Mapping[str, int], settings: Settings, pairs: int = 0) -> None:
    """`pairs` is users times categories, which is known only once the rows are staged."""
    for table, count in rows.items():
        if count > MOST_ROWS:
            raise InputError(f"There are {count:,} rows of {table}; the limit is {MOST_ROWS:,}.")
    sizes = (count * BYTES_A_ROW.get(table, BYTES_A_SMALL_ROW) for table, count in rows.items())
    needed = int(BASE_BYTES + max(sum(sizes), pairs * BYTES_A_PAIR))
    if needed > settings.memory_bytes:
        raise InputError(
            f"These {sum(rows.values()):,} rows need about {_shown(needed)} of memory, and "
            f"memory_limit is {_shown(settings.memory_bytes)}; raise it, or withdraw old files."
        )


def _shown(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")
