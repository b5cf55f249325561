"""Toloka's assignments: a row per task on a page of work."""

from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, joined
from crowdmatch.readers.cells import blank_where
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, as_shown, described
from crowdmatch.readers.exports.marks import with_marks
from crowdmatch.readers.exports.work import Export, status_of, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status

STATUSES = {
    "submitted": Status.SUBMITTED,
    "rejected": Status.REJECTED,
    "skipped": Status.GIVEN_UP,
    "expired": Status.GIVEN_UP,
    "active": Status.UNDER_WAY,
}
JSON = r'^(\[[{"]|\{")'
SHAPE = r'^\[?\{.*"(shape" ?:|type" ?: ?"(rectangle|polygon|point)")'


def recognises(fields: Fields) -> bool:
    return fields.has("ASSIGNMENT:worker_id") and bool(fields.under("OUTPUT"))


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = joined(list(blocks))
    cells, fields = all_text(block), Fields(block.headings)
    status = status_of(fields.get("ASSIGNMENT:status"), STATUSES)
    work = cells.select(
        LINE,
        item=_item(fields, source),
        user_id=fields.get("ASSIGNMENT:worker_id"),
        work_id=fields.get("ASSIGNMENT:assignment_id"),
        status=status,
        revised=pl.when(status == Status.REJECTED.value)
        .then(fields.get("ASSIGNMENT:rejected"))
        .otherwise(fields.get("ASSIGNMENT:accepted")),
        time=fields.get("ASSIGNMENT:submitted", "ASSIGNMENT:skipped", "ASSIGNMENT:expired"),
        started=fields.get("ASSIGNMENT:started"),
        text=as_shown(block, fields.under("INPUT")),
        payment=fields.get("ASSIGNMENT:reward"),
    )
    if not fields.has("ASSIGNMENT:submitted"):
        work = work.with_columns(
            time=pl.coalesce("time", "started"), started=pl.lit(None, pl.String)
        )
    answers, gold = (
        {name: _lists(cells.select(column)[:, 0]) for name, column in fields.under(prefix).items()}
        for prefix in ("OUTPUT", "GOLDEN")
    )
    chosen = questions.choose(work["item"], answers, source)
    was_left = work["status"].is_in([Status.GIVEN_UP.value, Status.UNDER_WAY.value])
    handed_in = blank_where(work["item"], was_left)
    answers |= questions.with_empty_lists(handed_in, {name: answers[name] for name in chosen})
    work = questions.by_question(work, answers, chosen, gold).with_columns(category="question")
    main = questions.only_one(answers, chosen, source)
    return to_tables(Export("toloka", work, block.broken, main))


def _lists(cells: pl.Series) -> pl.Series:
    """A list of objects may lack its brackets, and escape its commas. Shapes are in fractions."""
    cell = pl.first()
    plain = cell.str.replace_all("\\,", ",", literal=True)
    is_bare = plain.str.contains(r'^\{".*\},\{"')
    whole = pl.when(is_bare).then("[" + plain + "]").when(cell.str.contains(JSON)).then(plain)
    lists = cells.to_frame().select(whole.otherwise(cell)).to_series()
    return with_marks(lists, unit="fraction" if lists.str.contains(SHAPE).any() else None)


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
