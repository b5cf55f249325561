"""Sum a night up in its manifest."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from crowdmatch.inference.quality import convergence_notes, fit_warnings
from crowdmatch.schemas import OUTPUTS
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, clock
from crowdmatch.staging.account import Statement
from crowdmatch.staging.kinds import describe_flips
from crowdmatch.store.home import Home
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Health, InputFile, Manifest
from crowdmatch.store.scanning import scan
from crowdmatch.store.timeline import Timeline


def summarise(
    night: date,
    draft: Path,
    timeline: Timeline,
    statement: Statement,
    platform: Platform,
    loaded: Loaded,
    timings: Mapping[str, float],
    settings: Settings,
    home: Home,
) -> Manifest:
    """`draft` holds the night's tables."""
    inputs = timeline.inputs(night)
    stray_warnings, stray_notes = timeline.strays(night)
    heights = {name: scan(draft, name).select(pl.len()).collect().item() for name in OUTPUTS}
    flips = _flips_since_published(night, statement.guessed_kinds, home)
    return Manifest(
        date=night,
        ends_at=platform.at.replace(tzinfo=UTC),
        as_of=statement.as_of,
        published_at=datetime.now(UTC),
        fingerprint=timeline.fingerprint(night),
        logs=loaded.logs,
        settings=settings.model_dump(mode="json"),
        inputs=inputs,
        ignored=loaded.ignored,
        **asdict(statement.counts),
        rows_written=heights,
        timings=dict(timings),
        warnings=[
            *loaded.warnings,
            *stray_warnings,
            *timeline.volume_warnings(night),
            *_reject_warnings(statement.rejects, inputs, settings),
            *_date_warnings(night, inputs, settings),
            *dict.fromkeys([*statement.warnings, *flips]),
            *fit_warnings(platform),
        ],
        notes=[
            *loaded.notes,
            *stray_notes,
            *convergence_notes(scan(draft, "quality").collect()),
            *statement.decisions,
        ],
        health=Health(
            new_answers=timeline.daily_rows("answers").get(night, 0),
            new_events=timeline.daily_rows("events").get(night, 0),
            users=platform.users.height,
            flagged_users=scan(draft, "flags").collect()["user_id"].n_unique(),
            open_tasks=heights["open_tasks"],
            mean_confidence=_mean(scan(draft, "truths"), "confidence"),
            settled_share=_mean(scan(draft, "truths"), "settled"),
            mean_reliability=_mean(scan(draft, "reliability").filter(imputed=False), "reliability"),
        ),
    )


def _flips_since_published(night: date, kinds: Mapping[str, str], home: Home) -> list[str]:
    """Staging sees a kind change from one day's rows to the next. Readers also see it change when
    rows are undated or late, or nights were skipped."""
    warnings = []
    earlier = [day for day in home.nights() if day < night][-1:]
    for day in [*earlier, night] if kinds else []:
        with suppress(OSError, pl.exceptions.PolarsError):  # An old night must not fail a new one.
            shown = scan(home.night(day), "truths").select("category", "kind").unique().collect()
            warnings += describe_flips(dict(shown.unique("category", keep="none").rows()), kinds)
    return warnings


def _reject_warnings(
    rejects: pl.DataFrame, inputs: list[InputFile], settings: Settings
) -> list[str]:
    """A broken file can hide among a year of good ones, so each is also judged alone."""
    rejected = dict(rejects["file"].value_counts().iter_rows())
    return [
        f"{rejected[file.name]:,} of {file.rows:,} rows in {file.name} were rejected."
        for file in inputs
        if rejected.get(file.name, 0) > settings.max_reject_share * file.rows
    ]


def _date_warnings(night: date, inputs: list[InputFile], settings: Settings) -> list[str]:
    if not inputs:
        return [f"The logs hold nothing from {night} or before."]
    if night > clock.date_of(clock.now(), settings.timezone):
        return [f"{night} is in the future, and stays the latest night until a later one runs."]
    return []


def _mean(rows: pl.LazyFrame, column: str) -> float | None:
    mean = rows.select(pl.mean(column)).collect(engine="streaming").item()
    return None if mean is None else round(mean, 4)
