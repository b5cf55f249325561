"""Fit the chosen method to each category of a partition, and set the results out as tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from crowdmatch.errors import CrowdmatchError, describe
from crowdmatch.inference import flags, pace, quality, reliability, review, truths
from crowdmatch.inference.fitted import FittedGroup, Group
from crowdmatch.inference.prior import NO_PRIOR, measure_agreement, priors
from crowdmatch.inference.problems import cut_groups
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.schemas import KIND_TABLES
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot, Tables

Frame = pl.DataFrame | pl.LazyFrame

TABLES: dict[str, Callable[[Snapshot, Sequence[FittedGroup], Settings], Frame]] = {
    "truths": lambda snapshot, fitted, _: truths.truths_table(snapshot, fitted),
    "contributions": lambda snapshot, fitted, _: truths.contributions_table(snapshot, fitted),
    "task_details": lambda snapshot, *_: review.details_table(snapshot),
    **{name: partial(truths.kind_table, table) for name, table in KIND_TABLES.items()},
    "timings": lambda snapshot, *_: pace.timings_table(snapshot),
    "fits": quality.fits_table,
    "evidence": reliability.evidence_table,
    "review_facts": review.facts_table,
    "suspects": flags.suspects_table,
}
"""Truths, contributions and kinds' own tables are outputs. The reduce steps read the rest."""


def estimate(snapshot: Snapshot, prior: pl.DataFrame, settings: Settings) -> Tables:
    """The map step. `prior` is this partition's, from `priors`."""
    fitted = fit_groups(snapshot, prior, settings)
    return {"prior": prior} | {n: make(snapshot, fitted, settings) for n, make in TABLES.items()}


def estimate_whole(snapshot: Snapshot, settings: Settings) -> Platform:
    """The same steps on one partition in memory, with each table made when it is first read."""
    platform, prior = Platform.of(snapshot), NO_PRIOR
    if len(snapshot.categories) > 1 or settings.method == "crh":
        (prior,) = priors(platform.with_tables([measure_agreement(snapshot, settings)]), settings)
    fitted = fit_groups(snapshot, prior, settings)

    class OnDemand(dict[str, Frame]):
        def __missing__(self, name: str) -> Frame:
            return self.setdefault(name, TABLES[name](snapshot, fitted, settings))

    tables = OnDemand(snapshot.tables, prior=prior)
    return replace(platform, partitions=[replace(platform.partitions[0], tables=tables)])


def fit_groups(snapshot: Snapshot, prior: pl.DataFrame, settings: Settings) -> list[FittedGroup]:
    by_category = prior.partition_by("category", as_dict=True)

    def fit(group: Group) -> FittedGroup:
        problem, rows = group.problem, by_category.get((group.category,))
        if rows is not None:
            row = np.searchsorted(rows["user"].to_numpy(), problem.platform_user)
            problem = replace(problem, prior=rows["prior"].to_numpy()[row])
        try:
            result = group.kind.fit(problem, settings)
        except CrowdmatchError:
            raise
        except Exception as error:
            failure = f"Category {problem.category!r} failed. {describe(error)}"
            raise CrowdmatchError(failure) from error
        return FittedGroup(group.category, group.kind, group.tasks, group.answers, problem, result)

    return map_in_threads(fit, cut_groups(snapshot, settings), settings.thread_count)
