"""What all exports come down to: a row per user, item and question. From that, our tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from crowdmatch.readers.blocks import LINE
from crowdmatch.readers.lists import NOTHING_HERE, parse_list, shape_of
from crowdmatch.readers.parts import SECONDS_TAKEN, Part
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import IDENTITY

ABOUT_TASKS = ("text", "payment", "answers_needed", "opens_at", "closes_at")
WORK_COLUMNS = (
    *("item", "question", "category", "control_type", *ABOUT_TASKS),
    *("work_id", "user_id", "status", "revised", "time", "started", SECONDS_TAKEN),
    *("value", "gold", "reviewer", "model", "probability"),
)
"""`gold` is the item's known answer. A row with a `reviewer` or a `model` holds their answer."""
WORK_SCHEMA = pl.Schema(
    {LINE: pl.UInt32()} | dict.fromkeys((*WORK_COLUMNS, "task_id", "alias"), pl.String())
)
"""`task_id` and `alias` follow from the item and the question, unless they are given."""
ANONYMOUS = "not-logged-in-"
"""How the names begin that Zooniverse makes up anew for each download."""
IDENTIFIED = [column.name for column in IDENTITY]


@dataclass(frozen=True, eq=False)
class Export:
    platform: str
    work: pl.DataFrame
    """Those columns of `WORK_SCHEMA` that the platform has."""
    broken: pl.DataFrame
    main_question: str | None = None
    """Its tasks keep the platform's id. Any other task's id is `item:question`."""
    has_aliases: bool = False
    """Another download may show more or fewer questions, and so spell an id the other way."""
    date_order: str | None = None
    timezone: str | None = "UTC"


def status_of(word: pl.Expr, statuses: Mapping[str, Status]) -> pl.Expr:
    """Any word that is not listed is work handed in."""
    values = {word: status.value for word, status in statuses.items()}
    return word.str.to_lowercase().replace_strict(values, default=Status.ANSWERED.value)


def status_where(condition: pl.Expr, status: Status) -> pl.Expr:
    return pl.when(condition).then(pl.lit(status.value)).otherwise(pl.lit(Status.ANSWERED.value))


def to_tables(export: Export) -> Iterator[Part]:
    work = _with_ids(export)
    own = work.filter(pl.col("reviewer").is_null(), pl.col("model").is_null())
    tables = {
        "answers": _answers(own),
        "tasks": _tasks(work),
        "gold": _gold(own),
        "reviews": _reviews(work, own),
        "events": _events(own),
        "predictions": _predictions(work),
    }
    for table, cells in tables.items():
        yield Part(
            table,
            cells.sort(LINE, maintain_order=True),
            export.broken if table == "answers" else export.broken.clear(),
            timezone=export.timezone,
            has_gaps=True,
            date_order=export.date_order,
        )


def _with_ids(export: Export) -> pl.DataFrame:
    work = pl.concat([WORK_SCHEMA.to_frame(), export.work], how="diagonal")
    item, question, given = pl.col("item"), pl.col("question"), pl.col("work_id")
    is_main = (question == pl.lit(export.main_question, pl.String)).fill_null(False)
    in_full = item + (":" + question).fill_null("")
    alias = pl.when(is_main).then(in_full).when(question.n_unique() == 1).then(item)
    # Work is known by its user where it has no id, or a spreadsheet has rounded that to another's.
    user = pl.col("user_id")
    is_own = user.str.replace(f"^{ANONYMOUS}.*", "").drop_nulls().n_unique().over(item, given) < 2
    work_id = pl.coalesce(pl.when(is_own).then(given), "by " + user)
    return work.with_columns(
        task_id=pl.coalesce("task_id", pl.when(is_main).then(item), in_full),
        alias=pl.coalesce("alias", pl.when(export.has_aliases).then(alias)),
        answer_id=f"{export.platform}:" + item + ":" + work_id,
    ).sort(LINE, maintain_order=True)


def _is(*statuses: Status) -> pl.Expr:
    return pl.col("status").is_in([status.value for status in statuses])


def _filled(work: pl.DataFrame) -> pl.DataFrame:
    """A question may be left blank. Work with no answer at all keeps one row, to be rejected."""
    is_blank = pl.col("value").is_null()
    if not work["value"].has_nulls():
        return work
    stands_for_work = (is_blank.all() & is_blank.is_first_distinct()).over(LINE, "answer_id")
    return work.filter(~is_blank | stands_for_work)


def _answers(work: pl.DataFrame) -> pl.DataFrame:
    """Work that does not count is here too, since a later download or a setting may bring it in."""
    is_rejected = _is(Status.REJECTED) & pl.col("value").is_not_null()
    is_handed_in = _is(Status.SUBMITTED, Status.ANSWERED, Status.CORRECTED, Status.LEFT_OUT)
    answers = _filled(work.filter(is_handed_in | is_rejected))
    value = pl.coalesce("value", pl.when(_is(Status.LEFT_OUT)).then(pl.lit(NOTHING_HERE)))
    start = SECONDS_TAKEN if answers[SECONDS_TAKEN].count() else "started"
    return answers.select(LINE, "task_id", "user_id", value, "time", start, *IDENTIFIED)


def _tasks(work: pl.DataFrame) -> pl.DataFrame:
    """Rows may differ on a task, as on pay. Taking the greatest ignores their order."""
    is_asked = pl.col("question").is_not_null() & ~_is(Status.LEFT_OUT)
    is_work = pl.col("task_id").is_not_null() & pl.col("user_id").is_not_null()
    details = pl.col("category", "control_type", "alias", *ABOUT_TASKS).max()
    status = pl.when(~is_asked.any()).then(pl.lit(Status.LEFT_OUT.value))
    is_named = is_asked | (pl.col("question").is_null() & pl.col("alias").is_not_null())
    listed = work.filter((is_named & is_work) | _is(Status.NOT_BEGUN))
    tasks = _with_control_types(listed).group_by("task_id", maintain_order=True)
    return tasks.agg(pl.col(LINE).min(), details, status=status)


def _with_control_types(work: pl.DataFrame) -> pl.DataFrame:
    """Where the platform does not name a question's control, its first list shows what it is."""
    named = pl.col("control_type").max().over("category")
    lists = work.filter(named.is_null(), pl.col("value").str.contains(r"^\[[^\]]"))
    firsts = dict(lists.group_by("category").agg(pl.col("value").min()).iter_rows())
    shown = {
        category: shape_of(items[0]) or "choices"
        for category, text in firsts.items()
        if (items := parse_list(text))
    }
    by_value = pl.col("category").replace_strict(shown, default=None, return_dtype=pl.String)
    return work.with_columns(control_type=pl.coalesce("control_type", named, by_value))


def _gold(work: pl.DataFrame) -> pl.DataFrame:
    """Gold takes the time of each answer beside it, so that it is known from the first."""
    own = _filled(work.filter(_is(Status.GOLD)))
    beside = work.select(LINE, "task_id", value="gold", time="time").drop_nulls("value")
    own = own.select(LINE, "task_id", "value", "time", *IDENTIFIED)
    return pl.concat([own, beside], how="diagonal")


def _reviews(work: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    experts = _filled(own.filter(_is(Status.REVIEW))).with_columns(reviewer="user_id")
    reviewers = work.drop_nulls(["reviewer", "value"]).filter(~_is(Status.LEFT_OUT))
    reviews = pl.concat([experts, reviewers])
    return reviews.select(LINE, "task_id", "value", "time", *IDENTIFIED, expert_id="reviewer")


def _events(work: pl.DataFrame) -> pl.DataFrame:
    who = (LINE, "user_id", "task_id", *IDENTIFIED)
    selected = work.filter(_is(Status.GIVEN_UP, Status.REJECTED, Status.UNDER_WAY)).select(
        *who, event=pl.lit("select"), time=pl.coalesce("started", "time")
    )
    skipped = work.filter(_is(Status.GIVEN_UP, Status.REJECTED)).select(
        *who, event=pl.lit("skip"), time=pl.coalesce("time", "started")
    )
    return pl.concat([selected, skipped])


def _predictions(work: pl.DataFrame) -> pl.DataFrame:
    predictions = work.drop_nulls(["model", "value"])
    return predictions.select(LINE, "task_id", "model", "value", "probability", "time")
