"""Prodigy's `db-out`: an object per annotation, which holds its task too."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, heading
from crowdmatch.readers.cells import as_written, blank_where
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.annotations import asked_tables, gather, objects
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.marks import marks
from crowdmatch.readers.exports.work import Export, status_where
from crowdmatch.readers.lists import parse_list
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import Record
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status

CHOICE, REVIEW = "choice", "review"
BINARY_VIEWS = ("classification", "ner", "pos", "dep", "spans", "image", "text", "html", "audio")
MARKED = ("spans", "audio_spans")
FREE_VIEWS = ["blocks", "text_input"]
TYPED = ("user_input", "transcript", "relations")
NOT_TYPED = (
    *("text", "html", "image", "audio", "video", "path", "width", "height", "tokens", "meta"),
    *("label", "options", "accept", "answer", "config", "flagged", "score", "priority", *MARKED),
)
NO_ANSWER = re.compile(f"(?i:{questions.REMARKS.pattern})|{questions.ID_NAME.pattern}")
NOT_KEPT = dict.fromkeys(("token_start", "token_end", "id", "color", "center", "_input_hash"))
ONLY_ANNOTATOR = "annotator"


def recognises(fields: Fields) -> bool:
    return fields.has("_input_hash", "answer") or fields.has("_task_hash", "answer")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    return asked_tables((_export(block, source) for block in blocks), source)


def _export(block: Block, source: Source) -> Export:
    cells, fields = all_text(block), Fields(block.headings)
    plain = ("label", "accept", "options", "field_id", *MARKED)
    is_review = fields.get("_view_id") == REVIEW
    shown = block.cells.select(LINE, text=fields.get("text"))["text"]
    rows = cells.select(
        LINE,
        **{name: fields.get(name) for name in plain},
        input=fields.id("_input_hash").fill_null(fields.id("_task_hash")),
        task=fields.id("_task_hash").fill_null(fields.id("_input_hash")),
        has_tokens=fields.get("tokens").is_not_null(),
        view=pl.coalesce(pl.when(is_review).then(fields.get("view_id")), fields.get("_view_id")),
        status=status_where(is_review, Status.REVIEW),
        decision=fields.get("answer").str.to_lowercase(),
        user_id=fields.get("_annotator_id", "_session_id"),
        time=fields.get("_timestamp"),
        text=pl.coalesce(
            as_written(shown), fields.get("path", "html", "image", "audio")
        ).str.replace("^data:.*", ""),
    )
    typed = cells.select(LINE, *_typed_fields(cells, rows, source))
    if rows["user_id"].has_nulls():
        source.note("work that names no annotator or session is taken to be one person's")
    rows = rows.with_columns(pl.col("user_id").fill_null(ONLY_ANNOTATOR), typed=typed.to_struct())
    work, broken = gather(block, rows.iter_rows(named=True), _describe)
    return Export("prodigy", work, broken, main_question=CHOICE)


def _typed_fields(cells: pl.DataFrame, rows: pl.DataFrame, source: Source) -> list[str]:
    """A recipe names its own text fields. They differ between the annotators of a task."""
    keys = [name for name in cells.columns if name == heading(name) and name[0] != "_"]
    keys = [name for name in keys if name not in NOT_TYPED]
    named = {*TYPED, *rows["field_id"].unique(), *questions.asked_for(keys, source)}
    tasks = blank_where(rows["task"], ~rows["view"].is_in(FREE_VIEWS).fill_null(False))
    return [
        name
        for name in keys
        if name in named
        or (not NO_ANSWER.search(name) and questions.differs_by_user(tasks, cells[name]))
    ]


def _describe(row: Record) -> Iterator[Record]:
    """Accept and reject are the answer only where nothing else is asked. Else reject skips."""
    answers = _answers(row)
    is_answered = row["decision"] == "accept" or (row["decision"] == "reject" and not answers)
    # A person may have worked on one input in several recipes.
    work = row | {"work_id": f"{row['view']} by {row['user_id']}"}
    work["status"] = row["status"] if is_answered else Status.GIVEN_UP
    if not answers:
        category = row["label"] or row["view"]
        yield (
            work
            | {"item": row["task"], "question": CHOICE, "category": category}
            | {"value": row["decision"]}
        )
    for question, value in answers.items():
        # The task's hash covers the options, but also marks that a model happened to suggest.
        item = row["task"] if question == CHOICE else row["input"]
        yield work | {"item": item, "question": question, "category": question, "value": value}


def _answers(row: Record) -> dict[str, Any]:
    view = row["view"] or ""
    if view in BINARY_VIEWS:
        return {}
    answers: dict[str, Any] = {}
    if view == CHOICE or row["accept"] or row["options"]:
        answers[CHOICE] = parse_list(row["accept"]) or []
    marked = MARKED[view.startswith("audio")]
    may_mark = view in ("blocks", "relations", REVIEW) or not (view or answers or row["label"])
    if view.endswith("_manual") or (may_mark and (row[marked] or row["has_tokens"])):
        answers[marked] = marks(list(map(_outline, objects(parse_list(row[marked])))), **NOT_KEPT)
    answers |= {name: text for name, text in row["typed"].items() if text and name != LINE}
    if view == "text_input" and not answers:
        return {row["field_id"] or TYPED[0]: None}
    return answers


def _outline(span: Record) -> Record:
    """Every shape has `points` and a box around them. Only one of the two is what was drawn."""
    is_box = span.get("type", "rect") == "rect" and "x" in span
    return span | dict.fromkeys(("points", "type") if is_box else ("x", "y", "width", "height"))
