"""How far each category's results can be trusted: the `quality` table, warnings and notes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.problems import SECONDS_A_DAY
from crowdmatch.models.krippendorff import krippendorff_alpha
from crowdmatch.phrases import count
from crowdmatch.schemas import COUNT, KIND, NUMBER, QUALITY, TEXTS
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot

MOST_WARNINGS = 50
MOST_NAMES = 3
FITS = pl.Schema(
    {**QUALITY.schema, "category": pl.Int32(), "kind": KIND}
    | {"answers": COUNT, "gold": COUNT, "newest": NUMBER, "warnings": TEXTS}
)


def fits_table(snapshot: Snapshot, fitted: Sequence[FittedGroup], _: Settings) -> pl.DataFrame:
    """The rows of `quality`, and more. `gold` counts the answered tasks that have it."""
    has_gold = np.zeros(snapshot.tasks.height, np.bool_)
    has_gold[snapshot.gold["task"].to_numpy()] = True
    rows = [
        {
            "category": group.category,
            "kind": group.kind.name,
            "tasks": group.problem.n_tasks,
            "agreement": krippendorff_alpha(group.similarity()),
            "expected_error": float(np.mean(group.fit.doubt)),
            "checked": int(group.problem.has_expert.sum()),
            "converged": bool(group.fit.converged),
            "answers": len(group.problem.task),
            "gold": np.count_nonzero(np.diff(group.problem.starts)[has_gold[group.tasks]]),
            "newest": None if group.problem.time is None else np.nanmax(group.problem.time),
            "warnings": list(group.fit.warnings),
        }
        for group in fitted
    ]
    return pl.DataFrame(rows, FITS)


def fading(platform: Platform, settings: Settings) -> pl.DataFrame:
    """Per category and kind, the share of its evidence `kept` at the platform's last answer.

    A fit counts ages from its own last answer, so that it does not change once that has passed.
    """
    days = (pl.col("newest").max() - pl.col("newest")) / SECONDS_A_DAY
    kept = 0.5 ** (days.fill_null(0) / (settings.half_life_days or np.inf))
    # Polars rounds a division differently in a chunk of one row.
    fits = platform.scan("fits").select("category", "kind", "newest").collect().rechunk()
    return fits.select("category", "kind", kept=kept)


def quality_table(platform: Platform, imputation_converged: bool) -> pl.DataFrame:
    """In order of category, then kind. The imputation is one fit over all categories."""
    fits = platform.scan("fits").with_columns(pl.col("converged") & imputation_converged).collect()
    return QUALITY.conform(fits.with_columns(category=platform.categories.gather(fits["category"])))


def fit_warnings(platform: Platform) -> list[str]:
    """Those of the largest categories first. Past `MOST_WARNINGS` they are only counted."""
    fits = platform.scan("fits").sort("tasks", descending=True, maintain_order=True)
    warnings = [
        f"{platform.categories[category]}: {warning}"
        for category, its_warnings in fits.select("category", "warnings").collect().iter_rows()
        for warning in its_warnings
    ]
    if len(warnings) <= MOST_WARNINGS:
        return warnings
    rest = count(len(warnings) - MOST_WARNINGS, "more warning")
    return [*warnings[:MOST_WARNINGS], f"Smaller categories have {rest}."]


def convergence_notes(quality: pl.DataFrame) -> list[str]:
    """A note rather than a warning: a slow fit's last step is usually close to its end."""
    stopped = quality.filter(converged=False).sort("tasks", "category", descending=[True, False])
    names = stopped["category"].unique(maintain_order=True).to_list()
    if not names:
        return []
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return [
        f"The fit did not converge in {', '.join(names[:MOST_NAMES])}{more}, so its last step "
        "was used. See quality.converged."
    ]
