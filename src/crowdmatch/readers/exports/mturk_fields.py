"""The questions in MTurk's answer columns, as its classic forms and crowd elements write them."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, broken_lines, without_lines
from crowdmatch.readers.cells import as_text, spell
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.annotations import objects
from crowdmatch.readers.exports.fields import Fields
from crowdmatch.readers.exports.marks import with_marks
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source

LEFT_BLANK = ["{}", "[{}]"]
PACKED_ANSWERS = "taskanswers"
DRAWINGS = ("boundingBoxes", "keypoints", "entities", "polygons", "polylines", "lines", "instances")
ELEMENTS = ("label", "labels", *DRAWINGS)
"""Where a classifier or a drawing tool, which takes up the whole page, puts its answer."""
ELEMENT_COLUMN = re.compile(rf"\.({'|'.join(ELEMENTS)})$", re.IGNORECASE)
ABOUT_THE_IMAGE = re.compile(r"\.(inputImageProperties|labelMappings)\b", re.IGNORECASE)
MASK = ".labeledImage.pngImageData"
BUTTON_ENDING = re.compile(r"[_ -][^_ -]*$|\d+$|(?<=\d)[a-z]$")
UNNAMED_GROUP = "choice"


@dataclass(frozen=True)
class AnswerFields:
    answers: dict[str, pl.Series]
    elements: list[str]
    is_packed: bool
    """Then each row names its own fields, and the header says nothing of them."""


def without_broken_forms(block: Block) -> Block:
    """Rejects the rows whose packed answers are cut short or otherwise no JSON."""
    packed = block.cells.select(LINE, text=Fields(block.headings).get(f"Answer.{PACKED_ANSWERS}"))
    packed = packed.with_columns(as_text(packed["text"]))
    broken = broken_lines(
        (line, "its answers are not JSON", text)
        for line, text in packed.filter(pl.col("text").str.contains(r"^\[?\{")).iter_rows()
        if parse(text) is None
    )
    cells = without_lines(block.cells, broken["line"])
    return replace(block, cells=cells, broken=pl.concat([block.broken, broken]))


def read_form(cells: pl.DataFrame, fields: Fields, source: Source) -> AnswerFields:
    columns = cells.select(
        column.replace(LEFT_BLANK, None) for column in fields.under("Answer").values()
    )
    answers = dict(zip(fields.under("Answer"), columns, strict=True))
    elements = [name for name in answers if ELEMENT_COLUMN.search(name)]
    packed = next((name for name in answers if name.casefold() == PACKED_ANSWERS), "")
    forms = [_unpacked(text) for text in answers.get(packed, [])]
    if names := dict.fromkeys(name for form, _ in forms for name in form):
        del answers[packed]
        answers |= {n: pl.Series([f.get(n) for f, _ in forms], dtype=pl.String) for n in names}
        elements += sorted({name for _, theirs in forms for name in theirs})
    for name in [name for name in answers if name.endswith(MASK)]:
        tool = name.removesuffix(MASK)
        painted = tool if tool in answers else f"{tool}.instances"
        masks = answers.pop(name)
        instances = answers.get(painted, [None] * len(masks))
        answers[painted] = pl.Series(map(_with_mask, instances, masks), dtype=pl.String)
    answers = {name: cells for name, cells in answers.items() if not ABOUT_THE_IMAGE.search(name)}
    answers = _with_buttons_joined(answers, bool(names), source)
    answers = {name: with_marks(cells) for name, cells in answers.items()}
    return AnswerFields(answers, [name for name in elements if name in answers], bool(names))


def _unpacked(text: str | None) -> tuple[dict[str, str | None], list[str]]:
    """A cell of JSON as the columns that it would have been, and which of them are elements."""
    form: dict[str, Any] = {}
    elements = []
    match parse(text):
        case [dict() as packed] | (dict() as packed):
            for name, value in ((spell(name) or "", value) for name, value in packed.items()):
                parts = value if isinstance(value, dict) else {}
                match parts:
                    case {"labeledImage": {"pngImageData": mask}}:
                        form[name + MASK], parts = mask, {"instances": parts.get("instances")}
                if parts and all(isinstance(ticked, bool) for ticked in parts.values()):
                    form |= {f"{name}.{spell(option)}": parts[option] for option in parts}
                elif key := next((key for key in ELEMENTS if key in parts), None):
                    form[name] = parts[key]
                    elements.append(name)
                else:
                    form[name] = value
    return {name: spell(value) for name, value in form.items()}, elements


def _with_mask(instances: str | None, mask: str | None) -> str | None:
    """Segmentation gives one picture of all that was painted, which its first mark keeps."""
    painted = [{}] if instances is None else objects(parse(instances))
    if not (mask and painted):
        return instances
    return spell([painted[0] | {"mask": mask}, *painted[1:]])


def _with_buttons_joined(
    answers: dict[str, pl.Series], is_packed: bool, source: Source
) -> dict[str, pl.Series]:
    """Buttons and boxes come as a true or false column each, such as `mood.happy`, `mood.sad`."""
    named = questions.asked_for(answers, source)
    fields: dict[str, list[str]] = defaultdict(list)
    for name, cells in answers.items():
        is_flags = cells.count() and cells.str.to_lowercase().is_in(["true", "false"]).all()
        if "." in name and is_flags and not ELEMENT_COLUMN.search(name):
            fields[name.partition(".")[0]] += [name] * (name not in named)
    groups = {
        field: {box: box.partition(".")[2] for box in boxes}
        for field, boxes in fields.items()
        if len(boxes) > 1
    }
    lone = [boxes[0] for boxes in fields.values() if len(boxes) == 1]
    for name, buttons in _lone_groups(lone, is_packed).items():
        groups[name + "_" * (name in groups or name in answers)] = buttons
    for question, buttons in groups.items():
        answers[question] = _ticked({label: answers.pop(box) for box, label in buttons.items()})
    return answers


def _lone_groups(boxes: list[str], is_packed: bool) -> dict[str, dict[str, str]]:
    """Each button of a radio group is a field of its own, so only their names tell the groups."""
    parts = {box: box.partition(".")[::2] for box in boxes}
    stems = {box: BUTTON_ENDING.sub("", field) for box, (field, _) in parts.items()}
    groups: dict[str, list[str]] = defaultdict(list)
    for box, stem in stems.items():
        groups[stem if stem and [*stems.values()].count(stem) > 1 else UNNAMED_GROUP].append(box)
    labelled = {}
    for name, group in groups.items():
        fields, options = zip(*map(parts.__getitem__, group), strict=True)
        if len(group) > 1:
            labels = options if len(set(options)) == len(options) else fields
            labelled[name] = dict(zip(group, labels, strict=True))
        elif is_packed:
            labelled[fields[0]] = {group[0]: options[0]}
    return labelled


def _ticked(buttons: dict[str, pl.Series]) -> pl.Series:
    flags = [pl.lit(cells.str.to_lowercase() == "true") for cells in buttons.values()]
    ticks = [pl.when(flag).then(pl.lit(label)) for flag, label in zip(flags, buttons, strict=True)]
    return as_text(pl.select(pl.concat_list(ticks).list.drop_nulls()).to_series())
