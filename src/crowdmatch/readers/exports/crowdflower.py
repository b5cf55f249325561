"""The full report of CrowdFlower, Figure Eight or Appen: a row per judgment.

Its header does not say which columns were shown and which were answered. An answer column has a
`_gold` twin, or differs between the users of one unit.
"""

from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, heading, joined
from crowdmatch.readers.cells import as_text, blank_where
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, as_shown
from crowdmatch.readers.exports.marks import with_marks
from crowdmatch.readers.exports.work import Export, status_where, to_tables
from crowdmatch.readers.lists import NOTHING_HERE
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, quoted
from crowdmatch.readers.work_status import Status

GOLD = "_gold"
NOT_CONTENT = (GOLD, "_gold_reason", "orig__golden")


def recognises(fields: Fields) -> bool:
    return fields.has("_unit_id", "_worker_id")


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    items = cells.select(fields.id("_unit_id")).to_series()
    content = [name for name in block.headings if _is_content(name)]
    graded = [name for name in content if fields.has(name + GOLD)]
    varying = [n for n in content if n in graded or questions.differs_by_user(items, cells[n])]
    answered = [n for n in varying if n in graded or not questions.is_serial(n, cells[n])]
    if not answered and not source.settings.questions:
        raise questions.cannot_be_told(content, source)
    candidates = content if source.settings.questions else answered
    chosen = questions.choose(items, {name: cells[name] for name in candidates}, source)
    answers = {name: _ticked(cells[name]) for name in chosen}
    gold = {name: _gold(cells, fields, name, source) for name in chosen if name in graded}
    shown = [name for name in content if name not in {*varying, *chosen}]
    work = cells.select(
        LINE,
        item=items,
        work_id=fields.id("_id"),
        user_id=fields.get("_worker_id"),
        status=status_where(fields.is_true("_tainted"), Status.REJECTED),
        time=fields.get("_created_at"),
        started=fields.get("_started_at"),
        text=as_shown(block, {name: pl.col(name) for name in shown}),
    )
    work = questions.by_question(work, answers, chosen, gold).with_columns(category="question")
    main = questions.only_one(graded or chosen, chosen, source)
    export = Export("crowdflower", work, block.broken, main, has_aliases=True, date_order="mdy")
    return to_tables(export)


def _is_content(name: str) -> bool:
    is_own = name.startswith(("_", "X_")) or name.lower().endswith(NOT_CONTENT)
    return name == heading(name) and not is_own


def _choices(cells: pl.Series) -> pl.Series:
    """Ticked boxes are listed a line each, or as JSON."""
    is_lines = (cells.str.contains("\n") & ~cells.str.contains(r"^[\[{]")).fill_null(False)
    lists = as_text(cells.str.replace_all(r"\s*\n\s*", "\n").str.split("\n"))
    return lists.zip_with(is_lines, with_marks(cells))


def _ticked(cells: pl.Series) -> pl.Series:
    """A form is sent only once its required fields are filled, so an empty one has no tick."""
    return cells if questions.are_numbers(cells) else _choices(cells).fill_null(NOTHING_HERE)


def _gold(cells: pl.DataFrame, fields: Fields, question: str, source: Source) -> pl.Series:
    is_test = fields.is_true("_golden") if fields.has("_golden") else pl.lit(True)
    gold = cells.select(pl.when(is_test).then(fields.get(question + GOLD))).to_series()
    has_several = gold.str.contains("\n")
    if has_several.any() and not cells[question].str.contains(r"\n|^\[").any():
        source.note(f"gold for {quoted(question)} is left out where it accepts several answers")
        return blank_where(gold, has_several)
    return _choices(gold)
