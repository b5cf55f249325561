"""CSV and its relatives.

Polars parses each piece of a file whose rows are all regular. Any other piece goes through the
`csv` module, which can say which line is at fault.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from crowdmatch.readers.blocks import (
    UNNAMED,
    Block,
    broken_lines,
    column_names,
    numbered,
    text_cells,
)
from crowdmatch.readers.decoding import MAX_ROW_BYTES, whole_lines
from crowdmatch.readers.headers import HEADER_SEARCH_ROWS, familiarity, find_header
from crowdmatch.readers.source import Source

SEPARATORS = ",\t;|"
HEADER_SEARCH_BYTES = 2**20
MAX_REGULAR_WIDTH = 200
MAX_RESCANS = 10
# MTurk leaves these columns off the end of a row when they are empty.
MAY_BE_LEFT_OFF = (UNNAMED, "answer.", "approve", "reject")


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    line: int
    has_title: bool

    @property
    def fewest_fields(self) -> int:
        needed = [not name.lower().startswith(MAY_BE_LEFT_OFF) for name in self.names]
        return max((place for place, need in enumerate(needed, start=1) if need), default=0)


def read_delimited(text: Iterator[bytes], source: Source) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    pieces = whole_lines(text, source)
    start = next(pieces, b"")
    if not start.strip():
        if any(piece.strip() for piece in pieces):
            raise source.error("it starts with megabytes of blank lines")
        return
    header = _find_header(start, source)
    body = start.split(b"\n", header.line)[-1]
    line, held = header.line + 1, b""
    for piece in chain([body] if body else [], pieces, [b""]):
        is_last, piece = not piece, held + piece
        if (cells := _parse_regular(piece, header)) is not None:
            yield Block(numbered(cells, line), header_line=header.line)
            line, held = line + cells.height, b""
        else:
            block, held = _parse_irregular(piece, line, is_last, header, source)
            yield block
            line += piece.count(b"\n") - held.count(b"\n")


def _find_header(start: bytes, source: Source) -> Header:
    """The separator is the one that gives the most known headings, or else the most cells."""
    end = start.find(b"\n", HEADER_SEARCH_BYTES) + 1 or len(start)
    lines = _lines(start[:end], limit=HEADER_SEARCH_ROWS)

    def merit(header: Header) -> tuple[int, int]:
        return familiarity(header.names, source.settings), len(header.names)

    present = [separator for separator in SEPARATORS if start.find(separator.encode(), 0, end) >= 0]
    best = max((_header_with(separator, lines, source) for separator in present or ","), key=merit)
    # Any heading or title splits at its spaces, so those count only when nothing else does.
    if len(best.names) == 1 and merit(spaced := _header_with(" ", lines, source))[0] > 1:
        best = spaced
    if best.has_title:
        source.note(f"the header is on line {best.line}, and what is above it was skipped")
    return best


def _header_with(separator: str, lines: list[str], source: Source) -> Header:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    place = find_header(rows, source.settings)
    has_title = any(cell.strip() for row in rows[:place] for cell in row)
    return Header(separator, column_names(rows[place], source), ends[place], has_title)


def _parse_regular(piece: bytes, header: Header) -> pl.DataFrame | None:
    """The cells, if each line is a row with the right number of well-quoted fields."""
    if len(header.names) not in range(2, MAX_REGULAR_WIDTH) or piece[:1] in (b"", b"\n"):
        return None
    if b'"' in piece and not _is_regular(piece, header):
        return None
    schema = dict.fromkeys(header.names, pl.String)
    try:
        cells = pl.read_csv(piece, has_header=False, separator=header.separator, schema=schema)
    except (pl.exceptions.PolarsError, OSError):
        return None
    # Polars refuses a long row, but pads a short one with nulls.
    may_be_padded = b'"' not in piece and cells[header.names[-1]].has_nulls()
    return None if may_be_padded and not _is_regular(piece, header) else cells


def _is_regular(piece: bytes, header: Header) -> bool:
    separator = rf"\x{ord(header.separator):02x}"
    field = rf'(?:"(?:[^"\n]|"")*"|[^"\n{separator}]*)'
    rows = rf"\A(?:{field}(?:{separator}{field}){{{len(header.names) - 1}}}\n)*\z"
    return bool(pl.Series([piece]).cast(pl.String).str.contains(rows).item())


def _parse_irregular(
    piece: bytes, first_line: int, is_last: bool, header: Header, source: Source
) -> tuple[Block, bytes]:
    """The piece's rows, and the start of a row that goes on in the next piece."""
    lines = _lines(piece)
    width, fewest = len(header.names), header.fewest_fields
    rows, numbers, broken, held = [], [], [], b""
    for place, fields, is_open in _records(lines, header.separator, source):
        if is_open and not is_last and len(rest := "".join(lines[place:])) < MAX_ROW_BYTES:
            held = rest.encode()
            break
        if fields is None:
            broken.append((first_line + place, "a quote is not closed", lines[place]))
        elif len(fields) == width:
            rows.append(tuple(fields))
            numbers.append(first_line + place)
        elif not "".join(fields).strip():
            continue
        elif len(fields) >= fewest and not "".join(fields[width:]).strip():
            rows.append(tuple((fields + [""] * width)[:width]))
            numbers.append(first_line + place)
        else:
            reason = f"the header has {width} fields, and this row {len(fields)}"
            broken.append((first_line + place, reason, header.separator.join(fields)))
    cells = text_cells(rows, header.names, numbers)
    return Block(cells, broken_lines(broken), header.line), held


def _records(
    lines: list[str], separator: str, source: Source
) -> Iterator[tuple[int, list[str] | None, bool]]:
    """Each record's first line, its fields, and whether a quote is still open at the end.

    A stray quote spoils its own line only: reading starts again on the next.
    """
    place = rescanned = 0
    while place < len(lines):
        start = place
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for fields in reader:
                yield place, fields, False
                place = start + reader.line_num
        except csv.Error as error:
            rescanned += start + reader.line_num - place
            if rescanned > MAX_RESCANS * (len(lines) + HEADER_SEARCH_ROWS):
                raise source.error("too many of its quotes are never closed") from None
            is_paired = lines[place].count('"') % 2 == 0
            alone = csv.reader([lines[place]], delimiter=separator, skipinitialspace=True)
            yield place, next(alone) if is_paired else None, "end of data" in str(error)
            place += 1


def _lines(piece: bytes, limit: int = -1) -> list[str]:
    return [line + "\n" for line in piece.decode().split("\n", limit)[:-1]]
