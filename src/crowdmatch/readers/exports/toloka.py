"""Toloka's assignments: a row per task on a page of work."""

from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, joined
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, described
from crowdmatch.readers.exports.work import Export, Outcome, outcome_of, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source

OUTCOMES = {
    "rejected": Outcome.REJECTED,
    "skipped": Outcome.GIVEN_UP,
    "expired": Outcome.GIVEN_UP,
    "active": Outcome.UNDER_WAY,
}


def recognises(fields: Fields) -> bool:
    return fields.has("ASSIGNMENT:worker_id") and bool(fields.under("OUTPUT"))


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    work = cells.select(
        LINE,
        item=_item(fields, source),
        user_id=fields.get("ASSIGNMENT:worker_id"),
        outcome=outcome_of(fields.get("ASSIGNMENT:status"), OUTCOMES),
        time=fields.get("ASSIGNMENT:submitted", "ASSIGNMENT:skipped", "ASSIGNMENT:expired"),
        started=fields.get("ASSIGNMENT:started"),
        text=described(fields.under("INPUT")),
        payment=fields.get("ASSIGNMENT:reward"),
    )
    if not fields.has("ASSIGNMENT:submitted"):
        work = work.with_columns(
            time=pl.coalesce("time", "started"), started=pl.lit(None, pl.String)
        )
    answers, gold = (
        {name: cells.select(column).to_series() for name, column in fields.under(prefix).items()}
        for prefix in ("OUTPUT", "GOLDEN")
    )
    chosen = questions.choose(work["item"], answers, source)
    work = questions.by_question(work, answers, chosen, gold).with_columns(category="question")
    return to_tables(Export(work, block.broken, questions.is_single(answers, source)), source)


def _item(fields: Fields, source: Source) -> pl.Expr:
    """Task ids are an option of the download. Without them, a task is known by its input."""
    if fields.has("ASSIGNMENT:task_id"):
        return fields.get("ASSIGNMENT:task_id")
    if not fields.under("INPUT"):
        raise source.error(
            "it has neither ASSIGNMENT:task_id nor an INPUT: column to tell tasks by"
        )
    source.note("tasks are named by their input, for want of ASSIGNMENT:task_id")
    return described(fields.under("INPUT")).str.replace_all("\n", "; ").replace("", None)
