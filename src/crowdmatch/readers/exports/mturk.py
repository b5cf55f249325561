"""Amazon Mechanical Turk's batch results: a row per assignment."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, joined
from crowdmatch.readers.cells import CHOICE_SEPARATOR, spell
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, described
from crowdmatch.readers.exports.work import Export, Outcome, outcome_of, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source

LEFT_BLANK = "{}"
PACKED_ANSWERS = "taskAnswers"


def recognises(fields: Fields) -> bool:
    return fields.has("HITId", "WorkerId") and bool(fields.under("Answer"))


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    work = cells.select(
        LINE,
        item=fields.get("HITId"),
        user_id=fields.get("WorkerId"),
        outcome=outcome_of(fields.get("AssignmentStatus"), {"rejected": Outcome.REJECTED}),
        time=fields.get("SubmitTime"),
        started=fields.get("AcceptTime"),
        category=fields.get("Title", "HITTypeId"),
        text=described(fields.under("Input")),
        payment=fields.get("Reward"),
        answers_needed=fields.get("MaxAssignments"),
        opens_at=fields.get("CreationTime"),
        closes_at=fields.get("Expiration"),
    )
    answers = _answers(cells, fields)
    chosen = questions.choose(work["item"], answers, source)
    work = questions.by_question(work, answers, chosen, gold={})
    is_single = questions.is_single(answers, source)
    if not is_single:
        parts = pl.concat_str("category", "question", separator=": ", ignore_nulls=True)
        work = work.with_columns(category=parts)
    return to_tables(Export(work, block.broken, is_single), source)


def _answers(cells: pl.DataFrame, fields: Fields) -> dict[str, pl.Series]:
    columns = cells.select(
        column.replace(LEFT_BLANK, None) for column in fields.under("Answer").values()
    )
    answers = dict(zip(fields.under("Answer"), columns, strict=True))
    if PACKED_ANSWERS in answers:
        forms = [_form(text) for text in answers[PACKED_ANSWERS]]
        if names := sorted({name for form in forms for name in form}):
            del answers[PACKED_ANSWERS]
            answers |= {n: pl.Series([f.get(n) for f in forms], dtype=pl.String) for n in names}
    return _with_boxes_joined(answers)


def _form(text: str | None) -> dict[str, str | None]:
    """Crowd HTML elements pack all the answers into one cell of JSON."""
    match parse(text):
        case [dict() as form] | (dict() as form):
            return {spell(name) or "": _element(value) for name, value in form.items()}
    return {}


def _element(value: Any) -> str | None:
    match value:
        case {"label": label} | {"labels": label}:
            return spell(label)
        case dict() if all(isinstance(ticked, bool) for ticked in value.values()):
            return spell([option for option, ticked in value.items() if ticked])
    return spell(value)


def _with_boxes_joined(answers: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Radio buttons come as a true or false column each, such as `mood.happy` and `mood.sad`."""
    groups: dict[str, list[str]] = {}
    for name, cells in answers.items():
        if "." in name and cells.str.to_lowercase().is_in(["true", "false"]).all():
            groups.setdefault(name.partition(".")[0], []).append(name)
    for question, boxes in groups.items():
        if len(boxes) > 1:
            ticked = [_if_ticked(box, answers.pop(box)) for box in sorted(boxes)]
            choice = pl.concat_str(ticked, separator=CHOICE_SEPARATOR, ignore_nulls=True)
            answers[question] = pl.select(choice.replace("", None)).to_series()
    return answers


def _if_ticked(box: str, cells: pl.Series) -> pl.Expr:
    return pl.when(cells.str.to_lowercase() == "true").then(pl.lit(box.partition(".")[2]))
