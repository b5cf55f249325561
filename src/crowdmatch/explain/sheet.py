"""The review queue as a sheet for an expert to fill in. `review_sheet` reads it back.

It leaves out our own guess and the reason for asking, so that the expert answers unprompted.
"""

import csv
from pathlib import Path
from typing import Any

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.readers import read_file
from crowdmatch.readers.cells import CHOICE_SEPARATOR
from crowdmatch.readers.review_sheet import (
    ANSWER,
    DATE_PREFIX,
    SHEET_DATE,
    SHEET_KEY,
    defused,
    sheet_key,
)
from crowdmatch.settings import make_settings
from crowdmatch.store.scanning import as_of

WIDTHS = {
    "rank": 6,
    "task_id": 18,
    "category": 18,
    "text": 70,
    "options": 30,
    ANSWER: 24,
    SHEET_KEY: 12,
    SHEET_DATE: 12,
}
MAX_CELL_CHARACTERS = 32_000
MAX_EXCEL_ROWS = 1_000_000
MAX_DROPDOWNS = 10_000
MAX_DROPDOWN_CHARACTERS = 255


def write_review_sheet(night: Path, target: Path) -> int:
    """Write a night's queue to an .xlsx or .csv file. Returns the number of tasks in it."""
    write = {".xlsx": _write_xlsx, ".csv": _write_csv}.get(target.suffix.lower())
    if write is None:
        raise InputError(f"The sheet's name should end in .xlsx or .csv, unlike {target.name}.")
    if _holds_answers(target):
        raise InputError(f"{target} already holds an expert's answers; choose another name.")
    rows = _sheet_rows(night)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write(rows, target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    return rows.height


def _holds_answers(target: Path) -> bool:
    try:
        return any(
            batch.rows.height
            for batch in read_file(target, target.name, "reviews", make_settings({}))
        )
    except InputError:
        return False


def _sheet_rows(night: Path) -> pl.DataFrame:
    try:
        queue, details = (
            pl.read_parquet(night / f"{name}.parquet", glob=False)
            for name in ("review_queue", "task_details")
        )
    except FileNotFoundError:
        raise InputError(f"There is no review queue in {night}.") from None
    tasks = queue.join(details, on="task_id", how="left").sort("rank")
    moment = as_of(night)
    return tasks.select(
        pl.col("rank").cast(pl.String),
        pl.col("task_id", "category", "text").str.head(MAX_CELL_CHARACTERS),
        pl.col("options").list.join(f" {CHOICE_SEPARATOR} ").str.head(MAX_CELL_CHARACTERS),
        pl.lit("").alias(ANSWER),
        pl.Series(SHEET_KEY, map(sheet_key, tasks["task_id"]), pl.String),
        pl.lit(moment and DATE_PREFIX + moment.isoformat(), pl.String).alias(SHEET_DATE),
    ).fill_null("")


def _write_csv(rows: pl.DataFrame, target: Path) -> None:
    # Without a byte-order mark, Excel does not read the file as UTF-8.
    with target.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(rows.columns)
        writer.writerows(map(defused, row) for row in rows.iter_rows())


def _write_xlsx(rows: pl.DataFrame, target: Path) -> None:
    import xlsxwriter

    if rows.height > MAX_EXCEL_ROWS:
        raise InputError(f"{rows.height:,} tasks do not fit in a workbook; write a .csv file.")
    with target.open("wb") as file, xlsxwriter.Workbook(file) as book:
        page = book.add_worksheet("reviews")
        # In a cell formatted as text, Excel keeps 007 or 1-2 as it is typed.
        as_text = {"num_format": "@", "text_wrap": True, "valign": "top"}
        plain = book.add_format(as_text)
        to_fill = book.add_format(as_text | {"bg_color": "#FFF8DC", "border": 1})
        page.write_row(0, 0, rows.columns, book.add_format({"bold": True}))
        page.freeze_panes(1, 0)
        for column, cells in enumerate(rows):
            style = to_fill if cells.name == ANSWER else plain
            page.set_column(column, column, WIDTHS[cells.name], plain)
            for row, text in enumerate(cells, start=1):
                (page.write_string if text else page.write_blank)(row, column, text, style)
        _add_dropdowns(page, rows)


def _add_dropdowns(page: Any, rows: pl.DataFrame) -> None:
    """Offer each task's options, where Excel can hold them. Any other answer is allowed too."""
    column = rows.get_column_index(ANSWER)
    for row, options in enumerate(rows["options"].head(MAX_DROPDOWNS), start=1):
        is_plain = options.isprintable() and not any(mark in options for mark in ',"=')
        if options and is_plain and len(options) <= MAX_DROPDOWN_CHARACTERS:
            choices = [option.strip() for option in options.split(CHOICE_SEPARATOR)]
            rule = {"validate": "list", "source": choices, "show_error": False}
            page.data_validation(row, column, row, column, rule)
