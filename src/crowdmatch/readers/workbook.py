"""Excel workbooks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedIOBase
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from crowdmatch.readers.blocks import Block, column_names, numbered
from crowdmatch.readers.cells import as_text
from crowdmatch.readers.headers import HEADER_SEARCH_ROWS, familiarity, find_header, key
from crowdmatch.readers.source import Source, listed
from crowdmatch.schemas import INPUTS

MAX_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 50_000_000
EXCEL_DIGITS = 15
LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')


def read_workbook(stream: BufferedIOBase, source: Source) -> Iterator[Block]:
    """The sheets that are named after a table, and of the others those that look most like data."""
    try:
        _check_size(stream, source)
        stream.seek(0)
        book = fastexcel.read_excel(stream.read())
        sheets = {name: _read_sheet(book, name, source) for name in book.sheet_names}
    except (BadZipFile, fastexcel.FastExcelError, NotImplementedError, RuntimeError) as error:
        raise source.damaged(error) from None
    filled = {name: block for name, block in sheets.items() if block is not None}
    if len(filled) == 1:
        filled = {name: replace(block, table=None) for name, block in filled.items()}
    unnamed = [block for block in filled.values() if block.table is None]
    best = max(unnamed, key=lambda b: familiarity(b.headings, source.settings), default=None)
    if best and len(unnamed) < len(filled) and not familiarity(best.headings, source.settings):
        best = None
    wanted = {
        name: block
        for name, block in filled.items()
        if block.table or (best and set(block.headings) == set(best.headings))
    }
    if skipped := [name for name in filled if name not in wanted]:
        source.note(f"the sheets {listed(wanted)} were read, and not {listed(skipped)}")
    yield from wanted.values()


def _check_size(stream: BufferedIOBase, source: Source) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner would fill the memory."""
    with ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise source.error("it unpacks to over 1 GB; save it as CSV")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = LAST_CELL.search(part.read(4096))
            if corner and _column_number(corner[1]) * int(corner[2]) > MAX_SHEET_CELLS:
                raise source.error(f"a sheet spans over {MAX_SHEET_CELLS:,} cells; save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _read_sheet(book: fastexcel.ExcelReader, name: str, source: Source) -> Block | None:
    text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    if text.is_empty():
        return None
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    grid = pl.DataFrame([_with_all_digits(*pair) for pair in zip(text, numbers, strict=True)])
    top = grid.head(HEADER_SEARCH_ROWS).fill_null("").rows()
    place = find_header(top, source.settings)
    cells = grid.slice(place + 1)
    cells.columns = column_names(top[place], source)
    table = key(name) if key(name) in INPUTS else None
    return Block(numbered(cells, place + 2), header_line=place + 1, table=table)


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a number is cut to nine decimals."""
    was_cut = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return as_text(numbers.round_sig_figs(EXCEL_DIGITS)).zip_with(was_cut, text).alias(text.name)
