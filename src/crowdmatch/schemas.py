"""Every input and output column, declared once. Readers, checks and the reference follow this."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from crowdmatch.kinds import FOLDERS, kind_tables

TEXT = pl.String()
NUMBER = pl.Float64()
COUNT = pl.Int64()
FLAG = pl.Boolean()
TIME = pl.Datetime("us")
TEXTS = pl.List(pl.String())
KIND = pl.Enum(list(FOLDERS))
KIND_NAMES = " or ".join(f"`{kind}`" for kind in FOLDERS)
EVENT = pl.Enum(["browse", "select", "skip", "complete"])

GIVEN = "given_columns"
"""In rows of tasks and users: the columns that the row's file had, each after a line break.

An empty cell in one of them clears an earlier value, and any other column keeps it.
"""
UPDATED_BY_COLUMN = ("tasks", "users")

SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, float("inf"))

FLAG_MEANINGS = {
    "random": "answers little better than chance",
    "constant": "gives one answer whatever the task",
    "contrary": "is wrong far more often than chance",
    "copying": "gives the same answers as other users, wrong ones included, so the group counts "
    "as one source",
    "changed": "had a good record that turned bad, so the later answers count little",
    "too_fast": "answers far faster than the work allows",
    "abandoning": "gives up most of the tasks taken",
}
"""What each flag says of a user."""


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType
    meaning: str
    required: bool = False
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    """The columns that name a row: no two rows agree on all of them."""
    from_exports: tuple[Column, ...] = ()
    """Further columns that only a platform's export fills. No plain table's heading names them."""

    @property
    def read_columns(self) -> tuple[Column, ...]:
        return (*self.columns, *self.from_exports)

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    @property
    def time_columns(self) -> list[str]:
        return [column.name for column in self.read_columns if column.dtype == TIME]

    @cached_property
    def read_schema(self) -> pl.Schema:
        """The columns of an input table as readers return them and the warehouse keeps them.

        A time that named its zone is held as UTC, with `<column>_zoned` true. Any other is held as
        written, so that a later change of `timezone` also applies to logs that are long gone.
        """
        zoned = {f"{name}_zoned": FLAG for name in self.time_columns}
        columns = {column.name: column.dtype for column in self.read_columns}
        given = {GIVEN: TEXT} if self.name in UPDATED_BY_COLUMN else {}
        return pl.Schema({**columns, **zoned, **given, "line": pl.UInt32()})

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Exactly this table's columns, in order and type. Optional ones may be absent."""
        return frame.select(
            (pl.col(column.name) if column.required or column.name in frame else pl.lit(None))
            .cast(column.dtype)
            .alias(column.name)
            for column in self.columns
        ).head(frame.height)

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)


def _table(
    name: str, row: str, *columns: Column, key: str = "", from_exports: tuple[Column, ...] = ()
) -> Table:
    return Table(name, row, columns, tuple(key.split()), from_exports)


TASK_ID = Column("task_id", TEXT, "the task, as text: `007` is not `7`", required=True)
USER_ID = Column("user_id", TEXT, "the user, as text", required=True)
VALUE = Column("value", TEXT, "a label or a number", required=True)
CATEGORY = Column("category", TEXT, "the kind of work", required=True)
RANK = Column("rank", COUNT, "place in the list, from 1", required=True)
LAT = Column("lat", NUMBER, "latitude in degrees", bounds=(-90, 90))
LON = Column("lon", NUMBER, "longitude in degrees", bounds=(-180, 180))
LABEL = Column("label", TEXT, "the inferred label, in its commonest spelling")
ESTIMATE = Column("estimate", NUMBER, "the inferred number")
RESULT_KIND = Column("kind", TEXT, KIND_NAMES, required=True)
REASON = Column("reason", TEXT, "why, in words that can be shown", required=True)
IDENTITY = (
    Column("answer_id", TEXT, "the platform's id of the piece of work that the row comes from"),
    Column("status", TEXT, "what had become of that work when it was downloaded"),
    Column("revised", TIME, "when the platform last changed the work or its status"),
)

ANSWERS = _table(
    "answers",
    "a user's answer to a task",
    TASK_ID,
    USER_ID,
    VALUE,
    Column("time", TIME, "when it was handed in"),
    Column("started", TIME, "when the user began"),
    from_exports=IDENTITY,
)
TASKS = _table(
    "tasks",
    "a task; any other column is an attribute for preference",
    TASK_ID,
    Column("category", TEXT, "the kind of work"),
    Column("kind", KIND, KIND_NAMES),
    Column("options", TEXTS, "the allowed labels: a list, or text split at vertical bars"),
    Column("answers_needed", COUNT, "how many users should complete it", bounds=NOT_NEGATIVE),
    Column("opens_at", TIME, "when it opens"),
    Column("closes_at", TIME, "when it closes"),
    Column("payment", NUMBER, "pay for one answer"),
    LAT,
    LON,
    Column("text", TEXT, "its title or question"),
    from_exports=(
        Column("control_type", TEXT, "what the platform's form asks for, such as `choices`"),
        Column("alias", TEXT, "the id that it has where a download shows more or fewer questions"),
        Column("status", TEXT, "`left out` where it has no question to answer"),
    ),
)
EVENTS = _table(
    "events",
    "something that a user did with a task",
    USER_ID,
    TASK_ID,
    Column("event", EVENT, "`browse`, `select`, `skip` (gave it up) or `complete`", required=True),
    Column("time", TIME, "when it happened"),
    LAT,
    LON,
    from_exports=IDENTITY,
)
GOLD = _table(
    "gold",
    "a task's known answer",
    TASK_ID,
    VALUE,
    Column("time", TIME, "when it became known"),
    from_exports=IDENTITY,
)
REVIEWS = _table(
    "reviews",
    "an expert's answer, which may be wrong",
    TASK_ID,
    VALUE,
    Column("expert_id", TEXT, "who gave it"),
    Column("time", TIME, "when it was given"),
    from_exports=IDENTITY,
)
PREDICTIONS = _table(
    "predictions",
    "a model's answer to a task, or one label with its probability; it is kept, but not yet used",
    TASK_ID,
    Column("model", TEXT, "the model's name or version", required=True),
    VALUE,
    Column("probability", NUMBER, "the model's own chance that it is right", bounds=SHARE),
    Column("time", TIME, "when it was made"),
)
USERS = _table(
    "users",
    "a user",
    USER_ID,
    LAT,
    LON,
    Column("blocked", FLAG, "gets no offers, and their answers do not count"),
    Column("paused", FLAG, "gets no offers; their answers count"),
)

TRUTHS = _table(
    "truths",
    "a task with an answer, gold or review",
    TASK_ID,
    CATEGORY,
    RESULT_KIND,
    LABEL,
    Column("confidence", NUMBER, "the chance that `label` is right", bounds=SHARE),
    ESTIMATE,
    Column("low", NUMBER, "lower end of the 90% interval around `estimate`"),
    Column("high", NUMBER, "upper end of that interval"),
    Column("answers", COUNT, "users whose answer counted", required=True),
    Column("difficulty", NUMBER, "higher is harder; `glad` and `efusion` give their beta"),
    Column("source", TEXT, "`crowd`, `review` or `gold`", required=True),
    Column("settled", FLAG, "more answers would not be worth buying", required=True),
    key="task_id",
)
QUALITY = _table(
    "quality",
    "a category with a result; one that holds both labels and numbers has a row for each",
    CATEGORY,
    RESULT_KIND,
    Column("tasks", COUNT, "its rows in `truths`", required=True),
    Column(
        "agreement",
        NUMBER,
        "Krippendorff's alpha, nominal for labels and interval for numbers: 1 is full agreement "
        "and 0 is chance. Null if no task has two answers, or all answers are the same",
    ),
    Column(
        "expected_error",
        NUMBER,
        "the share of labels that should be wrong, or of numbers well off, by the method's own "
        "account",
        True,
        SHARE,
    ),
    Column("checked", COUNT, "tasks with gold or a review", required=True),
    Column("converged", FLAG, "false when a solver stopped at its cap on steps", required=True),
    key="category kind",
)
RELIABILITY = _table(
    "reliability",
    "a user in a category, for every pair",
    USER_ID,
    CATEGORY,
    Column("reliability", NUMBER, "on one scale for all categories", True, SHARE),
    Column("low", NUMBER, "lower end of the 90% interval around `reliability`", True, SHARE),
    Column("high", NUMBER, "upper end of that interval", True, SHARE),
    Column("accuracy", NUMBER, "the chance of a right label", bounds=SHARE),
    Column("error", NUMBER, "typical error of a number, in the category's units"),
    Column("bias", NUMBER, "how far the user's numbers run high, in the category's units"),
    Column("answers", COUNT, "answers that counted", required=True),
    Column("completion_ratio", NUMBER, "finished over finished plus abandoned", bounds=SHARE),
    Column("imputed", FLAG, "there is no evidence in this category", required=True),
    Column("abandoned", COUNT, "tasks that the user took and gave up"),
    Column("expertise", NUMBER, "a published method's own user parameter, such as alpha or q"),
    key="user_id category",
)
PREFERENCES = _table(
    "preferences",
    "a user in a category",
    USER_ID,
    CATEGORY,
    Column("preference", NUMBER, "how much the user likes such tasks", True, SHARE),
    key="user_id category",
)
RECOMMENDATIONS = _table(
    "recommendations",
    "a task offered to a user",
    USER_ID,
    RANK,
    TASK_ID,
    CATEGORY,
    Column("score", NUMBER, "preference and reliability combined", True, SHARE),
    Column("preference", NUMBER, "how much the user should like this task", True, SHARE),
    Column("reliability", NUMBER, "the user's reliability in its category", True, SHARE),
    REASON,
    key="user_id rank",
)
REVIEW_QUEUE = _table(
    "review_queue",
    "a task for an expert",
    RANK,
    TASK_ID,
    CATEGORY,
    LABEL,
    ESTIMATE,
    Column("gain", NUMBER, "errors that this review should remove", required=True),
    REASON,
    key="rank",
)
FLAGS = _table(
    "flags",
    "a concern about a user",
    USER_ID,
    CATEGORY,
    Column("flag", TEXT, "one of " + ", ".join(f"`{flag}`" for flag in FLAG_MEANINGS), True),
    Column("evidence", TEXT, "what was seen, in words", required=True),
    key="user_id category flag",
)
REJECTS = _table(
    "rejects",
    "an input row not used",
    Column("file", TEXT, "its path within the logs", required=True),
    Column("line", COUNT, "its line in that file, or its row where there are no lines", True),
    REASON,
    Column("row", TEXT, "what it held"),
)
CONTRIBUTIONS = _table(
    "contributions",
    "an answer that counted",
    TASK_ID,
    USER_ID,
    Column("label", TEXT, "the label given"),
    Column("number", NUMBER, "the number given"),
    Column("weight", pl.Float32(), "its share of the weight in this task", True, SHARE),
    Column("credit", pl.Float32(), "how right it was, from 0 to 1", True, SHARE),
)
OPEN_TASKS = _table(
    "open_tasks",
    "a task that can be offered",
    TASK_ID,
    CATEGORY,
    Column("needed", COUNT, "answers that it still needs", required=True),
    Column("offers", COUNT, "users who are offered it", required=True),
    Column("expected_answers", NUMBER, "answers that those offers should bring", required=True),
    key="task_id",
)
TASK_DETAILS = _table(
    "task_details",
    "what an expert needs to see of a task in the queue",
    TASK_ID,
    Column("text", TEXT, "its title or question"),
    Column("options", TEXTS, "its declared options, or else the labels that users gave"),
    key="task_id",
)
KIND_TABLES = {
    name: _table(
        name,
        row,
        CATEGORY,
        *(Column(column, pl.Series(dtype=of).dtype, about) for column, of, about in columns),
    )
    for name, (row, columns) in kind_tables().items()
}

INPUTS = {
    table.name: table for table in (ANSWERS, TASKS, EVENTS, GOLD, REVIEWS, USERS, PREDICTIONS)
}
OUTPUTS = {
    table.name: table
    for table in (
        TRUTHS,
        QUALITY,
        RELIABILITY,
        PREFERENCES,
        RECOMMENDATIONS,
        REVIEW_QUEUE,
        FLAGS,
        REJECTS,
        CONTRIBUTIONS,
        OPEN_TASKS,
        TASK_DETAILS,
        *KIND_TABLES.values(),
    )
}
