"""A value's text as every kind may read it: as it was given, or as a label."""

from typing import TypedDict

import polars as pl

from crowdmatch.readers.cells import CHOICE_SEPARATOR, spell
from crowdmatch.readers.lists import NOTHING_HERE, parse_list, shape_of
from crowdmatch.readers.slices import in_slices

UNLABELLED: dict[str | None, str] = {
    "boxes": "box",
    "points": "point",
    "spans": "span",
    "shapes": "shape",
}


def read_texts(texts: pl.Series) -> pl.DataFrame:
    """Each `text` beside the `label` that it stands for, and whether it is `drawn`.

    A list's label is its choices, sorted and joined by bars. A drawing's is its marks' labels.
    """
    label, drawn = texts, pl.repeat(False, len(texts), eager=True)
    places = (texts.str.starts_with("[") | texts.str.starts_with("{")).arg_true()
    if len(places):
        labels, are_drawn = zip(*map(_read_list, texts.gather(places)), strict=True)
        label, drawn = texts.clone().scatter(places, labels), drawn.scatter(places, are_drawn)
    return pl.DataFrame({"text": texts, "label": label, "drawn": drawn})


def _read_list(text: str) -> tuple[str, bool]:
    items = parse_list(text)
    if items is None:
        return text, False
    marks = [item for item in items if isinstance(item, dict)]
    named = {
        spell(mark.get("label")) or UNLABELLED.get(shape_of(mark)) or spell(mark) for mark in marks
    }
    plain = [spell(item) for item in items if not isinstance(item, dict)]
    choices = sorted(filter(None, (name.strip() for name in [*named, *plain] if name)))
    return CHOICE_SEPARATOR.join(choices) or NOTHING_HERE, any(map(shape_of, marks))


def label_key(text: pl.Series) -> pl.Series:
    """Equal for labels that differ only in case, padding, Unicode form or the order of choices."""
    return pl.concat(map(_label_key, in_slices(text)))


def _label_key(text: pl.Series) -> pl.Series:
    def choice(cell: pl.Expr) -> pl.Expr:
        return cell.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")

    keys = text.to_frame().select(choice(pl.first().str.normalize("NFC").str.to_lowercase()))
    key = keys.to_series()
    several = key.str.contains(CHOICE_SEPARATOR, literal=True).arg_true()
    choices = key.gather(several).str.split(CHOICE_SEPARATOR).list.eval(choice(pl.element()))
    return key.scatter(several, choices.list.sort().list.join(CHOICE_SEPARATOR))


class Vote(TypedDict):
    label: str
    answers: int
    weight: float


def count_votes(answers: pl.DataFrame) -> list[Vote]:
    """Of one task's `contributions`, each label's, the commonest first."""
    weight = pl.col("weight").sum().cast(pl.Float64).round(4)
    votes = answers.drop_nulls("label").group_by("label").agg(answers=pl.len(), weight=weight)
    ranked = votes.sort("answers", "weight", "label", descending=[True, True, False])
    return [Vote(label=label, answers=n, weight=share) for label, n, share in ranked.iter_rows()]
