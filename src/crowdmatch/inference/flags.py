"""The `flags` table. People lose pay over a flag, so each needs strong evidence and states it."""

from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.pace import too_fast
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.dependence.screening import screen
from crowdmatch.models.users.conduct import find_misconduct
from crowdmatch.models.users.proof import Proof
from crowdmatch.schemas import FLAGS
from crowdmatch.settings import Settings
from crowdmatch.staging.snapshot import Snapshot

ABANDONING_SHARE = 0.5
USUAL_ABANDONING = 0.1
"""Anyone may give up this share of their tasks, even where nobody else does."""
NAMED = 10
"""The evidence names this many of the users whom a copier matches."""

Row = tuple[int, int, str, str]
"""A user's code, a category's code, the flag and its evidence."""
ROW_SCHEMA = pl.Schema(
    {"user": pl.Int32(), "category": pl.Int32(), "flag": pl.String(), "evidence": pl.String()}
)


def flags_table(
    snapshot: Snapshot, fitted: Sequence[FittedGroup], settings: Settings
) -> pl.DataFrame:
    """In order of user, category and flag."""
    proof = Proof(tested=snapshot.completions.height)
    searches = [
        too_fast(snapshot, proof, settings.thread_count),
        _abandoning(snapshot, proof),
        *(_misconduct(snapshot, group, proof, settings) for group in fitted),
    ]
    results: list[list[Row]] = map_in_threads(list, searches, settings.thread_count)
    found = [row for result in results for row in result]
    # A category with both labels and numbers could raise one flag twice.
    rows = (
        pl.DataFrame(found, ROW_SCHEMA, orient="row")
        .sort(ROW_SCHEMA.names())
        .unique(["user", "category", "flag"], keep="first", maintain_order=True)
    )
    return FLAGS.conform(
        rows.with_columns(
            user_id=snapshot.users["user_id"].gather(rows["user"]),
            category=snapshot.categories.gather(rows["category"]),
        )
    )


def _misconduct(
    snapshot: Snapshot, group: FittedGroup, proof: Proof, settings: Settings
) -> Iterator[Row]:
    problem, fit = group.problem, group.fit
    dependence = screen(problem, settings).findings if fit.findings is None else fit.findings
    for found in chain(find_misconduct(problem, fit, proof), dependence):
        evidence = found.evidence
        if found.group is not None and len(found.group) > 1:
            others = found.group[found.group != found.user]
            names = ", ".join(
                snapshot.users["user_id"].gather(problem.platform_user[others[:NAMED]])
            )
            more = f" and {len(others) - NAMED:,} more" if len(others) > NAMED else ""
            evidence += f" Matches {names}{more}."
        yield int(problem.platform_user[found.user]), group.category, found.flag, evidence


def _abandoning(snapshot: Snapshot, proof: Proof) -> Iterator[Row]:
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
    proven = proof.above(rows["share"].to_numpy(), expected, rows["taken"].to_numpy())
    for row in rows.filter(proven).iter_rows(named=True):
        evidence = (
            f"Gave up {row['abandoned']:,} of {row['taken']:,} tasks, "
            f"where other users give up {row['usual']:.0%}."
        )
        yield row["user"], row["category"], "abandoning", evidence
