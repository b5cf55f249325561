"""Zooniverse's classifications: a row per volunteer and subject, with the answers as JSON."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import Block
from crowdmatch.readers.cells import PLACEHOLDERS, spell
from crowdmatch.readers.exports.annotations import Row, objects, one_answer, read_annotated, shown
from crowdmatch.readers.exports.fields import Fields
from crowdmatch.readers.exports.work import Outcome
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source

NOT_SHOWN = ("retired", "#", "//")
CHOICE_KEYS = ("choice", "tool_label", "label", "value")
"""Where surveys, drawings and dropdowns name what was picked."""


def recognises(fields: Fields) -> bool:
    return fields.has("classification_id", "user_name", "workflow_id", "annotations")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    return read_annotated(blocks, source, _columns, _describe, finish=lambda work: work)


def _columns(fields: Fields) -> dict[str, pl.Expr]:
    """A question may change its meaning between versions, so each version has its own tasks."""
    number = fields.get("workflow_version").str.replace(",", ".")
    version = pl.concat_str(fields.id("workflow_id"), number, separator="v", ignore_nulls=True)
    is_expert = ~fields.get("expert").str.to_lowercase().is_in([*PLACEHOLDERS, "false"])
    # Older exports name the subject only as the key of its data.
    subject = fields.get("subject_data").str.extract(r'^\{\s*"(\d+)"')
    return {
        "item": pl.coalesce(fields.id("subject_ids"), subject) + ":" + version,
        "workflow": pl.concat_str(
            fields.get("workflow_name"), version, separator=" ", ignore_nulls=True
        ),
        "user_id": fields.get("user_name"),
        "time": fields.get("created_at"),
        "outcome": pl.when(fields.is_true("gold_standard"))
        .then(pl.lit(Outcome.GOLD.value))
        .when(is_expert)
        .then(pl.lit(Outcome.REVIEW.value))
        .otherwise(pl.lit(Outcome.ANSWERED.value)),
        "subject_data": fields.get("subject_data"),
        "metadata": fields.get("metadata"),
        "annotations": fields.get("annotations"),
    }


def _describe(row: Row) -> Iterator[Row]:
    row[SECONDS_TAKEN] = _seconds_taken(parse(row["metadata"]))
    tasks = [task for annotation in row["annotations"] for task in _combined(annotation)]
    subject = _subject(parse(row["subject_data"]))
    if not tasks:
        yield row
    for task in tasks:
        yield row | {
            "question": task.get("task"),
            "category": f"{row['workflow']}: {task.get('task')}",
            "text": "\n".join(filter(None, (spell(task.get("task_label")), subject))),
            "value": _answer(task.get("value")),
        }


def _subject(subjects: Any) -> str | None:
    """Its file name and other details, but for those that the project hides from volunteers."""
    first = objects(list(subjects.values()))[:1] if isinstance(subjects, dict) else []
    return shown({k: v for data in first for k, v in data.items() if not k.startswith(NOT_SHOWN)})


def _combined(annotation: Row) -> list[Row]:
    """A combo task holds other tasks."""
    return [task for task in objects(annotation.get("value")) if "task" in task] or [annotation]


def _answer(value: Any) -> str | None:
    return one_answer([_choice(item) for item in (value if isinstance(value, list) else [value])])


def _choice(item: Any) -> Any:
    if isinstance(item, dict):
        return next((item[key] for key in CHOICE_KEYS if key in item), None)
    return item


def _seconds_taken(metadata: Any) -> float | None:
    """The volunteer's clock may be off, so only the difference of its two times is used."""
    with suppress(LookupError, TypeError, ValueError):
        start, end = (datetime.fromisoformat(metadata[k]) for k in ("started_at", "finished_at"))
        return (end - start).total_seconds()
    return None
