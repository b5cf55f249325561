"""Label Studio's JSON export: an object per task, with its annotations, reviews and predictions."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, joined
from crowdmatch.readers.cells import spell
from crowdmatch.readers.exports import label_studio_results as results
from crowdmatch.readers.exports.annotations import (
    annotated,
    asked_tables,
    gather,
    objects,
    shown,
)
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.work import Export
from crowdmatch.readers.lists import NOTHING_HERE, parse_list
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.records import Record, parse
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status

UNNAMED_MODEL, UNNAMED_REVIEWER = "model", "reviewer"
FIXED = "fixed_annotation_history"
TO_THE_SECOND = len("2027-01-02T10:00:00")


def recognises(fields: Fields) -> bool:
    return fields.has("id", "data", "annotations")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    fields = Fields(block.headings)
    rows = all_text(block).select(
        LINE,
        item=fields.id("id"),
        data=fields.get("data"),
        annotations=fields.get("annotations").fill_null("[]"),
        predictions=fields.get("predictions"),
    )
    return to_parts(*gather(block, rows.iter_rows(named=True), annotated(_describe_task)), source)


def to_parts(work: pl.DataFrame, broken: pl.DataFrame, source: Source) -> Iterator[Part]:
    return asked_tables([Export("label studio", _for_every_question(work), broken)], source)


def _describe_task(task: Record) -> Iterator[Record]:
    predictions = objects(parse_list(task["predictions"]))
    return describe(task["item"], parse(task["data"]), task["annotations"], predictions)


def describe(
    item: Any, data: Any, annotations: list[Record], predictions: list[Record]
) -> Iterator[Record]:
    pieces = [(work, result) for each in annotations for work, result in _work_on(each)]
    pieces = pieces or [({"status": Status.NOT_BEGUN}, None)]
    pieces += [(_predicted(prediction), prediction.get("result")) for prediction in predictions]
    rows = [
        work | answer for work, result in pieces for answer in results.answers(result, data) or [{}]
    ]
    marked = {row["question"]: row["marked_text"] for row in rows if "marked_text" in row}
    text = shown(data)
    return (row | {"item": item, "text": marked.get(row.get("question"), text)} for row in rows)


def _work_on(annotation: Record) -> Iterator[tuple[Record, Any]]:
    """The annotator's work, and the reviewer's who accepted or corrected it, with their results."""
    reviews = sorted(objects(annotation.get("reviews")), key=lambda r: str(r.get("created_at")))
    review = reviews[-1] if reviews else {}
    action = annotation.get("last_action")
    fixes = [r for r in reviews if r.get(f"{FIXED}_result") or r.get(FIXED)]
    is_fixed = action == "fixed_and_accepted" or bool(fixes)
    original = (fixes[0] if fixes else review).get("previous_annotation_history_result")
    has_original = is_fixed and isinstance(original, list)
    status = Status.CORRECTED if is_fixed and not has_original else Status.ANSWERED
    if annotation.get("was_cancelled"):
        status = Status.GIVEN_UP
    elif annotation.get("ground_truth"):
        status, has_original = Status.GOLD, False
    elif action == "rejected" or (not action and review.get("accepted") is False):
        status = Status.REJECTED
    changes = (annotation.get("updated_at"), review.get("created_at"))
    work = {
        "work_id": _work_id(annotation),
        "user_id": _person(annotation.get("completed_by")),
        "status": status,
        "revised": max(filter(None, map(spell, changes)), default=None),
        "time": annotation.get("created_at"),
        SECONDS_TAKEN: annotation.get("lead_time"),
    }
    yield work, original if has_original else annotation.get("result")
    if review.get("accepted") is True or action == "fixed_and_accepted":
        reviewer = _person(review.get("created_by", annotation.get("updated_by")))
        time = review.get("created_at") or work["revised"] or work["time"]
        reviewed = {"reviewer": spell(reviewer) or UNNAMED_REVIEWER, "time": time}
        yield work | reviewed, annotation.get("result")


def _work_id(annotation: Record) -> str | None:
    """Each installation counts from 1, and annotators often run their own."""
    number, created = spell(annotation.get("id")), spell(annotation.get("created_at")) or ""
    return number and f"{number}@{created[:TO_THE_SECOND].replace(' ', 'T')}"


def _predicted(prediction: Record) -> Record:
    return {
        "status": Status.NOT_BEGUN,
        "model": spell(prediction.get("model_version")) or UNNAMED_MODEL,
        "probability": prediction.get("score"),
        "time": prediction.get("created_at"),
    }


def _person(who: Any) -> Any:
    return who.get("id", who.get("email")) if isinstance(who, dict) else who


def _for_every_question(work: pl.DataFrame) -> pl.DataFrame:
    """A result lists only the controls that were used, so the whole file must name the others.

    A control for choices or marks that was left empty says "nothing here".
    """
    controls = work.drop_nulls("question").group_by("question").agg(pl.col("control_type").max())
    is_list = ~pl.col("control_type").is_in(results.SINGLE_VALUES).fill_null(False)
    empty = pl.when(is_list).then(pl.lit(NOTHING_HERE))
    if controls.is_empty():
        return work.with_columns(value=empty, alias=pl.col("item") + ":")
    piece = (LINE, "work_id", "user_id", "time", "reviewer", "model")
    texts = work.drop_nulls("question").group_by("item", "question").agg(known=pl.max("text"))
    unlisted = (
        work.filter(pl.col("model").is_null() | pl.col("question").is_null())
        .unique(piece, keep="first", maintain_order=True)
        .drop("question", "control_type")
        .join(controls.sort("question"), how="cross", maintain_order="left_right")
        .join(work, on=[*piece, "question"], how="anti", nulls_equal=True, maintain_order="left")
        .join(texts, on=["item", "question"], how="left", maintain_order="left")
        .with_columns(value=empty, text=pl.coalesce("known", "text"))
    )
    work = pl.concat([work.drop_nulls("question"), unlisted.select(work.columns)])
    return work.with_columns(category="question")
