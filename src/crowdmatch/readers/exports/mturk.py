"""Amazon Mechanical Turk's batch results: a row per assignment."""

from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import LINE, Block, joined
from crowdmatch.readers.exports import questions
from crowdmatch.readers.exports.fields import Fields, all_text, as_shown
from crowdmatch.readers.exports.mturk_fields import AnswerFields, read_form, without_broken_forms
from crowdmatch.readers.exports.work import Export, status_of, to_tables
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source
from crowdmatch.readers.work_status import Status

STATUSES = {"submitted": Status.SUBMITTED, "rejected": Status.REJECTED}


def recognises(fields: Fields) -> bool:
    return fields.has("HITId", "WorkerId") and bool(fields.under("Answer"))


def read(blocks: Iterator[Block], source: Source) -> Iterator[Part]:
    block = without_broken_forms(joined(list(blocks)))
    cells, fields = all_text(block), Fields(block.headings)
    status = status_of(fields.get("AssignmentStatus"), STATUSES)
    work = cells.select(
        LINE,
        item=fields.get("HITId"),
        work_id=fields.get("AssignmentId"),
        user_id=fields.get("WorkerId"),
        status=status,
        revised=pl.when(status == Status.REJECTED.value)
        .then(fields.get("RejectionTime"))
        .otherwise(fields.get("ApprovalTime")),
        time=fields.get("SubmitTime"),
        started=fields.get("AcceptTime"),
        category=fields.get("Title", "HITTypeId"),
        text=as_shown(block, fields.under("Input")),
        payment=fields.get("Reward"),
        answers_needed=fields.get("MaxAssignments"),
        opens_at=fields.get("CreationTime"),
        closes_at=fields.get("Expiration"),
    )
    form = read_form(cells, fields, source)
    chosen = questions.choose(work["item"], form.answers, source)
    main = _main_question(form, chosen, source)
    answers = questions.with_empty_lists(work["item"], {n: form.answers[n] for n in chosen})
    work = questions.by_question(work, answers, chosen, gold={})
    question = pl.when(pl.col("question").ne_missing(main)).then("question")
    category = pl.concat_str("category", question, separator=": ", ignore_nulls=True)
    work = work.with_columns(category=category.replace("", None))
    return to_tables(Export("mturk", work, block.broken, main, has_aliases=True))


def _main_question(form: AnswerFields, chosen: list[str], source: Source) -> str | None:
    """A download has only the fields that somebody filled in, so an optional one must not matter.

    A page has one element, which is required. In a packed form nothing else is sure to be there.
    """
    if not source.settings.questions:
        counts = {name: form.answers[name].count() for name in form.elements}
        required = [name for name in counts if counts[name] == max(counts.values())]
        if required or form.is_packed:
            return required[0] if len(required) == 1 else None
    return questions.only_one(questions.without_remarks(form.answers), chosen, source)
