"""Rows whose date cannot be right, which must not decide the date of the night."""

from datetime import date

import polars as pl

from crowdmatch.phrases import count

# Before today, a date is wrong only if a few rows lie long after the many others of their file.
STRAY_DAYS = 30
MOST_STRAYS = 3
LEAST_OTHERS = 100
# Where the file's path is dated too, it is enough that they are this share of the file.
STRAY_SHARE = 0.1
MOST_FILES_NAMED = 10


def last_real_day(quarters: pl.DataFrame, today: date) -> date:
    """`quarters` has `file_id`, `day`, `path_date` and `row_count`. With no past day, today."""
    past = quarters.filter(pl.col("day") <= today)
    days = past.group_by("day").agg(pl.sum("row_count")).sort("day", descending=True)
    for newer, day in zip(days["day"], days["day"][1:], strict=False):
        if (newer - day).days > STRAY_DAYS and _only_strays_follow(past, day):
            return last_real_day(past, day)
    return days["day"][0] if days.height else today


def _only_strays_follow(quarters: pl.DataFrame, day: date) -> bool:
    rows, is_later = pl.col("row_count"), pl.col("day") > day
    files = quarters.group_by("file_id").agg(
        is_dated_before=pl.first("path_date") <= day,
        later=rows.filter(is_later).sum(),
        others=rows.filter(~is_later).sum(),
    )
    later, others, is_dated_before = map(pl.col, ("later", "others", "is_dated_before"))
    are_few = (later.sum() <= MOST_STRAYS) & (others.sum() >= LEAST_OTHERS)
    is_stray = is_dated_before.fill_null(others > 0) & are_few
    is_stray |= is_dated_before.fill_null(False) & (later <= STRAY_SHARE * (later + others))
    return bool(files.select((is_stray | (later == 0)).all()).item())


def describe_strays(quarters: pl.DataFrame, last: date, night: date) -> tuple[list[str], list[str]]:
    """Warnings, and notes for the files that have had no real row since before the night."""
    day, warnings, notes = pl.col("day"), list[str](), list[str]()
    is_stray = day > max(last, night)
    files = quarters.filter(is_stray.any().over("file_id")).group_by("file_id", maintain_order=True)
    found = files.agg(
        pl.first("name"),
        rows=pl.col("row_count").filter(is_stray).sum(),
        line=pl.col("first_line").filter(is_stray).min(),
        day=day.filter(is_stray).sort_by(pl.col("first_line").filter(is_stray)).first(),
        is_old=(day.filter(~is_stray).max() < min(last, night)).fill_null(False),
    )
    for _, name, rows, line, dated, is_old in found.tail(MOST_FILES_NAMED).iter_rows():
        (notes if is_old else warnings).append(
            f"{name} has {count(rows, 'row')} dated after the logs end, such as {dated} on line "
            f"{line}; no night before that date sees such a row."
        )
    return warnings, notes
