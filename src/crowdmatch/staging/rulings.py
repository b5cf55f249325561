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
# Only a value can yet be rejected, and must say where it stood.
UNPLACED = {"events": ("file", "line"), "tasks": ("line",)}


@dataclass(frozen=True, eq=False)
class Rulings:
    meant: dict[str, pl.DataFrame]
    """For each id column, the ids that mean another, which is in `meant`."""
    superseded: pl.DataFrame
    """The exported rows that a later download repeats: `outline`, and `place` in it."""
    guessed: pl.DataFrame
    """The tasks that take their category from their text: task_id and `GUESSED`."""

    def on(self, place: int, outline: Outline) -> "Rulings":
        """Those that concern the rows of one outline."""

        def among(ruled: pl.DataFrame, name: str, are_respelt: bool = False) -> pl.DataFrame:
            if ruled.is_empty() or name not in outline.columns:
                return ruled.clear()
            ids = outline.source["rows"].select(name)
            ids = self.respell(ids, name) if are_respelt else ids
            return ruled.join(ids.unique().collect(), name, "semi", maintain_order="left")

        guessed = self.guessed if outline.table == "tasks" else self.guessed.clear()
        return Rulings(
            {name: among(ids, name) for name, ids in self.meant.items()},
            self.superseded.filter(outline=place).select("place"),
            among(guessed, "task_id", are_respelt=True),
        )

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
            left_out = status.clone().scatter(self.superseded["place"], Status.LEFT_OUT.value)
            rows = rows.with_columns(status=left_out)
        if table == "tasks" and self.guessed.height:
            rows = rows.join(self.guessed, "task_id", "left", maintain_order="left")
        return rows.drop(*SPENT, *UNPLACED.get(table, ()), strict=False)


def make_rulings(
    outlines: Sequence[Outline], at: datetime, settings: Settings, account: Account
) -> Rulings:
    meant = {name: _meant_ids(outlines, name, account) for name in IDS}
    spelling = Rulings(meant, pl.DataFrame(), pl.DataFrame())
    work = gather(outlines, _is_exported_work, identity.WORK_SCHEMA)
    exported = spelling.respell(work, "task_id").collect()
    is_latest = identity.are_latest(exported)
    account.notes += identity.describe_shared_forms(exported.filter(is_latest))
    superseded = exported.filter(~is_latest).select("outline", "place")
    return Rulings(
        meant, superseded, _guess_categories(listed_tasks(outlines, spelling), at, settings)
    )


def listed_tasks(outlines: Sequence[Outline], rulings: Rulings) -> pl.LazyFrame:
    """The rows of `tasks` that count, in `TASK_SCHEMA`."""
    rows = gather(outlines, lambda each: each.table == "tasks", {**TASK_SCHEMA, "status": TEXT})
    return rulings.respell(rows.filter(pl.col("status").is_null()).select(*TASK_SCHEMA), "task_id")


def listed_users(outlines: Sequence[Outline], rulings: Rulings, account: Account) -> pl.DataFrame:
    """What the `users` table says of each one, in order of id."""
    rows = gather(outlines, lambda each: each.table == "users", {**USERS.schema, **ORIGIN})
    rows = rulings.respell(rows.select(*USERS.schema, *ORIGIN), "user_id")
    updated = _updated(rows.collect(), "user")
    account.rows_used["users"] = updated.rows_used
    account.disputes += updated.disputes
    return updated.rows.with_columns(pl.col(HOLDS).fill_null(False))


def _is_exported_work(outline: Outline) -> bool:
    return outline.table in identity.WORK_TABLES and "answer_id" in outline.columns


def _meant_ids(outlines: Sequence[Outline], name: str, account: Account) -> pl.DataFrame:
    if not any(name in outline.unsure_ids for outline in outlines):
        return pl.DataFrame(schema={name: TEXT, "meant": TEXT})
    distinct = (
        gather(outlines, lambda each: name in each.columns, {name: TEXT}).select(name).unique()
    )
    written = distinct.collect(engine="streaming").to_series()
    meant = without_point_zero(written)
    if len(changed := written.filter(written != meant)):
        whose, example = name.removesuffix("_id"), quoted(changed.sort()[0])
        account.notes.append(f"The .0 was dropped from {whose} ids such as {example}.")
    if name == "task_id":
        aliased = gather(
            outlines, lambda each: "alias" in each.columns, {name: TEXT, "alias": TEXT}
        )
        aliases = aliased.select(name, "alias").drop_nulls().unique().collect()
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
    rows = removed_first(rows)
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
