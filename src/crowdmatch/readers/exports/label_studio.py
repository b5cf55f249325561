"""Label Studio's JSON export: an object per task, with its annotations and their reviews."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import Block
from crowdmatch.readers.cells import spell
from crowdmatch.readers.exports.annotations import Row, objects, one_answer, read_annotated, shown
from crowdmatch.readers.exports.fields import Fields
from crowdmatch.readers.exports.work import Outcome
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source

VALUE_KEYS = {"textarea": "text", "pairwise": "selected"}
"""Other controls keep their answer under their own name."""


def recognises(fields: Fields) -> bool:
    return fields.has("id", "data", "annotations")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    describe = partial(_describe, source=source)
    return read_annotated(blocks, source, _columns, describe, _for_every_question)


def _columns(fields: Fields) -> dict[str, pl.Expr]:
    return {
        "item": fields.get("id"),
        "data": fields.get("data"),
        # An empty list has no text, like an empty cell.
        "annotations": fields.get("annotations").fill_null("[]"),
    }


def _describe(task: Row, source: Source) -> Iterator[Row]:
    about = {"item": task["item"], "text": shown(parse(task["data"]))}
    if not task["annotations"]:
        yield about | {"outcome": Outcome.NOT_BEGUN}
    for annotation in task["annotations"]:
        answers = _answers(annotation.get("result"), source)
        for work in _work_on(annotation):
            yield from (about | work | answer for answer in answers or [{}])


def _work_on(annotation: Row) -> Iterator[Row]:
    """The annotator's work. A reviewer who accepted it has given the same answers."""
    reviews = sorted(objects(annotation.get("reviews")), key=lambda r: str(r.get("created_at")))
    is_accepted = bool(reviews) and reviews[-1].get("accepted") is True
    outcome = Outcome.ANSWERED
    if annotation.get("was_cancelled"):
        outcome = Outcome.GIVEN_UP
    elif annotation.get("ground_truth"):
        outcome = Outcome.GOLD
    elif annotation.get("last_action") == "rejected":
        outcome = Outcome.REJECTED
    yield {
        "outcome": outcome,
        "user_id": _person(annotation.get("completed_by")),
        "time": annotation.get("created_at"),
        SECONDS_TAKEN: annotation.get("lead_time"),
    }
    if is_accepted:
        reviewer = _person(reviews[-1].get("created_by"))
        yield {
            "outcome": Outcome.REVIEW,
            "user_id": reviewer,
            "time": reviews[-1].get("created_at"),
        }


def _answers(results: Any, source: Source) -> list[Row]:
    choices: dict[str | None, list[Any]] = defaultdict(list)
    for result in objects(results):
        control, value = str(result.get("type")), result.get("value")
        picked = value.get(VALUE_KEYS.get(control, control)) if isinstance(value, dict) else None
        if control.endswith("labels"):
            source.note("only the labels of boxes and spans are compared, not their positions")
        if picked is not None:
            items = picked if isinstance(picked, list) else [picked]
            choices[spell(result.get("from_name"))] += map(_path, items)
    return [{"question": name, "value": one_answer(picked)} for name, picked in choices.items()]


def _path(choice: Any) -> Any:
    """A taxonomy gives each choice with its ancestors."""
    return " > ".join(map(str, choice)) if isinstance(choice, list) else choice


def _person(who: Any) -> Any:
    return who.get("id", who.get("email")) if isinstance(who, dict) else who


def _for_every_question(work: pl.DataFrame) -> pl.DataFrame:
    """A task that was skipped or not yet begun does not list its questions; the others do."""
    questions = work.select("question").drop_nulls().unique().sort("question")
    if questions.height:
        unlisted = work.filter(pl.col("question").is_null()).drop("question")
        each = unlisted.join(questions, how="cross", maintain_order="left_right")
        work = pl.concat([work.drop_nulls("question"), each], how="diagonal")
    return work.with_columns(category="question")
