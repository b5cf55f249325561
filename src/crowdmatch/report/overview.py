"""The first screen: whether the night is healthy, what needs a person, and how it compares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
from markupsafe import Markup

from crowdmatch.phrases import count, number, percent, score
from crowdmatch.report import charts
from crowdmatch.report.calibration import Calibration
from crowdmatch.report.people import users_by_flag
from crowdmatch.store.manifest import Manifest

MOST_NIGHTS = 90
# Each figure of the manifest's `health`: its name, how it is written, and how its axis is.
_TRENDS: dict[str, tuple[str, charts.Format, charts.Format]] = {
    "new_answers": ("Answers that day", number, charts.as_amount),
    "new_events": ("Events that day", number, charts.as_amount),
    "open_tasks": ("Open tasks", number, charts.as_amount),
    "mean_confidence": ("Mean confidence", percent, charts.as_percent),
    "settled_share": ("Tasks settled", percent, charts.as_percent),
    "mean_reliability": ("Mean reliability", score, charts.as_amount),
    "users": ("Users", number, charts.as_amount),
    "flagged_users": ("Flagged users", number, charts.as_amount),
}


def concerns(manifest: Manifest, calibration: Calibration | None) -> Iterator[str]:
    """A night is healthy when there are none."""
    yield from manifest.warnings
    if calibration:
        yield from (check.shortfall for check in calibration.kinds if check.falls_short)


@dataclass(frozen=True)
class Chore:
    section: str
    action: str
    detail: str


def chores(
    queue: pl.DataFrame,
    flags: pl.DataFrame,
    demand: pl.DataFrame,
    reasons: pl.DataFrame,
    calibration: Calibration | None,
) -> Iterator[Chore]:
    if queue.height:
        errors = round(queue["gain"].sum())
        gain = f"about {count(errors, 'error')}" if errors else "less than one error"
        detail = f"That should remove {gain}."
        yield Chore("queue", f"Review {count(queue.height, 'task')}", detail)
    if flagged := flags["user_id"].n_unique():
        sorts = ", ".join(f"{n:,} {flag.replace('_', ' ')}" for flag, n in users_by_flag(flags))
        yield Chore("flags", f"Look at {count(flagged, 'flagged user')}", f"{sorts}.")
    if calibration and (
        names := [check.category for check in calibration.categories if check.falls_short]
    ):
        action = f"Check {count(len(names), 'category', 'categories')} against gold"
        detail = f"Right less often than claimed: {', '.join(names)}."
        yield Chore("calibration", action, detail)
    if unlikely := int(demand["unlikely"].sum()):
        n_open = demand["open"].sum()
        detail = f"Of {n_open:,} open, these will probably get no answer from offers."
        yield Chore("demand", f"Find takers for {count(unlikely, 'task')}", detail)
    if rejected := int(reasons["rows"].sum()):
        detail = f"The commonest reason: {reasons['reason'][0]}"
        yield Chore("rejects", f"Fix {count(rejected, 'rejected row')}", detail)


def figures(manifest: Manifest) -> dict[str, str]:
    """The headline figures that this night has."""
    health = manifest.health
    doubt = None if health.mean_confidence is None else 1 - health.mean_confidence
    found = {
        "Answers": number(manifest.rows_used.get("answers") or None),
        "Tasks with a result": number(manifest.rows_written.get("truths") or None),
        "Settled": percent(health.settled_share),
        "Expected label error": percent(doubt),
        "Users": number(health.users),
        "Open tasks": number(health.open_tasks),
        "Offers": number(manifest.rows_written.get("recommendations") or None),
    }
    return {name: figure for name, figure in found.items() if figure}


@dataclass(frozen=True)
class Trend:
    name: str
    tonight: str
    chart: Markup


def trends(manifest: Manifest, earlier: Sequence[Manifest]) -> Iterator[Trend]:
    """A chart for each figure that two nights have, unless it has always been 0."""
    before = (night for night in earlier if night.date < manifest.date)
    nights = sorted([*before, manifest], key=lambda night: night.date)[-MOST_NIGHTS:]
    for field, (name, in_words, on_axis) in _TRENDS.items():
        figures = [(night.date, getattr(night.health, field)) for night in nights]
        known = [(day, figure) for day, figure in figures if figure is not None]
        if len(known) > 1 and any(figure for _, figure in known):
            yield Trend(name, in_words(figures[-1][1]), charts.trend(name, known, on_axis))
