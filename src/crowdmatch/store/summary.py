"""Sum a night up in its manifest."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime

import polars as pl

from crowdmatch.inference.quality import convergence_notes, fit_warnings
from crowdmatch.schemas import OUTPUTS
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, clock
from crowdmatch.staging.kinds import describe_flips
from crowdmatch.store.home import Home
from crowdmatch.store.loading import Loaded
from crowdmatch.store.manifest import Health, InputFile, Manifest
from crowdmatch.store.scanning import scan
from crowdmatch.store.timeline import Night


def summarise(
    night: Night,
    loaded: Loaded,
    platform: Platform,
    tables: Mapping[str, pl.DataFrame],
    timings: Mapping[str, float],
    settings: Settings,
    home: Home,
) -> Manifest:
    snapshot, timeline = night.snapshot, night.timeline
    inputs = timeline.inputs(night.date)
    stray_warnings, stray_notes = timeline.strays(night.date)
    heights = {name: table.height for name, table in tables.items()}
    heights["contributions"] = snapshot.answers.height
    return Manifest(
        date=night.date,
        ends_at=snapshot.at.replace(tzinfo=UTC),
        as_of=snapshot.as_of,
        published_at=datetime.now(UTC),
        fingerprint=timeline.fingerprint(night.date),
        logs=loaded.logs,
        settings=settings.model_dump(mode="json"),
        inputs=inputs,
        ignored=loaded.ignored,
        **asdict(snapshot.counts),
        rows_written={name: heights[name] for name in OUTPUTS},
        timings=dict(timings),
        warnings=[
            *loaded.warnings,
            *stray_warnings,
            *timeline.volume_warnings(night.date),
            *_reject_warnings(snapshot.rejects, inputs, settings),
            *_date_warnings(night.date, inputs, settings),
            *dict.fromkeys([*snapshot.warnings, *_flips_since_published(night, home)]),
            *fit_warnings(platform),
        ],
        notes=[
            *loaded.notes,
            *stray_notes,
            *convergence_notes(tables["quality"]),
            *snapshot.decisions,
        ],
        health=_health(night, tables),
    )


def _flips_since_published(night: Night, home: Home) -> list[str]:
    """Staging sees a kind change from one day's rows to the next. Readers also see it change when
    rows are undated or late, or nights were skipped."""
    kinds, warnings = night.snapshot.guessed_kinds, []
    earlier = [day for day in home.nights() if day < night.date][-1:]
    for day in [*earlier, night.date] if kinds else []:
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


def _health(night: Night, tables: Mapping[str, pl.DataFrame]) -> Health:
    truths, reliability = tables["truths"], tables["reliability"]
    return Health(
        new_answers=night.timeline.daily_rows("answers").get(night.date, 0),
        new_events=night.timeline.daily_rows("events").get(night.date, 0),
        users=night.snapshot.users.height,
        flagged_users=tables["flags"]["user_id"].n_unique(),
        open_tasks=tables["open_tasks"].height,
        mean_confidence=_mean(truths["confidence"]),
        settled_share=_mean(truths["settled"]),
        mean_reliability=_mean(reliability["reliability"].filter(~reliability["imputed"])),
    )


def _mean(cells: pl.Series) -> float | None:
    mean = cells.mean()
    return round(mean, 4) if isinstance(mean, float) else None
