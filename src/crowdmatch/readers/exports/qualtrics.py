"""Qualtrics' responses: a form whose header goes on for one or two more rows.

The second row has each question's words. The third, which workbooks lack, describes the columns.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import available_timezones

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, heading, joined
from crowdmatch.readers.cells import FALSE_WORDS
from crowdmatch.readers.exports import forms
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.work import status_where
from crowdmatch.readers.headers import key, match_columns
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import ANSWERS

PEOPLE = ("PROLIFIC_PID", "workerId", "ExternalReference", "RecipientEmail", "ResponseId")
OWN_COLUMNS = (
    *("StartDate", "EndDate", "Status", "IPAddress", "Progress", "Duration (in seconds)"),
    *("Finished", "RecordedDate", "RecipientLastName", "RecipientFirstName", "LocationLatitude"),
    *("LocationLongitude", "DistributionChannel", "UserLanguage", "ExternalDataReference", *PEOPLE),
)
NOT_ANSWERS = re.compile(
    r"_(DO(_|$)|(first|last).click$|page.submit$|click.count$|browser$|version$|resolution$"
    r"|(os|operating.system)$)|^Q_|^SC\d+$",
    re.IGNORECASE,
)
NOT_PEOPLE = r"(?i)preview|spam|test|^(1|2|8|9|12|17)$"
SEEN_BUT_UNANSWERED = "-99"
BETWEEN_TICKS = r",(?!\s|\d{3}\b)"
ABOUT_COLUMN = r'^\{\s*"ImportId"'


def recognises(fields: Fields) -> bool:
    return fields.has("ResponseId") and any(
        map(fields.has, ("StartDate", "EndDate", "RecordedDate"))
    )


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    is_words = fields.get("ResponseId").str.contains(r"(?i)^response ?id$").fill_null(False)
    is_about = fields.get("ResponseId").str.contains(ABOUT_COLUMN).fill_null(False)
    words, about = (next(cells.filter(f).iter_rows(named=True), {}) for f in (is_words, is_about))
    about = {name: _object(about.get(name)) for name in block.headings}
    cells = cells.filter(~is_words, ~is_about)
    user = match_columns(block.headings, ANSWERS, source).get("user_id")
    replies = cells.select(
        LINE,
        work_id=fields.get("ResponseId"),
        user_id=fields.get(user or "", *PEOPLE),
        time=fields.get("EndDate", "RecordedDate", "StartDate"),
        started=fields.get("StartDate"),
        status=status_where(fields.get("Status").str.contains(NOT_PEOPLE), Status.LEFT_OUT),
    )
    columns = [name for name in block.headings if name != user and _is_question(name, about[name])]
    was_shown = _were_shown(cells, columns, fields)
    asked = {
        name: _question(name, cells[column], words.get(column), about[column], was_shown[column])
        for column, name in forms.numbered_repeats(columns).items()
    }
    return forms.to_parts(replies, asked, block.broken, source, _timezone(about.values()))


def _timezone(about: Iterable[dict[str, Any]]) -> str | None:
    zone = next((str(each["timeZone"]) for each in about if "timeZone" in each), None)
    return "UTC" if zone == "Z" else zone if zone in available_timezones() else None


def _object(text: str | None) -> dict[str, Any]:
    return about if isinstance(about := parse(text), dict) else {}


def _is_question(name: str, about: dict[str, Any]) -> bool:
    """Embedded data, such as a condition, has its own name for an `ImportId`."""
    import_id = str(about.get("ImportId", "QID"))
    is_own = key(name) in map(key, OWN_COLUMNS) or not heading(name) or name.startswith(" ")
    return not is_own and "QID" in import_id and not any(map(NOT_ANSWERS.search, (name, import_id)))


def _were_shown(cells: pl.DataFrame, columns: list[str], fields: Fields) -> pl.DataFrame:
    """A download may mark what was seen but not answered. Else only those who left early tell."""
    are_marked = cells.select(pl.col(name).eq_missing(SEEN_BUT_UNANSWERED) for name in columns)
    if any(marked.any() for marked in are_marked):
        return are_marked
    has_left = fields.get("Finished").str.to_lowercase().is_in(FALSE_WORDS)
    return cells.with_columns(pl.when(has_left).then(False).alias(name) for name in columns)


def _question(
    name: str, cells: pl.Series, words: str | None, about: dict[str, Any], was_shown: pl.Series
) -> forms.Question:
    """Ticked boxes are joined by commas, or have a column each. Typed text may have commas too."""
    import_id = str(about.get("ImportId", ""))
    is_choice = re.fullmatch(r"(\d+_)?QID\d+", import_id) or cells.str.contains(r"\D,[^\d\s]").any()
    return forms.Question(
        words or name,
        cells.replace(SEEN_BUT_UNANSWERED, None),
        separator=BETWEEN_TICKS if is_choice and "TEXT" not in import_id else None,
        is_boxes="choiceId" in about and cells.drop_nulls().n_unique() == 1,
        was_shown=was_shown,
        # Every survey has a Q1.
        task_id=f"{name}: {' '.join(words.split())}" if words and words != name else None,
    )
