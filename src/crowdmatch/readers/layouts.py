"""Tell from its columns how a file is laid out, and turn its blocks into our tables."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import polars as pl

from crowdmatch.readers import review_sheet, wide
from crowdmatch.readers.blocks import LINE, UNNAMED, Block, heading
from crowdmatch.readers.exports import PLAINLY_NAMED, find_platform, forms
from crowdmatch.readers.headers import could_be, is_spelled_out, match_columns, missing_columns
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, listed
from crowdmatch.schemas import ANSWERS, EVENTS, INPUTS, TASKS, Table

PANDAS_INDEX = ("Unnamed: ", "__index_level_")


def names_itself(headings: Sequence[str]) -> bool:
    """Whether the columns alone say what a file is, whatever it is called."""
    return review_sheet.is_sheet(headings) or find_platform(headings) is not None


def to_parts(blocks: Iterator[Block], table: str | None, source: Source) -> Iterator[Part]:
    for named_table, run in groupby(blocks, lambda block: block.table):
        yield from _laid_out(run, named_table or table, source)


def _laid_out(blocks: Iterator[Block], table: str | None, source: Source) -> Iterator[Part]:
    first = next(blocks)
    blocks = chain([first], blocks)
    is_ours = is_spelled_out(first.headings, ANSWERS, source.settings)
    if not is_ours and review_sheet.is_sheet(first.headings):
        return (review_sheet.reviews(block, source) for block in blocks)
    platform = None if is_ours else find_platform(first.headings)
    if platform in PLAINLY_NAMED and could_be(first.headings, ANSWERS, source.settings):
        platform = None
    if platform and platform is not forms:
        return platform.read(blocks, source)
    if table in (None, ANSWERS.name) and _is_form(first, platform is forms, source):
        return forms.read(blocks, source)
    spec = INPUTS[table] if table else _table_shown(first, source)
    if spec is ANSWERS and wide.is_wide(first, source):
        return chain.from_iterable(wide.unpivot(block, source) for block in blocks)
    return (_renamed(block, spec, source) for block in blocks)


def _is_form(block: Block, has_questions: bool, source: Source) -> bool:
    """Without questions for headings, it takes a first column of people and answers alike."""
    if source.settings.wide or not block.headings:
        return False
    ours = match_columns(block.headings, ANSWERS, source)
    if has_questions or ours.keys() & {"task_id", "value"}:
        return not ours.keys() & {"task_id", "value"}
    columns = forms.question_columns(block.headings, source)
    return forms.names_people(block.headings, source) and wide.are_peers(block.cells, columns)


def _table_shown(block: Block, source: Source) -> Table:
    """Answers, unless the columns can only be events."""
    for table in (ANSWERS, EVENTS):
        if not missing_columns(match_columns(block.headings, table, source), table):
            return table
    return ANSWERS


def _renamed(block: Block, table: Table, source: Source) -> Part:
    if not block.headings:
        return Part(table.name, block.cells, block.broken)
    matches = match_columns(block.headings, table, source)
    if missing := missing_columns(matches, table):
        raise source.error(_advice(missing, block, table))
    columns = {ours: pl.col(theirs) for ours, theirs in matches.items()}
    if table is TASKS:
        columns |= _attributes([name for name in block.headings if name not in matches.values()])
    return Part(table.name, block.cells.select(LINE, **columns), block.broken)


def _attributes(names: list[str]) -> dict[str, pl.Expr]:
    """An attribute such as `line` gets an underscore, to keep clear of the columns that we add."""
    return {
        heading(name) + "_" * (name in TASKS.read_schema): pl.col(name)
        for name in names
        if name == heading(name) and not name.startswith(PANDAS_INDEX)
    }


def _advice(missing: list[str], block: Block, table: Table) -> str:
    found = listed(heading(name) for name in block.headings if not name.startswith(UNNAMED))
    advice = (
        f"{table.name} need the column{'s' * (len(missing) > 1)} {listed(missing)}, and it has "
        f"{found}; map yours with the setting 'columns', as in --columns your_name={missing[0]}"
    )
    if table is ANSWERS and {"user_id", "value"} <= set(missing):
        return f"{advice}, or use --wide if each column is a user"
    return advice
