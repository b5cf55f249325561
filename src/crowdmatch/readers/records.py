"""JSON: an object per line, or one list of objects."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, broken_lines, column_names, numbered
from crowdmatch.readers.cells import spell
from crowdmatch.readers.decoding import whole_lines
from crowdmatch.readers.source import Source

MAX_DOCUMENT_BYTES = 512 * 2**20
MAX_PIECE_CELLS = 50_000_000
DOCUMENT_PIECE_ROWS = 20_000
DECODER = json.JSONDecoder(strict=False)

Record = dict[str, Any]


def read_json(text: Iterator[bytes], source: Source) -> Iterator[Block]:
    start = next(text, b"")
    pieces = chain([start], text)
    first_line = start.lstrip().partition(b"\n")[0].strip()
    if first_line.startswith(b"[") or first_line == b"{":
        yield from _read_document(pieces, source)
        return
    line = 1
    for piece in whole_lines(pieces, source):
        yield _parse_regular(piece, line, source) or _parse_irregular(piece, line, source)
        line += piece.count(b"\n")


def parse(text: str | None) -> Any:
    """The JSON value, or None if the text holds none."""
    try:
        return DECODER.decode(text or "null")
    except (ValueError, RecursionError):
        return None


def _read_document(pieces: Iterable[bytes], source: Source) -> Iterator[Block]:
    text = bytearray()
    for piece in pieces:
        text += piece
        if len(text) > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES // 2**20
            raise source.error(
                f"it is one JSON list of over {limit} MB; split it, or use JSON Lines"
            )
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise source.damaged(error) from None
    items = document if isinstance(document, list) else [document]
    for start in range(0, len(items), DOCUMENT_PIECE_ROWS):
        rows = enumerate(items[start : start + DOCUMENT_PIECE_ROWS], start + 1)
        yield _block(((row, item, item) for row, item in rows), source)


def _parse_regular(piece: bytes, first_line: int, source: Source) -> Block | None:
    """The cells, if each line is a flat object with no keys but those of the first."""
    first = parse(piece[: piece.find(b"\n")].decode())
    if not isinstance(first, dict) or not first or b"[" in piece or b'" :' in piece:
        return None
    names = column_names([spell(key) or "" for key in first], source)
    known_keys = sum(piece.count(f'"{name}":'.encode()) for name in names)
    if names != list(first) or known_keys != piece.count(b'":'):
        return None
    try:
        cells = pl.read_ndjson(piece, schema=dict.fromkeys(names, pl.String))
    except pl.exceptions.PolarsError:
        return None
    if source.tells_absent_keys and b"null" in piece:
        if known_keys != cells.height * cells.width:
            return None
        cells = cells.fill_null("")
    return Block(numbered(cells, first_line)) if cells.height == piece.count(b"\n") else None


def _parse_irregular(piece: bytes, first_line: int, source: Source) -> Block:
    lines = enumerate(piece.decode().split("\n"), first_line)
    return _block(
        ((line, parse(text.rstrip(", \t")), text) for line, text in lines if text.strip()), source
    )


def _block(items: Iterable[tuple[int, object, object]], source: Source) -> Block:
    """From each item's line, its value and what to show if that is no object."""
    records: dict[int, Record] = {}
    broken = []
    for line, item, shown in items:
        if isinstance(item, dict):
            records[line] = item
        else:
            broken.append((line, "it is not a JSON object", spell(shown) or ""))
    keys = list(dict.fromkeys(chain.from_iterable(records.values())))
    names = column_names([spell(key) or "" for key in keys], source)
    if len(keys) * len(records) > MAX_PIECE_CELLS:
        raise source.error(f"its objects have {len(keys):,} different keys, which is too many")
    if source.tells_absent_keys:
        records = {line: {k: spell(v) or "" for k, v in r.items()} for line, r in records.items()}
    cells = [
        pl.Series(name, [spell(record.get(key)) for record in records.values()], pl.String)
        for name, key in zip(names, keys, strict=True)
    ]
    return Block(
        pl.DataFrame([*cells, pl.Series(LINE, [*records], pl.UInt32)]), broken_lines(broken)
    )
