"""Read one local file."""

from collections.abc import Iterator
from pathlib import Path

from crowdmatch.readers.batch import Batch
from crowdmatch.readers.date_order import KnownDates
from crowdmatch.readers.formats import JSON_SUFFIXES, WITH_REAL_NUMBERS, read_blocks
from crowdmatch.readers.layouts import to_parts
from crowdmatch.readers.names import suffix_of
from crowdmatch.readers.parts import Part
from crowdmatch.readers.rows import type_rows
from crowdmatch.readers.source import Source
from crowdmatch.readers.spelling import Spelling
from crowdmatch.schemas import UPDATED_BY_COLUMN
from crowdmatch.settings import Settings


def read_file(
    path: Path,
    name: str,
    table: str | None,
    settings: Settings,
    known_dates: KnownDates | None = None,
) -> Iterator[Batch]:
    """The file's rows, in batches of about 250,000. A platform's export gives several tables.

    `name` gives the format and is what messages show. Without `table`, the columns decide.
    `known_dates` learns the dates of this file, and settles them by those of others.
    """
    source = Source(name, settings, table in UPDATED_BY_COLUMN and suffix_of(name) in JSON_SUFFIXES)
    spelling = Spelling(
        source,
        read_again=lambda: _parts(path, table, Source(name, settings)),
        has_real_numbers=suffix_of(name) in WITH_REAL_NUMBERS,
        known_dates=known_dates or KnownDates(),
    )
    for part in _parts(path, table, source):
        yield type_rows(part, spelling)


def _parts(path: Path, table: str | None, source: Source) -> Iterator[Part]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise source.error((error.strerror or "it cannot be opened").lower()) from None
    with stream:
        blocks = read_blocks(stream, source)
        filled = (block for block in blocks if block.cells.height or block.broken.height)
        parts = to_parts(filled, table, source)
        yield from (part for part in parts if part.cells.height or part.broken.height)
