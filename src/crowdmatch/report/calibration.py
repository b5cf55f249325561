"""How the stated confidence fared on hidden gold: overall, by category and by level."""

from dataclasses import dataclass

import polars as pl
from markupsafe import Markup
from scipy.special import bdtr

from crowdmatch.kinds.kind import by_kind, kind_named
from crowdmatch.phrases import count, percent
from crowdmatch.report import charts

MOST_BINS = 8
LEAST_BIN_SIZE = 20
# A shortfall is raised when it is both this large and this unlikely to be luck.
NOTABLE_SHORTFALL = 0.1
NOTABLE_CHANCE = 0.001


@dataclass(frozen=True)
class Check:
    kind: str
    tasks: int
    stated: float
    right: float
    category: str = ""

    @property
    def found(self) -> tuple[str, str, str]:
        kind = kind_named(self.kind)
        tasks = count(self.tasks, f"hidden {kind.noun}")
        return kind.found(tasks, percent(self.stated), percent(self.right))

    @property
    def shortfall(self) -> str:
        return kind_named(self.kind).shortfall(percent(self.stated), percent(self.right))

    @property
    def falls_short(self) -> bool:
        chance = float(bdtr(round(self.right * self.tasks), self.tasks, self.stated))
        return self.stated - self.right > NOTABLE_SHORTFALL and chance < NOTABLE_CHANCE


@dataclass(frozen=True)
class Calibration:
    kinds: list[Check]
    categories: list[Check]
    """Those furthest below their claim first."""
    chart: Markup | None


def summarise_checks(checks: pl.DataFrame) -> Calibration:
    """`checks` is what `held_out_calibration` returns."""
    overall = _scores(checks, "kind").sort("kind")
    by_category = _scores(checks, "category", "kind").sort(
        pl.col("right") - pl.col("stated"), "category", "kind"
    )
    # A kind that always states the same, such as the level of an interval, makes no curve.
    varied = checks.filter(by_kind(lambda kind: pl.lit(not kind.stated.meta.is_literal())))
    return Calibration(
        [Check(**row) for row in overall.to_dicts()],
        [Check(**row) for row in by_category.to_dicts()],
        _confidence_chart(varied) if varied.height >= LEAST_BIN_SIZE else None,
    )


def _confidence_chart(rows: pl.DataFrame) -> Markup:
    """Bins of about equal size, so that no dot rests on a handful of tasks."""
    bins = min(MOST_BINS, rows.height // LEAST_BIN_SIZE)
    binned = rows.with_columns(bin=(pl.col("stated").rank("min") - 1) * bins // pl.len())
    points = [
        ((stated, right), f"{percent(right)} right of {count(tasks, 'task')} at {percent(stated)}")
        for _, stated, right, tasks in _scores(binned, "bin").sort("bin").iter_rows()
    ]
    return charts.against_diagonal("Share right against confidence", points, "Stated confidence")


def _scores(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    # Rounded, as the last digits of a grouped mean differ from run to run.
    return rows.group_by(by).agg(pl.col("stated", "right").mean().round(6), tasks=pl.len())
