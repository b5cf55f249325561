"""Exports whose rows carry their own questions, as JSON."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, broken_lines, text_cells
from crowdmatch.readers.cells import CHOICE_SEPARATOR, as_text, spell
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text
from crowdmatch.readers.exports.work import WORK_SCHEMA, Export, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import parse
from crowdmatch.readers.source import Source

Row = dict[str, Any]


def read_annotated(
    blocks: Iterator[Block],
    source: Source,
    columns: Callable[[Fields], Mapping[str, pl.Expr]],
    describe: Callable[[Row], Iterator[Row]],
    finish: Callable[[pl.DataFrame], pl.DataFrame],
) -> Iterator[Part]:
    """`describe` gives the work in one row of `columns`, and `finish` completes a block of it."""
    seen: set[str] = set()
    for block in blocks:
        rows = all_text(block).select(LINE, **columns(Fields(block.headings)))
        export = _export(rows, block.broken, describe)
        found = export.work["question"].drop_nulls().unique().to_list()
        seen.update(found)
        work = export.work
        if source.settings.questions:
            work = work.filter(
                pl.col("question").is_in(questions.asked_for(found, source)).fill_null(True)
            )
        yield from to_tables(replace(export, work=finish(work)), source)
    if source.settings.questions and not questions.asked_for(seen, source):
        raise questions.none_asked_for(sorted(seen), source)


def objects(value: Any) -> list[Row]:
    """The objects in a JSON list, and none if it is anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def one_answer(choices: list[Any]) -> str | None:
    return CHOICE_SEPARATOR.join(sorted(set(filter(None, map(spell, choices))))) or None


def shown(data: Any) -> str | None:
    """What the user was shown, as one text."""
    if not isinstance(data, dict):
        return None
    texts = {name: text for name in sorted(data) if (text := spell(data[name]))}
    return "\n".join(texts.values() if len(texts) == 1 else map(": ".join, texts.items()))


def _export(
    rows: pl.DataFrame, broken: pl.DataFrame, describe: Callable[[Row], Iterator[Row]]
) -> Export:
    work, lines, unreadable = [], [], []
    names = [name for name in WORK_SCHEMA if name != LINE]
    for row in rows.iter_rows(named=True):
        if not isinstance(annotations := parse(row["annotations"]), list):
            unreadable.append(
                (row[LINE], "its annotations are not a JSON list", row["annotations"] or "")
            )
            continue
        for piece in describe(row | {"annotations": objects(annotations)}):
            work.append(tuple(spell(piece.get(name)) for name in names))
            lines.append(row[LINE])
    cells = text_cells(work, names, lines)
    cells = cells.with_columns(as_text(cells[name]) for name in names)
    rejects = pl.concat([broken, broken_lines(unreadable)])
    return Export(cells, rejects, has_one_question=False)
