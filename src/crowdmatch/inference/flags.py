"""The `flags` table. People lose pay over a flag, so each needs strong evidence and states it."""

from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.pace import too_fast
from crowdmatch.inference.quality import fading
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.dependence.screening import screen
from crowdmatch.models.users.significance import Bonferroni, log_ratio_below
from crowdmatch.models.users.spam_detection import find_misconduct
from crowdmatch.schemas import FLAGS
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot

CONDUCT = ("constant", "random", "contrary")
"""These fade with their answers, and `constant` explains the other two."""
ABANDONING_SHARE = 0.5
USUAL_ABANDONING = 0.1
"""Anyone may give up this share of their tasks, even where nobody else does."""
NAMED = 10
"""The evidence names this many of the users whom a copier matches."""

Suspect = tuple[int, int, str, str, float]
SUSPECTS = pl.Schema(
    {"user": pl.Int32, "category": pl.Int32, "flag": pl.String, "evidence": pl.String}
    | {"log_ratio": pl.Float64}
)


def suspects_table(
    snapshot: Snapshot, fitted: Sequence[FittedGroup], settings: Settings
) -> pl.DataFrame:
    """The flags that this partition would raise alone. The platform may ask for more evidence."""
    significance = Bonferroni(tests=snapshot.completions.height)
    searches = [
        _abandoning(snapshot, significance),
        *(_misconduct(snapshot, group, significance, settings) for group in fitted),
    ]
    results: list[list[Suspect]] = map_in_threads(list, searches, settings.thread_count)
    return pl.DataFrame(list(chain(*results)), SUSPECTS, orient="row")


def flags_table(platform: Platform, settings: Settings) -> pl.DataFrame:
    """In order of user, category and flag."""
    significance = Bonferroni(tests=platform.scan("completions").select(pl.len()).collect().item())
    kept = fading(platform, settings).group_by("category").agg(pl.max("kept"))
    fades = pl.col("flag").is_in(CONDUCT)
    log_ratio = pl.col("log_ratio") * pl.when(fades).then("kept").otherwise(1)
    is_constant = pl.col("flag") == "constant"
    proven = (
        platform.scan("suspects")
        .join(kept.lazy(), on="category", how="left")
        .filter(log_ratio > significance.threshold)
        .filter(~fades | is_constant | ~is_constant.any().over("user", "category"))
        .select("user", "category", "flag", "evidence")
        .collect()
    )
    fast = pl.DataFrame(
        too_fast(platform, significance, settings.thread_count), proven.schema, orient="row"
    )
    # A category with several kinds could raise one flag twice.
    rows = (
        pl.concat([proven, fast])
        .sort(proven.columns)
        .unique(["user", "category", "flag"], keep="first", maintain_order=True)
    )
    return FLAGS.conform(
        rows.with_columns(
            user_id=platform.users["user_id"].gather(rows["user"]),
            category=platform.categories.gather(rows["category"]),
        )
    )


def _misconduct(
    snapshot: Snapshot, group: FittedGroup, significance: Bonferroni, settings: Settings
) -> Iterator[Suspect]:
    problem, fit, similarity = group.problem, group.fit, group.similarity()
    dependence = screen(similarity, settings).findings if fit.findings is None else fit.findings
    for found in chain(find_misconduct(similarity, fit, significance), dependence):
        evidence = found.evidence
        if found.group is not None and len(found.group) > 1:
            others = found.group[found.group != found.user]
            names = ", ".join(
                snapshot.users["user_id"].gather(problem.platform_user[others[:NAMED]])
            )
            more = f" and {len(others) - NAMED:,} more" if len(others) > NAMED else ""
            evidence += f" Matches {names}{more}."
        user = int(problem.platform_user[found.user])
        yield user, group.category, found.flag, evidence, found.log_ratio


def _abandoning(snapshot: Snapshot, significance: Bonferroni) -> Iterator[Suspect]:
    abandoned, taken = pl.col("abandoned").cast(pl.Int64), pl.col("taken")
    rows = (
        snapshot.completions.with_columns(taken=abandoned + pl.col("finished"))
        .with_columns(
            share=abandoned / taken,
            usual=(abandoned.sum().over("category") - abandoned)
            / (taken.sum().over("category") - taken).clip(1),
        )
        .filter(pl.col("share") >= ABANDONING_SHARE)
    )
    expected = rows["usual"].clip(USUAL_ABANDONING).to_numpy()
    log_ratio = log_ratio_below(
        1 - rows["share"].to_numpy(), 1 - expected, rows["taken"].to_numpy()
    )
    rows = rows.with_columns(log_ratio=log_ratio).filter(log_ratio > significance.threshold)
    for row in rows.iter_rows(named=True):
        evidence = (
            f"Gave up {row['abandoned']:,} of {row['taken']:,} tasks, "
            f"where other users give up {row['usual']:.0%}."
        )
        yield row["user"], row["category"], "abandoning", evidence, row["log_ratio"]
