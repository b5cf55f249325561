"""Forms, with a row per person and a column per question: Google's, Microsoft's and their like."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from crowdmatch.readers.blocks import LINE, UNNAMED, Block, heading, joined
from crowdmatch.readers.cells import spell
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import NOTHING, Fields, all_text
from crowdmatch.readers.exports.work import Export, status_where, to_tables
from crowdmatch.readers.headers import called, match_columns
from crowdmatch.readers.lists import NOTHING_HERE, parse_list
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import ANSWERS

PLATFORM = "form"
TIMES = (
    *("Timestamp", "Completion time", "Zeitstempel", "Horodateur", "Marca temporal", "Tijdstempel"),
    *("Carimbo de data/hora", "Informazioni cronologiche", "Sygnatura czasowa", "Отметка времени"),
    *("タイムスタンプ", "时间戳记", "時間戳記", "타임스탬프"),
)
ACCOUNTS = ("Email Address", "Username", "Email", "E-Mail-Adresse", "Adresse e-mail")
RESPONDENTS = ("respondent", "respondent id", "participant", "participant id", "rater", "annotator")
NAMES = tuple(
    f"{start} {what}"
    for what in ("email", "email address", "name", "full name")
    for start in ("", "your", "what is your", "what's your", "enter your", "please enter your")
)
NOT_QUESTIONS = ("ID", "Start time", "Last modified time", "Score", "Total score", "Total points")
MARKING = re.compile(r"\[(Score|Feedback)\]$|^(Points|Feedback) - |^Unnamed: ")
PHRASED = re.compile(r"[?？]|\S \[.+\]$|\S+ \S+ \S+ \S")  # noqa: RUF001
ITEM_NAMES = ("task_id", "task", "item", "item_id", "value", "label", "answer")
NOBODY = "anonymous"
TAKES_SEVERAL = re.compile(r"(?i)\b((all|any) that (apply|you)|(select|tick|check) all)\b")
CLOCK = re.compile(r"(?i)(\d+)\D+(\d+)\D+(\d+)\D+(\d+):(\d+:\d+)\S*?\s?([AP]M)?(?:\s|$)")


@dataclass(frozen=True)
class Question:
    text: str
    cells: pl.Series
    separator: str | None
    """A pattern for what the platform puts between ticked boxes."""
    is_boxes: bool = False
    was_shown: pl.Series | None = None
    """Per reply, where the platform says so."""
    task_id: str | None = None
    """Where its column's name alone would not tell it from another survey's question."""


def recognises(fields: Fields) -> bool:
    """A time and what is put as a question, with no column for a task or its answer."""
    names = [name for name in fields.names if not name.startswith(UNNAMED)]
    times, phrased = called(names, *TIMES), sum(bool(PHRASED.search(name)) for name in names)
    if not times or called(names, *ITEM_NAMES):
        return False
    is_as_exported = names[0] in times or fields.has("Completion time")
    return 2 * phrased >= len(names) or (
        is_as_exported and (phrased > 0 or fields.has(ACCOUNTS[0]))
    )


def names_people(headings: Sequence[str], source: Source) -> bool:
    """Whether a table says that its rows are people or their replies."""
    first = next((name for name in headings if not name.startswith(UNNAMED)), None)
    is_first = first in called(headings, *TIMES, *ACCOUNTS, *RESPONDENTS)
    return is_first or "user_id" in match_columns(headings, ANSWERS, source)


def question_columns(headings: Sequence[str], source: Source) -> list[str]:
    taken = {*match_columns(headings, ANSWERS, source).values()}
    taken.update(called(headings, *TIMES, *ACCOUNTS, *RESPONDENTS, *NAMES, *NOT_QUESTIONS))
    others = (name for name in headings if name not in taken and not name.startswith(UNNAMED))
    return [name for name in others if not MARKING.search(heading(name))]


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, headings = all_text(block), block.headings
    ours = match_columns(headings, ANSWERS, source)

    def first(column: str, *names: str) -> pl.Expr:
        found = [ours.get(column), *called(headings, *names)]
        return pl.coalesce(*(pl.col(name).replace(NOBODY, None) for name in found if name), NOTHING)

    replies = cells.select(
        LINE,
        user_id=first("user_id", *ACCOUNTS, *RESPONDENTS, *NAMES),
        time=first("time", *TIMES),
        started=first("started", "Start time"),
        status=pl.lit(Status.ANSWERED.value),
    )
    # Replies are only ever added, so a time and a place among its equals name one in any download.
    moments = pl.Series(map(_moment, replies["time"]), dtype=pl.String)
    replies = replies.with_columns(moment=moments)
    place = pl.format("#{}", pl.int_range(1, pl.len() + 1).over("moment"))
    nameless = pl.concat_str(pl.lit("respondent"), "time", place, separator=" ", ignore_nulls=True)
    replies = replies.with_columns(
        pl.col("user_id").fill_null(nameless),
        work_id=pl.col("moment") + place + pl.col("user_id").fill_null(""),
    ).drop("moment")
    asked = {
        name: Question(heading(column), cells[column], _separator(cells[column]))
        for column, name in numbered_repeats(question_columns(headings, source)).items()
    }
    return to_parts(replies, asked, block.broken, source)


def _moment(time: str | None) -> str | None:
    """Equal however a time is written: the form's own file and its spreadsheet differ in that."""
    if not (found := CLOCK.match(time or "")):
        return time
    *day, hour = map(int, found.groups()[:4])
    hour = hour % 12 + 12 * (found[6].upper() == "PM") if found[6] else hour
    return f"{sorted(day)}{hour}:{found[5]}"


def _separator(cells: pl.Series) -> str:
    """A spreadsheet joins ticks by a comma. An option may hold one too, but not other options."""
    given = set(cells.drop_nulls())
    is_joined = any(", " in cell and given.issuperset(cell.split(", ")) for cell in given)
    return ", " if is_joined else r";(?!\s)"


def numbered_repeats(columns: Sequence[str]) -> dict[str, str]:
    """A form may put the same words under each picture."""
    seen: Counter[str] = Counter()
    names = {}
    for column in columns:
        seen[name := heading(column)] += 1
        names[column] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def to_parts(
    replies: pl.DataFrame,
    asked: Mapping[str, Question],
    broken: pl.DataFrame,
    source: Source,
    timezone: str | None = None,
) -> Iterator[Part]:
    """Each question is a task. They share a category, so that a user's answers check each other."""
    if not asked:
        raise source.error("it has a row per person, but no column for a question")
    source.note("each row is read as one person's answers, and each column as a task")
    answers = {name: question.cells for name, question in asked.items()}
    chosen = questions.choose(pl.zeros(replies.height, eager=True), answers, source)
    values = _with_empty_lists({name: asked[name] for name in chosen})
    is_empty = pl.all_horizontal(pl.lit(value).is_null() for value in values.values())
    left_out = is_empty | (pl.col("status") == Status.LEFT_OUT.value)
    replies = replies.with_columns(status=status_where(left_out, Status.LEFT_OUT))
    work = pl.concat(
        replies.with_columns(
            item=pl.lit(name),
            question=pl.lit(""),
            task_id=pl.lit(asked[name].task_id, pl.String),
            alias=pl.lit(asked[name].task_id and name, pl.String),
            text=pl.lit(asked[name].text),
            category=pl.lit("form: numbers" if questions.are_numbers(value) else "form"),
            value=value,
        )
        for name, value in values.items()
    )
    # A question may be left blank. A reply that is all blank keeps one row, to be counted.
    is_blank = pl.col("value").is_null()
    work = work.filter(~is_blank | (is_blank.all() & is_blank.is_first_distinct()).over(LINE))
    return to_tables(Export(PLATFORM, work, broken, main_question="", timezone=timezone))


def _with_empty_lists(asked: Mapping[str, Question]) -> dict[str, pl.Series]:
    """Boxes left empty say that none applies, unless the person did not get to see them.

    Where the platform does not tell, that is so for one who left most other questions empty too.
    """
    lists = {name: ticks for name in asked if (ticks := _ticks(asked[name])) is not None}
    others = [question.cells for name, question in asked.items() if name not in lists]
    is_thorough = 2 * sum(cells.is_not_null().cast(pl.Int32) for cells in others) >= len(others)
    values = {name: question.cells for name, question in asked.items()}
    for name, ticks in lists.items():
        was_shown = pl.lit(asked[name].was_shown, pl.Boolean).fill_null(is_thorough)
        nothing = pl.when(was_shown).then(pl.lit(NOTHING_HERE))
        values[name] = pl.select(pl.coalesce(ticks, nothing)).to_series()
    return values


def _ticks(question: Question) -> pl.Series | None:
    """The cells as lists, if the question takes several answers."""
    cells, separator = question.cells, question.separator
    if not separator:
        return None
    plain = (cell for cell in cells.drop_nulls().unique() if parse_list(cell) is None)
    split = {cell: re.split(separator, cell) for cell in plain}
    has_several = any(len(ticks) > 1 for ticks in split.values())
    if not (has_several or question.is_boxes or TAKES_SEVERAL.search(question.text)):
        return None
    return cells.replace({cell: spell([*filter(None, ticks)]) for cell, ticks in split.items()})
