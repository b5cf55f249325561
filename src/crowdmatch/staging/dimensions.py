"""One row for each task and each user that a partition mentions."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from crowdmatch.staging.account import Account
from crowdmatch.staging.codes import recode
from crowdmatch.staging.cutoff import ATTRIBUTE
from crowdmatch.staging.intake import Intake
from crowdmatch.staging.rulings import GUESSED
from crowdmatch.staging.updates import HOLDS, apply_updates, removed_first

UNCATEGORISED = "uncategorised"
CATEGORISED = ("task", "The category of {} was told from the text.")


@dataclass(frozen=True, eq=False)
class Dimensions:
    users: pl.DataFrame
    """In order of id. `user` is the code from the intake."""
    tasks: pl.DataFrame
    """In order of category and id. `task` is the code from the intake."""
    categories: pl.Series

    @property
    def attributes(self) -> pl.DataFrame:
        names = sorted(name for name in self.tasks.columns if name.startswith(ATTRIBUTE))
        return self.tasks.select(names).rename(lambda name: name.removeprefix(ATTRIBUTE))

    def recode(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Swap the intake's codes for row numbers here."""
        orders = (self.tasks["task"], self.users["user"])
        return rows.with_columns(recode(rows[old.name], old) for old in orders if old.name in rows)


def make_dimensions(
    intake: Intake,
    activity: Collection[pl.DataFrame],
    listed_users: pl.DataFrame,
    at: datetime,
    account: Account,
) -> Dimensions:
    users = described_users(intake.ids("user_id"), listed_users)
    tasks = _tasks(intake, activity, at, account)
    if GUESSED in tasks:
        account.tallies[CATEGORISED] = tasks[GUESSED].count()
        tasks = tasks.with_columns(category=pl.coalesce("category", GUESSED))
    tasks = tasks.with_columns(pl.col("category").fill_null(UNCATEGORISED))
    if account.rows_used["tasks"]:
        tasks = tasks.sort("category", maintain_order=True)
    categories = tasks["category"].rle().struct["value"].alias("category")
    tasks = tasks.with_columns(
        category=pl.col("category").rle_id().cast(pl.Int32),
        **intake.encode_options(tasks, activity),
    )
    return Dimensions(users, tasks, categories)


def described_users(ids: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    users = ids.join(listed, "user_id", "left", maintain_order="left")
    return users.with_columns(pl.col(name).fill_null(False) for name in HOLDS if name in users)


def _tasks(
    intake: Intake, activity: Iterable[pl.DataFrame], at: datetime, account: Account
) -> pl.DataFrame:
    """In order of id. Two sorts of task are left out, unless somebody has touched them: one that
    opens later, and one that was listed by a download whose answers to it were superseded."""
    rows, tasks, words = intake.take("tasks"), intake.ids("task_id"), intake.words("task")
    touched = np.zeros(tasks.height, np.bool_)
    for work in activity if rows.height else []:
        touched[work["task"].to_numpy()] = True
    if len(intake.unanswered) and rows.height:
        is_kept = ~words.is_in(intake.unanswered.implode()) | pl.Series(touched)
        is_kept.scatter(tasks.join(rows, "task", "anti")["task"], True)
        rows, tasks = (some.filter(is_kept.gather(some["task"])) for some in (rows, tasks))
    updated = apply_updates(_close_removed(rows), "task", words, intake.words("file"))
    account.rows_used["tasks"] = updated.rows_used
    account.disputes += updated.disputes
    if rows.is_empty():  # Constant columns take no memory, and cost nothing to sort.
        cells = updated.rows.drop("task").schema.items()
        return tasks.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in cells)
    tasks = tasks.join(updated.rows, "task", "left", maintain_order="left")
    is_known = (tasks["opens_at"] <= at).fill_null(True) | pl.Series(touched).gather(tasks["task"])
    return tasks.filter(is_known)


def _close_removed(rows: pl.DataFrame) -> pl.DataFrame:
    """A task that was edited out of every file needs no answers. Else it has only changed files."""
    if "removed" not in rows:
        return rows
    is_listed = pl.col("removed").is_null().any().over("task")
    needed = pl.when(is_listed).then("answers_needed").otherwise(0)
    return removed_first(rows.lazy().with_columns(answers_needed=needed)).collect()
