"""The rules that look across categories: what ids mean, which download counts, who the users are.

They work on outlines. Every other rule concerns one task or one category, and so one partition.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from crowdmatch.readers.source import quoted
from crowdmatch.readers.work_status import Status
from crowdmatch.schemas import FLAG, GIVEN, TEXT, TIME, USERS
from crowdmatch.settings import Settings
from crowdmatch.staging import identity
from crowdmatch.staging.account import Account
from crowdmatch.staging.cutoff import without_origin
from crowdmatch.staging.ids import without_point_zero
from crowdmatch.staging.outline import IDS, Outline, gather
from crowdmatch.staging.updates import HOLDS, Updated, apply_updates, gives, removed_first

GUESSED = "guessed_category"
ORIGIN = {"time": TIME, "file": TEXT, GIVEN: TEXT}
TASK_SCHEMA = pl.Schema(
    {"task_id": TEXT, "category": TEXT, "text": TEXT, "opens_at": TIME, "removed": FLAG, **ORIGIN}
)
# They have done their work once the rulings are made.
SPENT = ("answer_id", "revised", "alias", "version")


@dataclass(frozen=True, eq=False)
class Rulings:
    meant: dict[str, pl.DataFrame]
    """For each id column, the ids that mean another, which is in `meant`."""
    superseded: pl.DataFrame
    """The exported rows that a later download repeats: `outline`, by its place, and `row`."""
    guessed: pl.DataFrame
    """The tasks that take their category from their text: task_id and `GUESSED`."""

    def on(self, place: int, outline: Outline) -> "Rulings":
        """Those that concern the rows of one outline."""

        def among(rows: pl.DataFrame, ids: pl.LazyFrame | None, name: str) -> pl.DataFrame:
            if rows.is_empty() or ids is None:
                return rows.clear()
            return rows.join(ids.collect(), name, "semi", maintain_order="left")

        tables = outline.tables
        meant = {
            name: among(ids, tables[name] if ids.height and name in tables else None, name)
            for name, ids in self.meant.items()
        }
        is_guessed = self.guessed.height and "tasks" in tables
        listed = self.respell(tables["task_id"], "task_id") if is_guessed else None
        superseded = self.superseded.filter(outline=place).with_columns(outline=0)
        return Rulings(meant, superseded, among(self.guessed, listed, "task_id"))

    def respell(self, rows: pl.LazyFrame, *names: str) -> pl.LazyFrame:
        return rows.with_columns(
            pl.col(name).replace(self.meant[name][name], self.meant[name]["meant"])
            for name in names
            if self.meant[name].height
        )

    def apply(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """To the rows that these rulings are `on`. A superseded row gets the status left out."""
        rows = self.respell(rows.lazy(), *(name for name in IDS if name in rows)).collect()
        if self.superseded.height:
            status = rows.get_column("status", default=pl.Series(dtype=TEXT).clear(rows.height))
            left_out = status.clone().scatter(self.superseded["row"], Status.LEFT_OUT.value)
            rows = rows.with_columns(status=left_out)
        if table == "tasks" and self.guessed.height:
            rows = rows.join(self.guessed, "task_id", "left", maintain_order="left")
        return without_origin(table, rows).drop(SPENT, strict=False)


def make_rulings(
    outlines: Sequence[Outline], at: datetime, settings: Settings, account: Account
) -> Rulings:
    meant = {name: _meant_ids(outlines, name, account) for name in IDS}
    spelling = Rulings(meant, pl.DataFrame(), pl.DataFrame())
    work = spelling.respell(gather(outlines, "work", identity.WORK_SCHEMA), "task_id").collect()
    is_latest = identity.are_latest(work)
    account.notes += identity.describe_shared_forms(work.filter(is_latest))
    tasks = spelling.respell(gather(outlines, "tasks", TASK_SCHEMA), "task_id")
    superseded = work.filter(~is_latest).select("outline", "row")
    return Rulings(meant, superseded, _guess_categories(tasks, at, settings))


def listed_users(outlines: Sequence[Outline], rulings: Rulings, account: Account) -> pl.DataFrame:
    """What the `users` table says of each one, in order of id."""
    rows = gather(outlines, "users", pl.Schema({**USERS.schema, **ORIGIN}))
    rows = rulings.respell(rows.select(*USERS.schema, *ORIGIN), "user_id")
    updated = _updated(rows.collect(), "user")
    account.rows_used["users"] = updated.rows_used
    account.disputes += updated.disputes
    return updated.rows.with_columns(pl.col(HOLDS).fill_null(False))


def _meant_ids(outlines: Sequence[Outline], name: str, account: Account) -> pl.DataFrame:
    if not any(name in outline.unsure_ids for outline in outlines):
        return pl.DataFrame(schema={name: TEXT, "meant": TEXT})
    distinct = gather(outlines, name, pl.Schema({name: TEXT})).select(name).unique()
    written = distinct.collect(engine="streaming").to_series()
    meant = without_point_zero(written)
    if len(changed := written.filter(written != meant)):
        whose, example = name.removesuffix("_id"), quoted(changed.sort()[0])
        account.notes.append(f"The .0 was dropped from {whose} ids such as {example}.")
    if name == "task_id":
        aliases = gather(outlines, "aliases", pl.Schema({name: TEXT, "alias": TEXT})).collect()
        own = aliases[name].replace(changed, meant.filter(written != meant))
        ids = meant.unique()
        meant = meant.replace(ids, identity.meant_tasks(ids, aliases.select("alias", meant=own)))
    return pl.DataFrame({name: written, "meant": meant}).filter(written != meant).sort(name)


def _guess_categories(rows: pl.LazyFrame, at: datetime, settings: Settings) -> pl.DataFrame:
    """Tasks that open later belong to a later night, so they teach nothing."""
    none = pl.DataFrame(schema={"task_id": TEXT, GUESSED: TEXT})
    has_text, has_category = pl.col("text").is_not_null(), pl.col("category").is_not_null()
    may_lack = rows.filter(~has_category).filter(has_text | gives("category"))
    if any(some.head(1).collect().is_empty() for some in (may_lack, rows.filter(has_category))):
        return none
    rows = removed_first(rows).drop("outline")
    is_open = (pl.col("opens_at") <= at).fill_null(True)
    tasks = _updated(rows.collect(), "task").rows.filter(has_text, is_open | ~has_category)
    if not 0 < tasks["category"].count() < tasks.height:
        return none
    from crowdmatch.staging.categories import categorise  # Slow to import, and rarely needed.

    guessed = categorise(tasks["text"], tasks["category"], settings).alias(GUESSED)
    return tasks.with_columns(guessed).filter(~has_category).select("task_id", GUESSED).drop_nulls()


def _updated(rows: pl.DataFrame, code: str) -> Updated:
    """`apply_updates` for rows whose ids and files are text."""
    ids, files = (rows[name].unique().sort() for name in (f"{code}_id", "file"))
    coded = rows.with_columns(
        ids.search_sorted(rows[ids.name]).cast(pl.Int32).alias(code),
        files.search_sorted(rows["file"]).cast(pl.Int32).alias("file"),
    )
    updated = apply_updates(coded.drop(ids.name), code, ids, files)
    return Updated(updated.rows.drop(code).insert_column(0, ids), *updated[1:])
