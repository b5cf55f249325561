"""The library: the nightly job's rules on tables in memory, without Prefect or a warehouse."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.inference.estimate import estimate_whole
from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.quality import fit_warnings, quality_table
from crowdmatch.inference.reliability import Reliability
from crowdmatch.inference.review import review_queue, task_details
from crowdmatch.phrases import count
from crowdmatch.schemas import KIND_TABLES
from crowdmatch.settings import Settings, make_settings
from crowdmatch.staging import Platform, Staged, clock, frame_sources, stage, stage_frames

Frame = Any
"""A Polars, pandas or Arrow table."""


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """The result of `infer`. The tables have the columns of the nightly files of the same names.

    Truths come with the fit. Each other table is worked out when it is first asked for.
    """

    truths: pl.DataFrame
    _snapshot: Staged
    _platform: Platform
    _settings: Settings

    @cached_property
    def _reliability(self) -> Reliability:
        return Reliability(self._platform, self._settings)

    @cached_property
    def reliability(self) -> pl.DataFrame:
        return self._reliability.table()

    @cached_property
    def quality(self) -> pl.DataFrame:
        return quality_table(self._platform, self._reliability.converged)

    @cached_property
    def review_queue(self) -> pl.DataFrame:
        return review_queue(self._platform, self._settings)

    @cached_property
    def flags(self) -> pl.DataFrame:
        return flags_table(self._platform, self._settings)

    @cached_property
    def contributions(self) -> pl.DataFrame:
        return self._platform.scan("contributions").collect()

    @cached_property
    def task_details(self) -> pl.DataFrame:
        return task_details(self._platform, self.review_queue)

    @property
    def rejects(self) -> pl.DataFrame:
        return self._snapshot.rejects

    @property
    def rows_read(self) -> dict[str, int]:
        """By input table. It is the sum of `rows_used`, `rows_superseded` and `rows_rejected`."""
        return self._snapshot.counts.rows_read

    @property
    def rows_used(self) -> dict[str, int]:
        return self._snapshot.counts.rows_used

    @property
    def rows_superseded(self) -> dict[str, int]:
        return self._snapshot.counts.rows_superseded

    @property
    def rows_rejected(self) -> dict[str, int]:
        return self._snapshot.counts.rows_rejected

    @property
    def decisions(self) -> tuple[str, ...]:
        """What was decided on your behalf, such as which categories hold numbers."""
        return self._snapshot.decisions

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What a person should look at before using the truths."""
        return (*self._snapshot.warnings, *fit_warnings(self._platform))

    def __getattr__(self, name: str) -> pl.DataFrame:
        """A table that a kind of answer adds."""
        if name not in KIND_TABLES:
            raise AttributeError(
                f"'Inference' object has no attribute {name!r}", name=name, obj=self
            )
        return self._platform.scan(name).collect()

    def __repr__(self) -> str:
        warned = f", {count(len(self.warnings), 'warning')}" if self.warnings else ""
        return (
            f"<Inference by {self._settings.method}: {self.truths.height:,} truths from "
            f"{self._snapshot.answers.height:,} answers, {self.rejects.height:,} rows rejected"
            f"{warned}>"
        )


def infer(
    answers: Frame,
    tasks: Frame | None = None,
    gold: Frame | None = None,
    reviews: Frame | None = None,
    events: Frame | None = None,
    method: str = "auto",
    *,
    users: Frame | None = None,
    at: datetime | date | str | None = None,
    **settings: object,
) -> Inference:
    """Infer each task's true answer, each user's reliability, and what an expert should check.

    `answers` needs `task_id`, `user_id` and `value`. With `at`, only rows dated before it count.
    Any setting is also a keyword. Raises `InputError` on bad input or settings.
    """
    chosen = make_settings({**settings, "method": method})
    tables = {"answers": answers, "tasks": tasks, "gold": gold, "reviews": reviews}
    tables |= {"events": events, "users": users}
    return infer_snapshot(stage_frames(tables, chosen, _instant(at, chosen)), chosen)


def infer_snapshot(snapshot: Staged, settings: Settings) -> Inference:
    platform = estimate_whole(snapshot, settings)
    return Inference(platform.scan("truths").collect(), snapshot, platform, settings)


def recommend(
    tasks: Frame,
    events: Frame | None = None,
    reliability: Frame | None = None,
    users: Frame | None = None,
    at: datetime | date | str | None = None,
    top: int = 20,
    *,
    answers: Frame | None = None,
    gold: Frame | None = None,
    reviews: Frame | None = None,
    **settings: object,
) -> pl.DataFrame:
    """Offer each user up to `top` of the tasks that are open at `at`, which defaults to now.

    `reliability` needs `user_id`, `category` and `reliability`, as `infer` returns them. Without
    it, reliability comes from `answers` and abandoned tasks, as it does in a night. Any setting is
    also a keyword. Raises `InputError` on bad input or settings.
    """
    from crowdmatch.recommending import recommend_all  # `infer` should not wait for this import.

    chosen = make_settings({**settings, "top": top})
    tables = {"answers": answers, "tasks": tasks, "gold": gold, "reviews": reviews}
    tables |= {"events": events, "users": users}
    given = None if reliability is None else _read_reliability(reliability)
    sources = frame_sources(tables, chosen)
    if given is not None:  # Its users are served too. Listed first, they override nothing.
        sources = chain(frame_sources({"users": given.select("user_id").unique()}, chosen), sources)
    snapshot = stage(sources, chosen, _instant(at, chosen) or clock.now())
    inferred = infer_snapshot(snapshot, chosen)
    profile = inferred.reliability if given is None else given
    return recommend_all(snapshot, profile, inferred.truths, chosen).recommendations


def _instant(at: datetime | date | str | None, settings: Settings) -> datetime | None:
    """`at` in UTC. A bare date means its start."""
    if at is None:
        return None
    try:
        return clock.to_utc(datetime.fromisoformat(str(at)), settings.timezone)
    except ValueError:
        raise InputError(f"'at' should be a datetime, not {at!r}.") from None


def _read_reliability(table: Frame) -> pl.DataFrame:
    rows = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    for name in ("user_id", "category", "reliability"):
        if name not in rows:
            raise InputError(f"The reliability table has no column '{name}'.")
    rows = rows.with_columns(
        pl.col("user_id", "category").cast(pl.String),
        pl.col("reliability").cast(pl.Float64, strict=False),
    )
    if not rows["reliability"].is_between(0, 1).fill_null(False).all():
        raise InputError("The column 'reliability' should hold only numbers from 0 to 1.")
    return rows.unique(["user_id", "category"], keep="last", maintain_order=True)
