"""Exports whose rows carry their own questions, as JSON."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, broken_lines
from crowdmatch.readers.cells import as_text, spell
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.work import WORK_COLUMNS, Export, to_tables
from crowdmatch.readers.lists import parse_list
from crowdmatch.readers.parts import Part
from crowdmatch.readers.records import Record
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status


@dataclass(frozen=True)
class Fault:
    """Why a row, or one question in it, cannot be used."""

    reason: str
    shown: Any


def gather(
    block: Block, rows: Iterable[Record], describe: Callable[[Record], Iterator[Record | Fault]]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The work that `describe` finds in each of a block's rows, and the rejects."""
    work, lines, faults = [], [], []
    for row in rows:
        for piece in describe(row):
            if isinstance(piece, Fault):
                faults.append((row[LINE], piece.reason, spell(piece.shown) or ""))
            else:
                work.append(tuple(map(piece.get, WORK_COLUMNS)))
                lines.append(row[LINE])
    columns = zip(*work, strict=True) if work else [()] * len(WORK_COLUMNS)
    cells = pl.DataFrame([*map(_column, WORK_COLUMNS, columns), pl.Series(LINE, lines, pl.UInt32)])
    return cells, pl.concat([block.broken, broken_lines(faults)]).sort("line")


def _column(name: str, values: tuple[Any, ...]) -> pl.Series:
    """Most values are absent or plain text already, and are spared a call."""
    spelled = [v if v is None or (isinstance(v, str) and v.isascii()) else spell(v) for v in values]
    cells = pl.Series(name, spelled, pl.String)
    return cells if name == "text" else as_text(cells)


def annotated(
    describe: Callable[[Record], Iterator[Record | Fault]],
) -> Callable[[Record], Iterator[Record | Fault]]:
    """`describe`, given each row with the objects in its `annotations`."""

    def parsed(row: Record) -> Iterator[Record | Fault]:
        if (annotations := parse_list(row["annotations"])) is None:
            return iter([Fault("its annotations are not a JSON list", row["annotations"])])
        return describe(row | {"annotations": objects(annotations)})

    return parsed


def asked_tables(exports: Iterable[Export], source: Source) -> Iterator[Part]:
    """The tables, with the questions that the setting `questions` does not name left out."""
    seen: set[str] = set()
    for export in exports:
        found = export.work["question"].drop_nulls().unique().to_list()
        seen.update(found)
        if source.settings.questions:
            export = _only(export, questions.asked_for(found, source))
        yield from to_tables(export)
    if source.settings.questions and seen and not questions.asked_for(seen, source):
        raise questions.none_asked_for(sorted(seen), source)


def _only(export: Export, asked: list[str]) -> Export:
    """A line with none of these questions keeps one row, so that it is still counted."""
    is_asked = pl.col("question").is_in(asked).fill_null(True)
    stands_for_line = (~is_asked.any() & is_asked.is_first_distinct()).over(LINE)
    is_left_out = ~is_asked & (pl.col("status") != Status.NOT_BEGUN.value)
    work = export.work.filter(is_asked | stands_for_line).with_columns(
        status=pl.when(is_left_out).then(pl.lit(Status.LEFT_OUT.value)).otherwise("status"),
        question=pl.when(is_asked | is_left_out).then("question"),
    )
    return replace(export, work=work)


def objects(value: Any) -> list[Record]:
    """The objects in a JSON list, and none if it is anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def shown(data: Any) -> str | None:
    """What the user was shown, as one text."""
    if not isinstance(data, dict):
        return None
    texts = {name: text for name in sorted(data) if (text := spell(data[name]))}
    return "\n".join(texts.values() if len(texts) == 1 else map(": ".join, texts.items()))
