"""Answers with a row per task and a column per user."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from crowdmatch.readers.blocks import LINE, UNNAMED, Block, heading
from crowdmatch.readers.cells import as_text
from crowdmatch.readers.headers import GOLD_NAMES, called, match_columns
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, listed
from crowdmatch.schemas import ANSWERS, NUMBER, TASKS

NO_ANSWER = ["NA", "NaN", "nan", "<NA>", "#N/A"]
"""What R, NumPy, pandas and Excel write in the many cells that a user did not answer."""
ID_NAMES = ("id", "item", "item_id", "index", "Unnamed: 0", "__index_level_0__")
NUMBERED_NAME = re.compile(r"(\D+?)[ _-]?\d+")
SAMPLE_ROWS = 2_000
FEWEST_NUMERIC_USERS = 3


@dataclass(frozen=True)
class Roles:
    task: str | None
    known: dict[str, str]
    """Headings by our names, for columns such as `category`, `time` and `gold`."""
    users: list[str]


def is_wide(block: Block, source: Source) -> bool:
    """Whether the table cannot be a long one whose columns have unknown names."""
    long_columns = match_columns(block.headings, ANSWERS, source).keys() & {"user_id", "value"}
    if long_columns or source.settings.wide:
        return source.settings.wide and len(long_columns) < 2
    roles = _roles(block, source)
    if roles.task and as_text(block.cells[roles.task]).drop_nulls().is_duplicated().any():
        return False
    return are_peers(block.cells, roles.users, has_ids=roles.task is not None)


def are_peers(cells: pl.DataFrame, names: list[str], has_ids: bool = False) -> bool:
    """Whether these columns are numbered, or hold the same sort of answers."""
    if len(names) < 2:
        return False
    if _are_numbered(names):
        return True
    answers = _answers(cells.head(SAMPLE_ROWS), names)
    # Columns of ids, scores and durations look like users who answer with numbers.
    is_doubtful = not has_ids or len(names) < FEWEST_NUMERIC_USERS
    return _answer_alike(answers) and not (is_doubtful and _are_numbers(answers["value"]))


def unpivot(block: Block, source: Source) -> Iterator[Part]:
    roles = _roles(block, source)
    if not roles.users:
        raise source.error(f"it has no column for a user, only {listed(block.headings)}")
    source.note(f"each of {len(roles.users)} columns is read as one user's answers")
    if roles.task is None:
        source.note("tasks are named by their row, from 0, for want of a task_id column")
    ids = pl.col(roles.task) if roles.task else pl.col(LINE) - (block.header_line + 1)
    details = block.cells.select(LINE, task_id=ids, **roles.known)
    per_answer = details.select(name for name in details.columns if name in {LINE, *ANSWERS.schema})
    answers = per_answer.join(_answers(block.cells, roles.users), on=LINE)
    yield Part("answers", answers.sort(LINE, "user_id"), block.broken)
    if about_tasks := [name for name in roles.known if name in TASKS.schema]:
        yield Part("tasks", details.select(LINE, "task_id", *about_tasks))
    if "gold" in roles.known:
        gold = _answers(details, ["gold"]).join(details, on=LINE).sort(LINE)
        yield Part("gold", gold.select(LINE, "task_id", "value"))


def _roles(block: Block, source: Source) -> Roles:
    headings = block.headings
    known = match_columns(headings, TASKS, source)
    answers = match_columns(headings, ANSWERS, source)
    known |= {ours: answers[ours] for ours in ANSWERS.time_columns if ours in answers}
    if gold := called(headings, *GOLD_NAMES):
        known["gold"] = gold[0]
    ids = called(headings, *ID_NAMES)
    others = [name for name in headings if name not in {*ids, *known.values()}]
    if not ids and others and "task_id" not in known and _holds_ids(block.cells, others):
        ids = [others.pop(0)]
    task = known.pop("task_id", ids[0] if ids else None)
    return Roles(task, known, [name for name in others if not name.startswith(UNNAMED)])


def _holds_ids(cells: pl.DataFrame, names: list[str]) -> bool:
    """Whether the first of these columns is an index, or words that are all its own."""
    first, *others = names
    sample = cells.head(SAMPLE_ROWS)
    text = as_text(sample[first])
    if first.startswith(UNNAMED):
        return bool(text.count())
    if not others or text.has_nulls() or text.is_duplicated().any() or _are_numbers(text):
        return False
    is_elsewhere = text.is_in(_answers(sample, others)["value"].implode())
    return not is_elsewhere.any() and not _are_numbered(names)


def _answers(cells: pl.DataFrame, users: list[str]) -> pl.DataFrame:
    """The filled cells, as `LINE`, `user_id` and `value`."""
    columns = [cells[name] for name in users]
    text = [column if column.dtype == pl.String else as_text(column) for column in columns]
    answers = pl.concat(
        pl.DataFrame({LINE: cells[LINE], "value": column})
        .drop_nulls("value")
        .with_columns(user_id=pl.lit(heading(name)))
        for name, column in zip(users, text, strict=True)
    )
    answers = answers.select(LINE, "user_id", as_text(answers["value"]))
    return answers.filter(~pl.col("value").is_in(NO_ANSWER))


def _are_numbered(names: list[str]) -> bool:
    """As in A0001, A0002, or as pandas numbers the columns of an array."""
    stems = {(found := NUMBERED_NAME.fullmatch(name)) and found[1] for name in names}
    return (len(stems) == 1 and None not in stems) or names == list(map(str, range(len(names))))


def _are_numbers(text: pl.Series) -> bool:
    return text.str.replace(",", ".").cast(NUMBER, strict=False).count() == text.count()


def _answer_alike(answers: pl.DataFrame) -> bool:
    """Whether most of each column's cells are labels, or sizes of number, that others also hold."""
    number = pl.col("value").str.replace(",", ".").cast(NUMBER, strict=False)
    size = (number.abs() + 1).log10().floor().cast(pl.String)
    sort = pl.coalesce(size, pl.col("value").str.to_lowercase())
    shared = answers.with_columns(is_shared=pl.col("user_id").n_unique().over(sort) > 1)
    by_user = shared.group_by("user_id").agg(pl.col("is_shared").mean() >= 0.5)
    return not answers.is_empty() and by_user["is_shared"].all()
