"""A file's cells under its own headings, before anything is known of their meaning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from crowdmatch.readers.batch import NO_REJECTS, REJECT_SCHEMA
from crowdmatch.readers.source import Source

BLOCK_ROWS = 250_000
BLOCK_CELLS = 4_000_000
BLOCK_BYTES = 128 * 2**20
MAX_COLUMNS = 20_000
MAX_REJECT_CHARACTERS = 1_000

# Names that no heading can take, because headings are stripped of padding.
LINE = " line"
UNNAMED = " column "
REPEAT = "\t"

BrokenLine = tuple[int, str, str]
"""A line's number, why it cannot be used, and its text."""


@dataclass(frozen=True, eq=False)
class Block:
    cells: pl.DataFrame
    """Consecutive rows, and their `LINE`."""
    broken: pl.DataFrame = field(default_factory=NO_REJECTS.clone)
    """Rejects for the lines that could not be split into cells."""
    header_line: int = 0
    table: str | None = None
    """The table that the file itself names, as a workbook does with a sheet."""

    @property
    def headings(self) -> list[str]:
        return [name for name in self.cells.columns if name != LINE]


def column_names(header: Sequence[str], source: Source) -> list[str]:
    """Distinct names for a header's cells. `heading` gives back what was written."""
    if len(header) > MAX_COLUMNS:
        raise source.error(f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}")
    names: dict[str, None] = {}
    for place, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"{UNNAMED}{place}"
        is_polars_pattern = name == "*" or name.startswith("^")
        names[f"{REPEAT}{place}{REPEAT}{name}" if name in names or is_polars_pattern else name] = (
            None
        )
    return list(names)


def heading(name: str) -> str:
    return name.rpartition(REPEAT)[2].strip()


def numbered(cells: pl.DataFrame, first_line: int = 1) -> pl.DataFrame:
    lines = pl.int_range(first_line, first_line + cells.height, dtype=pl.UInt32, eager=True)
    return cells.with_columns(lines.alias(LINE))


def without_lines(cells: pl.DataFrame, lines: pl.Series) -> pl.DataFrame:
    return cells.filter(~pl.col(LINE).is_in(lines.implode())) if len(lines) else cells


def broken_lines(lines: Iterable[BrokenLine]) -> pl.DataFrame:
    rows = [
        (line, why, text[:MAX_REJECT_CHARACTERS].strip(), None, None) for line, why, text in lines
    ]
    return pl.DataFrame(rows, REJECT_SCHEMA, orient="row") if rows else NO_REJECTS


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        cells=pl.concat([block.cells for block in blocks], how="diagonal"),
        broken=pl.concat([block.broken for block in blocks]),
    )


def gathered(pieces: Iterable[Block]) -> Iterator[Block]:
    """Small blocks put together until they are large enough to be typed efficiently."""
    waiting: list[Block] = []
    rows = size = 0.0
    for piece in pieces:
        waiting.append(piece)
        rows += piece.cells.height + piece.broken.height
        size += piece.cells.estimated_size() + piece.broken.estimated_size()
        if rows >= BLOCK_ROWS or rows * piece.cells.width >= BLOCK_CELLS or size >= BLOCK_BYTES:
            yield joined(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield joined(waiting)
