"""From a file's bytes to blocks of cells, by the format that its name gives."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BufferedIOBase
from typing import Any, BinaryIO, cast

import polars as pl

from crowdmatch.readers.blocks import (
    BLOCK_ROWS,
    LINE,
    Block,
    column_names,
    gathered,
    heading,
    numbered,
    without_lines,
)
from crowdmatch.readers.cells import as_text
from crowdmatch.readers.decoding import read_text
from crowdmatch.readers.delimited import read_delimited
from crowdmatch.readers.names import SUFFIXES, compression_of, suffix_of
from crowdmatch.readers.records import read_json
from crowdmatch.readers.source import Source

TEXT_FORMATS: dict[str, Callable[[Iterator[bytes], Source], Iterator[Block]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
}
UNPACKERS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WITH_REAL_NUMBERS = (*JSON_SUFFIXES, ".xlsx")
"""Formats whose numbers reach the typing as text, always with a decimal point."""
OTHER_SIGNATURES = (b"PK\x03\x04", b"PAR1\x15", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")
"""How zip, Parquet, gzip and old Excel files begin."""
DAMAGE = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, RecursionError)
PARQUET_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_blocks(stream: BufferedIOBase, source: Source) -> Iterator[Block]:
    """The whole file, without its blank rows and repeated headers."""
    pieces = read_pieces(stream, source)
    for block in gathered(pieces) if suffix_of(source.name) in TEXT_FORMATS else pieces:
        yield replace(block, cells=_without_filler(block, source))


def read_pieces(stream: BufferedIOBase, source: Source) -> Iterator[Block]:
    suffix = suffix_of(source.name)
    if suffix not in SUFFIXES:
        raise source.error(f"its name should end in one of {', '.join(SUFFIXES)}, or those and .gz")
    try:
        if compression := compression_of(source.name):
            stream = UNPACKERS[compression](stream)
        signature = stream.read(8)
        stream.seek(0)
        if not signature:
            return
        if suffix == ".parquet":
            yield from _read_parquet(stream, source)
        elif suffix == ".xlsx":
            from crowdmatch.readers.workbook import read_workbook

            yield from read_workbook(stream, source)
        elif signature.startswith(OTHER_SIGNATURES):
            raise source.error("it is not text, but a workbook, archive or Parquet file; rename it")
        else:
            yield from TEXT_FORMATS[suffix](read_text(stream, source), source)
    except DAMAGE as error:
        raise source.damaged(error) from None


def _read_parquet(stream: BufferedIOBase, source: Source) -> Iterator[Block]:
    try:
        table = pl.scan_parquet(cast(BinaryIO, stream))
        for start in range(0, table.select(pl.len()).collect().item(), BLOCK_ROWS):
            cells = table.slice(start, BLOCK_ROWS).collect()
            cells.columns = column_names(cells.columns, source)
            yield Block(numbered(cells, start + 1))
    except PARQUET_DAMAGE as error:
        raise source.damaged(error) from None


def _without_filler(block: Block, source: Source) -> pl.DataFrame:
    """Files that were joined end to end repeat their header, and must keep its order."""
    headings = list(map(heading, block.headings))
    suspects = block.cells
    for name in block.headings:
        text = as_text(suspects[name])
        is_filler = text.is_null() | text.is_in(headings)
        if not is_filler.any():
            return block.cells
        suspects = suspects.with_columns(text).filter(is_filler)
    is_blank = pl.all_horizontal(pl.lit(True), *(pl.col(n).is_null() for n in block.headings))
    cells = without_lines(block.cells, suspects.filter(is_blank)[LINE])
    names = [name for name in block.headings if name == heading(name)]
    # In a wide table, users called 0 and 1 may well answer 0 and 1.
    if all(name.isdigit() or len(name) == 1 for name in names):
        return cells
    repeats = []
    for line, *row in suspects.select(LINE, *names).drop_nulls().iter_rows():
        if row == names:
            repeats.append(line)
        elif set(row) == set(names):
            raise source.error(f"line {line} repeats the header in another order; split it there")
    return without_lines(cells, pl.Series(repeats, dtype=pl.UInt32))
