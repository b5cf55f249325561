"""CSV and its relatives, parsed by Arrow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from crowdmatch.readers.blocks import LINE, UNNAMED, Block, broken_lines, column_names
from crowdmatch.readers.decoding import MAX_ROW_BYTES, whole_lines
from crowdmatch.readers.headers import HEADER_SEARCH_ROWS, SURE_HEADINGS, familiarity, find_header
from crowdmatch.readers.quoting import RowText, whole_rows
from crowdmatch.readers.source import Source

SEPARATORS = ",\t;|"
HEADER_SEARCH_BYTES = 2**20
MAX_FIELDS = 100_000
# MTurk leaves these columns off the end of a row when they are empty.
MAY_BE_LEFT_OFF = (UNNAMED, "answer.", "approve", "reject")


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    line: int
    """Its last line."""
    has_title: bool

    @property
    def fewest_fields(self) -> int:
        needed = [not name.lower().startswith(MAY_BE_LEFT_OFF) for name in self.names]
        return max((place for place, need in enumerate(needed, start=1) if need), default=0)


def read_delimited(text: Iterator[bytes], source: Source) -> Iterator[Block]:
    pieces = whole_lines(text, source)
    start = next(pieces, b"")
    if not start or start.isspace():
        if any(piece.strip() for piece in pieces):
            raise source.error("it starts with megabytes of blank lines")
        return
    header = _find_header(start, source)
    line, held = header.line + 1, b""
    for piece in chain([start.split(b"\n", header.line)[-1]], pieces):
        rows = whole_rows(held + piece, line, header.separator, len(held) < MAX_ROW_BYTES)
        yield _block(rows, header, source)
        line, held = rows.lines[-1], rows.unfinished
    if held:
        yield _block(whole_rows(held, line, header.separator), header, source)


def _find_header(start: bytes, source: Source) -> Header:
    header = _likeliest_header(start[: start.find(b"\n") + 1], source)
    if familiarity(header.names, source.settings) < SURE_HEADINGS:
        end = start.find(b"\n", HEADER_SEARCH_BYTES) + 1 or len(start)
        top = start[:end].split(b"\n", HEADER_SEARCH_ROWS)[:-1]
        header = _likeliest_header(b"\n".join([*top, b""]), source)
    if header.has_title:
        source.note(f"the header is on line {header.line}, and what is above it was skipped")
    return header


def _likeliest_header(top: bytes, source: Source) -> Header:
    """The separator is the one that gives the most known headings, or else the most cells."""

    def merit(header: Header) -> tuple[int, int]:
        return familiarity(header.names, source.settings), len(header.names)

    present = [separator for separator in SEPARATORS if separator.encode() in top]
    best = max((_header_with(separator, top, source) for separator in present or ","), key=merit)
    # Any heading or title splits at its spaces, so those count only when nothing else does.
    if len(best.names) == 1 and merit(spaced := _header_with(" ", top, source))[0] > 1:
        return spaced
    return best


def _header_with(separator: str, top: bytes, source: Source) -> Header:
    width = top.count(separator.encode(), 0, top.find(b"\n")) + 1
    groups = _parse(whole_rows(top, 1, separator), separator, width, source)
    found = sorted(row for group in groups for row in group.iter_rows())
    rows = [[cell or "" for cell in row[1:]] for row in found]
    place = find_header(rows, source.settings)
    has_title = any(cell.strip() for row in rows[:place] for cell in row)
    last_line = found[place][0] + "".join(rows[place]).count("\n")
    return Header(separator, column_names(rows[place], source), last_line, has_title)


def _block(rows: RowText, header: Header, source: Source) -> Block:
    """A row may have empty fields to spare, or lack those that are often left off."""
    width, broken = len(header.names), list(rows.broken)
    cells, *others = _parse(rows, header.separator, width, source)
    for group in others:
        _, *fields = group.columns
        spare = pl.concat_str(pl.lit(""), *fields[width:], ignore_nulls=True)
        fits = (spare.str.strip_chars() == "") & (len(fields) >= header.fewest_fields)
        cells = pl.concat([cells, group.filter(fits).drop(fields[width:])], how="diagonal")
        reason = f"the header has {width} fields, and this row {len(fields)}"
        for line, *row in group.remove(fits).fill_null("").iter_rows():
            if "".join(row).strip():
                broken.append((line, reason, header.separator.join(c.lstrip(" ") for c in row)))
    cells.columns = [LINE, *header.names]
    return Block(cells.sort(LINE) if others else cells, broken_lines(sorted(broken)), header.line)


def _parse(rows: RowText, separator: str, width: int, source: Source) -> Iterator[pl.DataFrame]:
    """`LINE` and the cells of the rows that have `width` fields, then of each other width."""
    import pyarrow as pa
    from pyarrow import csv

    if width > MAX_FIELDS:
        raise source.error(f"it has a line of {width:,} fields")
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    types = dict.fromkeys(map(str, range(width)), pa.string())
    table = csv.read_csv(
        pa.BufferReader(rows.text or b"\n"),
        csv.ReadOptions(use_threads=False, block_size=len(rows.text) + 1, column_names=[*types]),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True
        ),
        memory_pool=pa.system_memory_pool(),  # Arrow's own would keep what we have freed.
    )
    lines = rows.lines
    if others:
        lines = lines.clone().scatter(sorted(chain(*others.values())), None).drop_nulls()
    cells = pl.DataFrame(table if rows.text else table[:0])
    yield cells.insert_column(0, lines.head(cells.height).alias(LINE))
    for other, texts in others.items():
        group = RowText("\n".join([*texts.values(), ""]).encode(), rows.lines.gather([*texts]))
        yield from _parse(group, separator, other, source)
