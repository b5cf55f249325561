"""Label Studio's JSON-MIN and CSV exports: a row per annotation.

The task's data and the answers are columns alike. Ids are those of the full JSON export.
"""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, heading, joined
from crowdmatch.readers.cells import as_written
from crowdmatch.readers.exports import label_studio, questions
from crowdmatch.readers.exports.annotations import gather
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.label_studio_results import VALUE_KEYS
from crowdmatch.readers.lists import shape_of
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import Record, parse
from crowdmatch.readers.source import Source, listed

ANNOTATION = {
    "id": "annotation_id",
    "completed_by": "annotator",
    **{name: name for name in ("created_at", "updated_at", "lead_time", "last_action")},
}
FLAGS = ("was_cancelled", "ground_truth")
OWN_COLUMNS = ("id", *ANNOTATION.values(), *FLAGS, "agreement", "history", "reviews", "state")
CONTROLS = ("choices", "taxonomy", "rating", "number", "datetime", "pairwise", "textarea")
CONTROL_KEY = r'^[\[{].*"(\w*labels|choices|taxonomy|rating|number|selected|original_width)" ?:'
INPUT_NAMES = "text|image|img|audio|video|html|url|file|prompt|question"
NO_QUESTION = re.compile(rf"^({INPUT_NAMES})$|{questions.ONLY_REMARKS.pattern}", re.IGNORECASE)
ADDRESS = r"^(/|\w+://)"


def recognises(fields: Fields) -> bool:
    return fields.has("id", "annotator", "annotation_id")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    content = [name for name in block.headings if name == heading(name) and _is_content(name)]
    annotated = cells.filter(fields.get("annotator", "annotation_id").is_not_null())
    chosen = _questions(annotated, fields, content, source)
    inputs = [name for name in content if name not in chosen]
    controls = {
        name: "number" if questions.are_numbers(cells[name]) else "choices" for name in chosen
    }
    rows = cells.select(
        LINE,
        item=fields.id("id"),
        annotation=pl.struct(
            *(fields.id(theirs).alias(ours) for ours, theirs in ANNOTATION.items()),
            *(fields.is_true(name).alias(name) for name in FLAGS),
        ),
        cells=pl.struct(LINE, *chosen, *(as_written(block.cells[name]) for name in inputs)),
    )

    def describe(row: Record) -> Iterator[Record]:
        given, annotation = row["cells"], row["annotation"]
        result = [each for name in chosen for each in _results(name, given[name], controls[name])]
        is_annotated = annotation["id"] or annotation["completed_by"] or result
        annotations = [annotation | {"result": result}] if is_annotated else []
        return label_studio.describe(row["item"], {n: given[n] for n in inputs}, annotations, [])

    return label_studio.to_parts(*gather(block, rows.iter_rows(named=True), describe), source)


def _is_content(name: str) -> bool:
    return not any(map(Fields([name]).has, OWN_COLUMNS)) and not name.startswith("Unnamed: ")


def _questions(
    cells: pl.DataFrame, fields: Fields, content: list[str], source: Source
) -> list[str]:
    """Answers differ between annotators, or name their control. Failing that, they are no input."""
    asked = questions.asked_for(content, source)
    if source.settings.questions and not asked:
        raise questions.none_asked_for(content, source)
    if cells.is_empty():
        return asked
    items = cells.select(fields.id("id")).to_series()
    sure = [
        name
        for name in content
        if name in asked
        or (questions.differs_by_user(items, cells[name]) and not NO_QUESTION.search(name))
        or cells[name].str.contains(CONTROL_KEY).any()
    ]
    plausible = [name for name in content if name not in sure and not _is_input(items, cells[name])]
    likely = [name for name in _after_id(cells.columns) if name in plausible]
    chosen = [*sure, *likely] or (plausible if len(plausible) == 1 else [])
    if content and not chosen and (plausible or len(content) > 1):
        raise questions.cannot_be_told(content, source)
    if chosen and not asked:
        source.note(f"the questions are {listed(chosen)}; the setting 'questions' names others")
    return chosen


def _after_id(names: list[str]) -> list[str]:
    """JSON-MIN has the data, then `id`, then the answers. CSV sorts its columns."""
    is_in_order = {"id", "annotator"} <= set(names) and names.index("id") < names.index("annotator")
    return names[names.index("id") + 1 :] if is_in_order and names.index("id") else []


def _is_input(items: pl.Series, cells: pl.Series) -> bool:
    is_named_so = NO_QUESTION.search(cells.name) is not None
    return is_named_so or cells.str.contains(ADDRESS).any() or questions.is_echo(items, cells)


def _results(name: str, cell: str | None, control: str) -> Iterator[Record]:
    """A cell as the full export has it. A lone choice or text comes as it is, the rest as JSON."""
    given = parse(cell) if cell and cell[0] in "[{" else None
    for value in given if isinstance(given, list) else [given or cell] if cell else []:
        if isinstance(value, dict):
            yield {"from_name": name, "type": _control(value), "value": value}
        else:
            yield {"from_name": name, "type": control, "value": {control: value}}


def _control(value: dict[str, Any]) -> str:
    """These exports drop a result's type, which its keys still show."""
    labels = (key for key in value if key.endswith("labels"))
    is_span = shape_of(value) == "spans"
    others = (
        c for c in CONTROLS if VALUE_KEYS.get(c, c) in value and not (is_span and c in VALUE_KEYS)
    )
    return next(labels, None) or next(others, None) or shape_of(value) or "unknown"
