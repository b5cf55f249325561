"""The review sheet, as it comes back from an expert. `explain.sheet` writes it."""

import hashlib
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import polars as pl

from crowdmatch.readers.blocks import LINE, Block
from crowdmatch.readers.cells import CHOICE_SEPARATOR, as_text, blank_where
from crowdmatch.readers.headers import key, match_columns
from crowdmatch.readers.names import path_date
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source
from crowdmatch.schemas import REVIEWS

ANSWER = "answer"
SHEET_KEY = "sheet_key"
"""The task's id in a form that no spreadsheet takes for a number, a date or a formula."""
SHEET_DATE, DATE_PREFIX = "sheet_date", "as of "
"""The moment up to which the queue knew the logs. The prefix keeps it text in a spreadsheet."""
KEY_PREFIX, DIGEST_PREFIX = "id:", "id-sha256:"
EXCEL_CELL_CHARACTERS = 32_767
MAX_ID_BYTES = 10_000
"""Quoting makes up to three characters of a byte."""
FORMULA_START = r"(?=[-=+@'])"


def sheet_key(task_id: str) -> str:
    is_long = len(task_id.encode()) > MAX_ID_BYTES
    return digest(task_id) if is_long else KEY_PREFIX + quote(task_id)


def digest(task_id: str) -> str:
    """Stands for an id that is too long for a cell. Staging finds the task that it belongs to."""
    return DIGEST_PREFIX + hashlib.sha256(task_id.encode()).hexdigest()


def defused(text: str) -> str:
    """Text that stays text in a CSV file, even where Excel splits the rows at semicolons."""
    return re.sub(rf"(^|[;\t\r\n]){FORMULA_START}", r"\1'", text)


def is_sheet(headings: Sequence[str]) -> bool:
    keys = set(map(key, headings))
    return {key(SHEET_KEY), ANSWER} <= keys or {"rank", "taskid", "options", ANSWER} <= keys


def reviews(block: Block, source: Source) -> Part:
    """The rows that the expert filled in."""
    text = {key(name): as_text(block.cells[name]) for name in block.headings}
    nothing = [None] * block.cells.height
    task_ids = map(_task_id, text.get(key(SHEET_KEY), nothing), text.get("taskid", nothing))
    values = map(_value, text[ANSWER], text.get("options", nothing))
    cells = block.cells.select(LINE, **match_columns(block.headings, REVIEWS, source)).with_columns(
        task_id=pl.Series(list(task_ids), dtype=pl.String),
        value=pl.Series(list(values), dtype=pl.String),
    )
    if key(SHEET_DATE) in text:
        given = [as_text(cells["time"])] if "time" in cells else []
        cells = cells.with_columns(
            time=pl.coalesce(*given, _own_time(text[key(SHEET_DATE)], source))
        )
    return Part(REVIEWS.name, cells.drop_nulls("value"), block.broken)


def _own_time(dates: pl.Series, source: Source) -> pl.Series:
    """A later date in the file's path wins. A row that the expert added takes its neighbour's."""
    times = dates.str.extract(rf"(?i)^{DATE_PREFIX}(\S+)$").forward_fill().backward_fill()
    return blank_where(times, times.str.head(10) < str(path_date(source.name) or ""))


def _task_id(sheet_key: str | None, shown: str | None) -> str | None:
    """A row that the expert added has no key."""
    if sheet_key and sheet_key.lower().startswith(DIGEST_PREFIX):
        return sheet_key.lower()
    is_whole = len(sheet_key or "") != EXCEL_CELL_CHARACTERS
    if sheet_key and sheet_key.lower().startswith(KEY_PREFIX) and is_whole:
        return unquote(sheet_key[len(KEY_PREFIX) :])
    return shown and _restored(shown)


def _value(answer: str | None, options: str | None) -> str | None:
    """Excel turns a typed 007 into 7, so an answer is matched to its option by number too."""
    if answer is None:
        return None
    answer = _restored(answer)
    choices = [option.strip() for option in _restored(options or "").split(CHOICE_SEPARATOR)]
    same = [option for option in choices if option.isdigit() and option.lstrip("0") == answer]
    return same[0] if len(same) == 1 else answer


def _restored(text: str) -> str:
    return re.sub(rf"(^|[;\t\r\n])'{FORMULA_START}", r"\1", text)
