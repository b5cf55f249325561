"""Where the rows of delimited text begin and end, given its quotes.

The parser knows no line numbers, and would let a stray quote swallow the rows after it.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from crowdmatch.readers.blocks import BrokenLine

IN_QUOTES = '(?:[^"]|"")*'


@dataclass(frozen=True)
class RowText:
    text: bytes
    lines: pl.Series
    """The line on which each row starts, and then the line after them."""
    broken: list[BrokenLine] = field(default_factory=list)
    """Lines with a stray quote. They are blank in `text`."""
    unfinished: bytes = b""
    """The start of a row that goes on in the next piece."""


def whole_rows(piece: bytes, first_line: int, separator: str, may_go_on: bool = False) -> RowText:
    mark = rf"\x{ord(separator):02x}"
    if separator != " " and (b'"' not in piece or _has_a_row_per_line(piece, mark)):
        end = first_line + np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n"))
        return RowText(piece, pl.Series(np.arange(first_line, end + 1, dtype=np.uint32)))
    bare, quoted = rf"[^\n{mark}]*", f' *"{IN_QUOTES}"'
    cut_off = rf' *"{IN_QUOTES}\z|' * may_go_on
    # A quote that is not closed at the end of a field counts as text here, and so ends on its line.
    any_field = f"(?:{quoted} *|{cut_off}{bare})"
    closed_field = rf'(?:{quoted}(?:[^"\n{mark}]{bare})?| *(?:[^ "\n{mark}]{bare})?)'
    rows = _as_series(piece).str.extract_all(rf"{any_field}(?:{mark}{any_field})*(?:\n|\z)")[0]
    rows = rows.filter(rows != "")
    is_open = ~rows.str.contains(rf"\A{closed_field}(?:{mark}{closed_field})*\n\z")
    unfinished = b""
    if may_go_on and is_open.tail(1).any():
        unfinished, rows, is_open = rows[-1].encode(), rows.head(-1), is_open.head(-1)
    heights = rows.str.count_matches("\n", literal=True)
    lines = pl.Series([first_line], dtype=pl.UInt32).append(heights).cum_sum()
    broken = [(lines[row], "a quote is not closed", rows[row]) for row in is_open.arg_true()]
    rows = rows.set(is_open, "\n")
    if separator == " " or b' "' in piece:
        rows = _without_indents(rows, mark, only_before='"' * (separator != " "))
    return RowText(rows.str.join("").item().encode(), lines, broken, unfinished)


def _has_a_row_per_line(piece: bytes, mark: str) -> bool:
    plain_field = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
    return bool(_as_series(piece).str.contains(rf"\A(?:{plain_field}[\n{mark}])*\z").item())


def _as_series(piece: bytes) -> pl.Series:
    return pl.Series([piece]).cast(pl.String)


def _without_indents(rows: pl.Series, mark: str, only_before: str) -> pl.Series:
    """The parser takes a quote after a space for text, and two spaces for an empty field."""
    indented = rows.str.contains(rf"(\A|{mark}) +{only_before}").arg_true()
    trimmed = rows.gather(indented).str.replace_all(rf'(\A|{mark}) *("{IN_QUOTES}")?', "$1$2")
    return rows.scatter(indented, trimmed)
