"""Zooniverse's classifications: a row per volunteer and subject, with the answers as JSON."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block
from crowdmatch.readers.cells import PLACEHOLDERS, spell
from crowdmatch.readers.exports.annotations import (
    Fault,
    annotated,
    asked_tables,
    gather,
    objects,
    shown,
)
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.marks import marks
from crowdmatch.readers.exports.work import Export, status_where
from crowdmatch.readers.lists import NOTHING_HERE
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.records import Record, parse
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status

NOT_SHOWN = ("retired", "#", "//", "!")
PLACEHOLDER = "unknown answer label"
"""What the export writes for an answer that it cannot find in the workflow."""
NOT_EXPORTED = "the platform could not export this answer"
SHORTCUT = "shortcut"
EMPTY: tuple[Any, ...] = (None, "", [])
DROPDOWN_KEYS = frozenset({"select_label", "option", "value"})


def recognises(fields: Fields) -> bool:
    return fields.has("classification_id", "user_name", "workflow_id", "annotations")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    return asked_tables(map(_export, blocks), source)


def _export(block: Block) -> Export:
    rows = all_text(block).select(LINE, **_columns(Fields(block.headings)))
    work, broken = gather(block, rows.iter_rows(named=True), annotated(_describe))
    return Export("zooniverse", _with_empty_lists(_with_lone_shortcuts_placed(work)), broken)


def _columns(fields: Fields) -> dict[str, pl.Expr]:
    """A question may change its meaning between versions, so each version has its own tasks."""
    number = fields.get("workflow_version").str.replace(",", ".")
    version = pl.concat_str(fields.id("workflow_id"), number, separator="v", ignore_nulls=True)
    is_expert = ~fields.get("expert").str.to_lowercase().is_in([*PLACEHOLDERS, "false"])
    # Older exports name the subject only as the key of its data.
    subject = fields.get("subject_data").str.extract(r'^\{\s*"(\d+)"')
    return {
        "item": pl.coalesce(fields.id("subject_ids"), subject) + ":" + version,
        "category": pl.concat_str(
            fields.get("workflow_name"), version, separator=" ", ignore_nulls=True
        ),
        "work_id": fields.id("classification_id"),
        "user_id": fields.get("user_name"),
        "time": fields.get("created_at"),
        "status": pl.when(fields.is_true("gold_standard"))
        .then(pl.lit(Status.GOLD.value))
        .otherwise(status_where(is_expert, Status.REVIEW)),
        "subject_data": fields.get("subject_data"),
        "metadata": fields.get("metadata"),
        "annotations": fields.get("annotations"),
    }


def _describe(row: Record) -> Iterator[Record | Fault]:
    row[SECONDS_TAKEN] = _seconds_taken(parse(row["metadata"]))
    tasks = _once_each(task for annotation in row["annotations"] for task in _combined(annotation))
    subject = _subject(parse(row["subject_data"]))
    if not tasks:
        yield row
    elif len(tasks) == 1 and tasks[0].get("value") == "":  # There was nothing to transcribe.
        tasks[0]["value"] = NOTHING_HERE
    for task in _without_shortcuts(tasks):
        if "error" in task or PLACEHOLDER in _listed(task):
            yield Fault(NOT_EXPORTED, task)
            continue
        control_type, answer = _answer(task.get("value"))
        yield row | {
            "question": task.get("task"),
            "category": f"{row['category']}: {task.get('task')}",
            "text": "\n".join(filter(None, (spell(task.get("task_label")), subject))),
            "control_type": SHORTCUT if len(tasks) == 1 and _is_shortcut(task) else control_type,
            "value": answer,
        }


def _subject(subjects: Any) -> str | None:
    """Its file name and other details, but for those that the project hides from volunteers."""
    first = objects(list(subjects.values()))[:1] if isinstance(subjects, dict) else []
    return shown({k: v for data in first for k, v in data.items() if not k.startswith(NOT_SHOWN)})


def _combined(annotation: Record) -> list[Record]:
    """A combo task holds other tasks."""
    return [task for task in objects(annotation.get("value")) if "task" in task] or [annotation]


def _once_each(tasks: Iterable[Record]) -> list[Record]:
    """A workflow may loop, so a task's answers are joined. One about a mark goes into that mark."""
    once: dict[str, Record] = {}
    for task in tasks:
        name, place = str(task.get("task")), task.get("markIndex")
        drawn = [] if place is None else objects(once.get(name.partition(".")[0], {}).get("value"))
        if isinstance(place, int) and 0 <= place < len(drawn):
            others = [d for d in objects(drawn[place].get("details")) if d.get("task") != name]
            drawn[place]["details"] = [*others, {"task": name, "value": task.get("value")}]
        elif name in once and "task" in task:
            once[name] = task | {"value": [*_listed(once[name]), *_listed(task)]}
        else:
            once[name] = task
    return list(once.values())


def _listed(task: Record) -> list[Any]:
    value = task.get("value")
    return value if isinstance(value, list) else [] if value in EMPTY else [value]


def _is_shortcut(task: Record) -> bool:
    """A box such as "Nothing here" under a question is exported as a task that asks nothing."""
    value, label = task.get("value"), task.get("task_label", "absent")
    is_wordless = not label or [label] == value
    return is_wordless and isinstance(value, list) and all(isinstance(tick, str) for tick in value)


def _without_shortcuts(tasks: list[Record]) -> list[Record]:
    """A ticked shortcut answers the question that it let the volunteer leave empty.

    Where none was left empty, it is a question of its own that merely has no words.
    """
    asked = [task for task in tasks if not _is_shortcut(task)]
    if len(asked) == len(tasks) or not any(task["value"] for task in tasks if _is_shortcut(task)):
        return asked or tasks
    if all(task.get("value") not in EMPTY for task in asked):
        return tasks
    return [task | {"value": []} if task.get("value") in EMPTY else task for task in asked]


def _with_lone_shortcuts_placed(work: pl.DataFrame) -> pl.DataFrame:
    """A shortcut with no question beside it ended the work at its workflow's first question."""
    is_shortcut = pl.col("control_type").eq_missing(SHORTCUT)
    if not work.select(is_shortcut.any()).item():
        return work
    workflow = pl.col("item").str.extract(":(.*)")
    named = pl.struct("question", "category").filter(
        ~is_shortcut & pl.col("question").is_not_null()
    )
    first = named.first().over(workflow).struct
    placed = {
        **{name: first[name] for name in ("question", "category")},
        **{name: pl.lit(None) for name in ("text", "control_type")},
        "value": pl.lit(NOTHING_HERE),
    }
    can_be_placed = is_shortcut & first["question"].is_not_null()
    return work.with_columns(
        pl.when(can_be_placed).then(new).otherwise(name).alias(name) for name, new in placed.items()
    )


def _with_empty_lists(work: pl.DataFrame) -> pl.DataFrame:
    """No value is "nothing here" where others gave marks or ticks."""
    if not work["value"].has_nulls():
        return work
    is_list = pl.col("value").str.starts_with("[") & pl.col("control_type").ne_missing("dropdown")
    takes_lists = is_list.any().over("question", "category")
    return work.with_columns(
        pl.col("value").fill_null(pl.when(takes_lists).then(pl.lit(NOTHING_HERE)))
    )


def _answer(value: Any) -> tuple[str | None, Any]:
    """The control, where the answer's own form would not show it later, and the answer."""
    items = [value] if isinstance(value, dict) else objects(value)
    if not items:
        return None, value
    if any("choice" in item for item in items):
        return "survey", marks(items, filters=None)
    if any(not DROPDOWN_KEYS.isdisjoint(item) for item in items):
        return "dropdown", _selected(items)
    return None, marks(list(map(_with_tool_named, items)))


def _with_tool_named(drawn: Record) -> Record:
    """Each tool marks its own class of thing, which the export does not always put into words."""
    tool = drawn.get("toolIndex", drawn.get("tool"))
    return drawn if drawn.get("tool_label") or tool is None else drawn | {"label": f"tool {tool}"}


def _selected(dropdowns: list[Record]) -> Any:
    """Of several dropdowns, each choice names its own: day 3, month 4 is not day 4, month 3."""
    choices = [spell(each.get("label", each.get("value"))) for each in dropdowns]
    if len(choices) == 1:
        return choices[0]
    names = [spell(each.get("select_label")) for each in dropdowns]
    if not all(names) or len(set(names)) < len(names):
        names = [str(place + 1) for place in range(len(names))]
    pairs = zip(names, choices, strict=True)
    return [f"{name}: {choice}" for name, choice in pairs if choice] or None


def _seconds_taken(metadata: Any) -> float | None:
    """The volunteer's clock may be off, so only the difference of its two times is used."""
    with suppress(LookupError, TypeError, ValueError):
        start, end = (datetime.fromisoformat(metadata[k]) for k in ("started_at", "finished_at"))
        return (end - start).total_seconds()
    return None
