"""One piece of work may be in many downloads. Only its latest version counts, by its status."""

import re
from datetime import datetime

import polars as pl

from crowdmatch.phrases import count
from crowdmatch.readers import path_date, reading_order
from crowdmatch.readers.exports import forms
from crowdmatch.readers.review_sheet import DIGEST_PREFIX, MAX_ID_BYTES, digest
from crowdmatch.readers.source import listed
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import TEXT, TIME

WORK_TABLES = ("answers", "gold", "reviews", "events")
WORK_SCHEMA = pl.Schema(
    dict.fromkeys(["task_id", "answer_id", "status", "file"], TEXT)
    | {"revised": TIME, "time": TIME, "version": pl.Int32(), "line": pl.UInt32()}
)
PROGRESS = {Status.LEFT_OUT.value: 0, Status.UNDER_WAY.value: 1, Status.SUBMITTED.value: 2}
"""Work never returns to these from any other status."""
BROWSER_COPY = re.compile(r"\((\d{1,9})\)[^/]*$")


def meant_tasks(ids: pl.Series, aliases: pl.DataFrame) -> pl.Series:
    """For each of the distinct ids, that of the task that it means. `aliases` has alias and meant.

    Gold or an earlier download may spell an id with or without its question. Where two downloads
    disagree the platform's own id stays, since it was right for as long as there was one question.
    A download that names no question gives the alias `item:`, which stands for the item's only one.
    """
    if (pairs := aliases.unique()).height:
        ids = _with_questions(ids, pairs.filter(pl.col("alias").str.ends_with(":")))
        is_longer = pl.col("meant").str.len_bytes() > pl.col("alias").str.len_bytes()
        is_own = pl.col("alias").is_in(pl.col("meant").implode())
        pairs = pairs.filter(~(is_longer & is_own)).filter(pl.col("alias").is_unique())
        ids = ids.replace(pairs["alias"], pairs["meant"])
    if ids.str.starts_with(DIGEST_PREFIX).any():
        long = ids.filter(ids.str.len_bytes() > MAX_ID_BYTES).unique()
        ids = ids.replace({digest(task_id): task_id for task_id in long})
    return ids


def _with_questions(ids: pl.Series, unnamed: pl.DataFrame) -> pl.Series:
    if unnamed.is_empty():
        return ids
    named = pl.DataFrame({"id": ids, "alias": ids.str.extract("^([^:]*:)")})
    found = unnamed.join(named.filter(pl.col("alias").is_unique()), on="alias")
    return ids.replace(found["meant"], found["id"])


def are_latest(work: pl.DataFrame) -> pl.Series:
    """For each row of `WORK_SCHEMA`, that no later download supersedes it."""
    is_repeated = work["answer_id"].hash().is_duplicated() & work["answer_id"].is_not_null()
    if not is_repeated.any():
        return ~is_repeated
    ranks = _ranks(work)
    repeated = work.filter(is_repeated).join(ranks, ["file", "version"], maintain_order="left")
    return (~is_repeated).scatter(is_repeated.arg_true(), _are_latest(repeated))


def describe_shared_forms(work: pl.DataFrame) -> list[str]:
    """Equal headings over other replies may be more of one survey, or another survey."""
    is_reply = pl.col("answer_id").str.starts_with(f"{forms.PLATFORM}:")
    replies = work.filter(is_reply, table="answers").select("task_id", "file").unique()
    shared = replies.filter(pl.col("task_id").is_duplicated())
    if shared.is_empty():
        return []
    return [
        f"The forms {listed(shared['file'].unique().sort())} have "
        f"{count(shared['task_id'].n_unique(), 'question')} in common, and their replies were "
        "pooled. If they are different surveys, give those columns different headings."
    ]


def _are_latest(work: pl.DataFrame) -> pl.Series:
    work = work.with_columns(
        # A time of revision tells versions apart only where each of them has one.
        revised=pl.when(pl.col("revised").is_not_null().all().over("answer_id")).then("revised"),
        progress=pl.col("status").replace_strict(PROGRESS, default=len(PROGRESS)),
        version=pl.col("download").cast(pl.UInt64) * 2**32 + pl.col("line"),
    )
    in_order = work.sort("revised", "progress", "download", "time", "line")
    is_corrected = pl.col("status").eq_missing(Status.CORRECTED.value)
    is_answer = pl.col("table") == "answers"

    def last(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        return rows.group_by("answer_id").agg(pl.col("version").last().alias(name))

    work = work.join(last(in_order, "latest"), "answer_id", "left", maintain_order="left")
    own = last(in_order.filter(is_answer & ~is_corrected), "own")
    work = work.join(own, "answer_id", "left", maintain_order="left")
    is_latest = pl.col("version") == pl.col("latest")
    # A correction overwrites the user's own answer, which an earlier download may still hold.
    is_recovered = (is_latest & is_corrected).any().over("answer_id") & pl.col("own").is_not_null()
    is_own = pl.col("version") == pl.col("own")
    return work.select(pl.when(is_answer & is_recovered).then(is_own).otherwise(is_latest))[:, 0]


def _ranks(work: pl.DataFrame) -> pl.DataFrame:
    """For each version of a file, the rank of its `download`, from the oldest.

    A download is as new as the date in its path, or else as the newest thing that it tells of.
    """

    def age(name: str, version: int, newest: datetime | None) -> tuple[object, ...]:
        day, copy = path_date(name) or (newest or datetime.min).date(), BROWSER_COPY.search(name)
        return (
            day,
            newest or datetime.min,
            int(copy[1]) if copy else 0,
            reading_order(name),
            version,
        )

    newest = pl.max_horizontal(pl.max("time", "revised")).alias("newest")
    downloads = work.group_by("file", "version").agg(newest)
    downloads = downloads.with_columns(pl.max("newest").over("file"))
    in_order = sorted(downloads.rows(), key=lambda download: age(*download))
    ranks = pl.DataFrame(in_order, downloads.schema, orient="row")
    return ranks.drop("newest").with_row_index("download")
