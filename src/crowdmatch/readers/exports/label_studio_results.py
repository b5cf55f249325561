"""The answers in the `result` of a Label Studio annotation or prediction."""

from collections import defaultdict
from typing import Any

from crowdmatch.readers.cells import CHOICE_SEPARATOR, spell
from crowdmatch.readers.exports.annotations import objects
from crowdmatch.readers.exports.marks import is_position, mark
from crowdmatch.readers.lists import shape_of
from crowdmatch.readers.records import Record

VALUE_KEYS = {"textarea": "text", "pairwise": "selected"}
"""Other controls keep their answer under their own name."""
SINGLE_VALUES = ("rating", "number", "pairwise", "datetime", "textarea")
"""Where these are left empty there is no answer. For any other control it is "nothing here"."""
PERCENTAGES = {
    "original_width": ("x", "width", "radiusX"),
    "original_height": ("y", "height", "radiusY"),
}
DECIMALS = 3


def answers(results: Any, data: Any) -> list[Record]:
    """A row for each control that was used."""
    results = [result for result in objects(results) if isinstance(result.get("value"), dict)]
    rows: dict[str | None, Record] = defaultdict(lambda: {"value": []})
    for result in results:
        control, value = str(result.get("type")).lower(), result["value"]
        given = _given(value.get(VALUE_KEYS.get(control, control)))
        is_drawn = shape_of(value) is not None
        # A bare rectangle that another control labels is kept there, with its position.
        if not given and is_drawn and _is_shared(result.get("id"), results):
            continue
        if not given and not is_drawn and VALUE_KEYS.get(control, control) not in value:
            continue
        row = rows[spell(result.get("from_name"))]
        row["control_type"] = control
        row["value"] += [_mark(result, control, given)] if is_drawn else given
        if is_drawn and (text := _marked_text(value, data)):
            row["marked_text"] = text
    return [row | {"question": name, "value": _whole(row)} for name, row in rows.items()]


def _is_shared(region: Any, results: list[Record]) -> bool:
    return bool(region) and sum(result.get("id") == region for result in results) > 1


def _given(picked: Any) -> list[Any]:
    """A taxonomy gives each choice with its ancestors."""
    items = picked if isinstance(picked, list) else [picked]
    return [" > ".join(map(str, x)) if isinstance(x, list) else x for x in items if x is not None]


def _whole(row: Record) -> Any:
    items = row["value"]
    if row["control_type"] in SINGLE_VALUES and len(items) < 2 and not objects(items):
        return next(iter(items), None)
    return items


def _mark(result: Record, control: str, labels: list[Any]) -> Record:
    """Positions in an image are percentages, and become pixels where its size is known."""
    drawn = {k: v for k, v in result["value"].items() if k != VALUE_KEYS.get(control, control)}
    drawn["label"] = CHOICE_SEPARATOR.join(filter(None, map(spell, labels)))
    drawn["rotation"] = drawn.get("rotation") or None
    if control.startswith("keypoint"):
        drawn.pop("width", None)  # The size of the dot on the screen.
    if "x" in drawn or "points" in drawn:
        sizes = [result.get(name, drawn.pop(name, None)) for name in PERCENTAGES]
        is_sized = all(is_position(size) and size > 0 for size in sizes)
        drawn |= _in_pixels(drawn, sizes) if is_sized else {"unit": "percent"}
    return mark(drawn)


def _in_pixels(drawn: Record, sizes: list[float]) -> Record:
    def scaled(percent: Any, size: float) -> Any:
        return round(percent * size / 100, DECIMALS) if is_position(percent) else percent

    pixels = {
        name: scaled(drawn[name], size)
        for names, size in zip(PERCENTAGES.values(), sizes, strict=True)
        for name in names
        if name in drawn
    }
    if isinstance(corners := drawn.get("points"), list):
        pixels["points"] = [
            list(map(scaled, c, sizes)) if isinstance(c, list) else c for c in corners
        ]
    return pixels


def _marked_text(span: Record, data: Any) -> str | None:
    """Of the task's fields, the one that a span counts its characters in."""
    start, end, words = span.get("start"), span.get("end"), span.get("text")
    if not (isinstance(data, dict) and isinstance(start, int) and isinstance(end, int)):
        return None
    texts = (text for text in data.values() if isinstance(text, str))
    return next((text for text in texts if text[start:end] == words), None)
