"""The full report of CrowdFlower, Figure Eight or Appen: a row per judgment.

Its header does not say which columns were shown and which were answered. An answer column has a
`_gold` twin, or differs between the users of one unit.
"""

from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, heading, joined
from crowdmatch.readers.cells import CHOICE_SEPARATOR, blank_where
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, described
from crowdmatch.readers.exports.work import Export, Outcome, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, listed, quoted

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
    answered = [n for n in content if n in graded or questions.differs_by_user(items, cells[n])]
    if not answered and not source.settings.questions:
        raise source.error(
            f"its answer column cannot be told; name it with the setting 'questions' "
            f"(--questions), from {listed(content)}"
        )
    candidates = content if source.settings.questions else answered
    answers = {name: _choices(cells[name]) for name in candidates}
    chosen = questions.choose(items, answers, source)
    gold = {name: _gold(cells, fields, name, source) for name in chosen if name in graded}
    shown = [name for name in content if name not in {*answered, *chosen}]
    is_tainted = fields.is_true("_tainted")
    work = cells.select(
        LINE,
        item=items,
        user_id=fields.get("_worker_id"),
        outcome=pl.when(is_tainted)
        .then(pl.lit(Outcome.REJECTED.value))
        .otherwise(pl.lit(Outcome.ANSWERED.value)),
        time=fields.get("_created_at"),
        started=fields.get("_started_at"),
        text=described({name: pl.col(name) for name in shown}),
    )
    work = questions.by_question(work, answers, chosen, gold).with_columns(category="question")
    is_single = questions.is_single({*graded, *chosen}, source)
    return to_tables(Export(work, block.broken, is_single, date_order="mdy"), source)


def _is_content(name: str) -> bool:
    is_own = name.startswith(("_", "X_")) or name.lower().endswith(NOT_CONTENT)
    return name == heading(name) and not is_own


def _choices(cells: pl.Series) -> pl.Series:
    """Ticked boxes are listed a line each."""
    return cells.str.replace_all(r"\s*\n\s*", CHOICE_SEPARATOR)


def _gold(cells: pl.DataFrame, fields: Fields, question: str, source: Source) -> pl.Series:
    is_test = fields.is_true("_golden") if fields.has("_golden") else pl.lit(True)
    gold = cells.select(pl.when(is_test).then(fields.get(question + GOLD))).to_series()
    has_several = gold.str.contains("\n")
    if has_several.any() and not cells[question].str.contains("\n").any():
        source.note(f"gold for {quoted(question)} is left out where it accepts several answers")
        return blank_where(gold, has_several)
    return _choices(gold)
