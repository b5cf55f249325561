"""Answers with a row per task and a column per user."""

import re
from collections.abc import Iterator

import polars as pl

from crowdmatch.readers.blocks import BLOCK_ROWS, LINE, UNNAMED, Block, heading
from crowdmatch.readers.cells import as_text
from crowdmatch.readers.headers import key, match_columns
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, listed
from crowdmatch.schemas import ANSWERS, TASKS

NO_ANSWER = ["NA", "NaN", "nan", "<NA>", "#N/A"]
"""What R, NumPy, pandas and Excel write in the many cells that a user did not answer."""
ID_KEYS = ("id", "item", "itemid", "index", "unnamed0", "indexlevel0")
GOLD_KEYS = ("gold", "truth", "groundtruth", "truelabel")
NUMBERED_NAME = re.compile(r"(\D+?)[ _-]?\d+")
SAMPLE_ROWS = 2_000
FEWEST_NUMERIC_USERS = 3


def is_wide(block: Block, source: Source) -> bool:
    """Whether the table cannot be a long one whose columns have unknown names."""
    if source.settings.wide:
        return True
    task, _, users = _roles(block, source)
    if len(users) < 2 or match_columns(users, ANSWERS, source).keys() & {"user_id", "value"}:
        return False
    if task and as_text(block.cells[task]).drop_nulls().is_duplicated().any():
        return False
    stems = {(found := NUMBERED_NAME.fullmatch(name)) and found[1] for name in users}
    if len(stems) == 1 and None not in stems:
        return True
    return task is not None and _answer_alike(_answers(block.cells.head(SAMPLE_ROWS), users))


def unpivot(block: Block, source: Source) -> Iterator[Part]:
    task, known, users = _roles(block, source)
    if not users:
        raise source.error(f"it has no column for a user, only {listed(block.headings)}")
    source.note(f"each of {len(users)} columns is read as one user's answers")
    if task is None:
        source.note("tasks are named by their row, from 0, for want of a task_id column")
    ids = pl.col(task) if task else pl.col(LINE) - (block.header_line + 1)
    details = block.cells.select(LINE, task_id=ids, **known)
    times = details.select(LINE, "task_id", *(name for name in known if name in ANSWERS.schema))
    step = max(1, BLOCK_ROWS * 4 // len(users))
    for start in range(0, max(block.cells.height, 1), step):
        answers = _answers(block.cells.slice(start, step), users)
        cells = answers.join(times, on=LINE).sort(LINE, "user_id")
        yield Part(
            "answers",
            cells.drop("value").with_columns(cells["value"]),
            block.broken if start == 0 else block.broken.clear(),
        )
    if about_tasks := [name for name in known if name in TASKS.schema]:
        yield Part("tasks", details.select(LINE, "task_id", *about_tasks))
    if "gold" in known:
        gold = _answers(details, ["gold"]).join(details, on=LINE).sort(LINE)
        yield Part("gold", gold.select(LINE, "task_id", "value"))


def _roles(block: Block, source: Source) -> tuple[str | None, dict[str, str], list[str]]:
    """The column of task ids, the other columns that we know, and the users."""
    headings = block.headings
    known = match_columns(headings, TASKS, source)
    answers = match_columns(headings, ANSWERS, source)
    known |= {ours: answers[ours] for ours in ANSWERS.time_columns if ours in answers}
    known |= {"gold": name for name in headings if key(name) in GOLD_KEYS}
    ids = [name for name in headings if key(name) in ID_KEYS]
    ids += [name for name in headings[:1] if name.startswith(UNNAMED)]
    task = known.pop("task_id", ids[0] if ids else None)
    taken = {task, *ids, *known.values()}
    return task, known, [n for n in headings if n not in taken and not n.startswith(UNNAMED)]


def _answers(cells: pl.DataFrame, users: list[str]) -> pl.DataFrame:
    text = [
        cells[name] if cells[name].dtype == pl.String else as_text(cells[name]) for name in users
    ]
    long = pl.DataFrame([cells[LINE], *text]).unpivot(
        index=LINE, variable_name=" user", value_name=" value"
    )
    long = long.drop_nulls(" value")
    user = pl.col(" user").replace({name: heading(name) for name in users})
    long = long.select(LINE, user_id=user, value=as_text(long[" value"]))
    return long.filter(~pl.col("value").is_in(NO_ANSWER))


def _answer_alike(answers: pl.DataFrame) -> bool:
    """Whether most of each column's cells are labels, or sizes of number, that others also hold."""
    number = pl.col("value").str.replace(",", ".").cast(pl.Float64, strict=False)
    size = (number.abs() + 1).log10().floor().cast(pl.String)
    sorts = answers.select(
        "user_id",
        is_number=number.is_not_null(),
        sort=pl.coalesce(size, pl.col("value").str.to_lowercase()),
    )
    if sorts["is_number"].all() and sorts["user_id"].n_unique() < FEWEST_NUMERIC_USERS:
        return False
    shared = sorts.with_columns(shared=pl.col("user_id").n_unique().over("sort") > 1)
    return bool(shared.group_by("user_id").agg(pl.col("shared").mean() >= 0.5)["shared"].all())
