"""Numbers as people write them: decimal commas, thousands marks, currency signs."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

Mark = Literal["point", "comma", "unknown"]

_SPACE = r"[ '\u{a0}\u{202f}\u{2009}\u{2019}]"
_LEAD = r"^[-+]?[1-9][0-9]{0,2}"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
WITH_POINT = (
    rf"{_LEAD}(?:,[0-9]{{3}})+(?:\.[0-9]+)?$|{_LEAD}(?:{_SPACE}[0-9]{{3}})+\.[0-9]+$"
    rf"|^[-+]?[0-9]*\.[0-9]+{_EXPONENT}$"
)
WITH_COMMA = (
    rf"{_LEAD}(?:\.[0-9]{{3}}){{1,2}}$|{_LEAD}(?:(?:\.|{_SPACE})[0-9]{{3}})+,[0-9]+$"
    rf"|^[-+]?[0-9]+,[0-9]+{_EXPONENT}$"
)
SPACED = rf"{_LEAD}(?:{_SPACE}[0-9]{{3}})+$"
EITHER_WAY = rf"{_LEAD}[.,][0-9]{{3}}$"
LIST_OF_CODES = r"^[0-9]{1,2}(?:,[0-9]{1,2}){2,}$"
NOT_PLAIN = rf"^[-+\u{{2212}}]?[0-9.]*(?:,|{_SPACE}|\.[0-9]+\.)[0-9]|^\u{{2212}}"
CURRENCY = r"\s*(?:[A-Z]{0,2}\p{Sc}|\b[A-Z]{3}\b)\s*"


def bare(text: pl.Series, *, is_money: bool = False) -> pl.Series:
    text = text.str.replace(r"^\u{2212}([0-9])", "-$1")
    return text.str.replace_all(CURRENCY, "") if is_money else text


def mark_shown(columns: Iterable[pl.Series]) -> Mark | None:
    """The decimal mark that these cells show. None if they show neither."""
    point = comma = False
    for text in columns:
        telling = text.filter(~text.str.contains(EITHER_WAY))
        point |= telling.str.contains(WITH_POINT).any()
        comma |= telling.str.contains(WITH_COMMA).any()
    if point and comma:
        return "unknown"
    return "point" if point else "comma" if comma else None


def with_plain_numbers(text: pl.Series, mark: Mark | None) -> pl.Series:
    """Numbers respelled so that a float cast reads them. Other text is left alone."""
    cell = pl.first()
    from_point = cell.str.replace_all(rf",|{_SPACE}", "")
    from_comma = cell.str.replace_all(rf"\.|{_SPACE}", "").str.replace(",", ".", literal=True)
    has_comma = cell.str.contains(WITH_COMMA)
    if mark == "point":
        has_comma = pl.lit(False)
    elif mark != "comma":
        has_comma &= ~cell.str.contains(EITHER_WAY)
    respelled = (
        pl.when(has_comma)
        .then(from_comma)
        .when(cell.str.contains(f"{WITH_POINT}|{SPACED}"))
        .then(from_point)
        .otherwise(cell)
    )
    return text.to_frame().select(respelled).to_series()
