"""The `reliability` table: every user in every category.

A map step sums up each user's evidence. The reduce fits one model to all of it, and then makes
the table a block of users at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

import numpy as np
import polars as pl

from crowdmatch.inference.fitted import FittedGroup
from crowdmatch.inference.quality import fading
from crowdmatch.inference.user_rows import Arrays, UserRows
from crowdmatch.kinds.kind import by_kind
from crowdmatch.models.arrays import Counts, Floats
from crowdmatch.models.users.evidence import Evidence, gather_evidence
from crowdmatch.models.users.factorisation import factorise
from crowdmatch.models.users.skills import Cells, Skills, fit_skills, predict_skills
from crowdmatch.models.users.win_chance import finishing_chance, share_interval, win_chance
from crowdmatch.schemas import KIND, RELIABILITY
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform, Snapshot

ROWS_AT_ONCE = 250_000

KEY = ["category", "kind"]
SUMS = [field.name for field in fields(Evidence)]
OPTIONAL = ["error", "bias", "expertise"]
FIGURES: dict[str, pl.DataType] = dict.fromkeys(SUMS, pl.Float32()) | dict.fromkeys(
    OPTIONAL, pl.Float64()
)
EVIDENCE = pl.Schema([("category", pl.Int32), ("kind", KIND), ("user", pl.Int32), *FIGURES.items()])


def evidence_table(
    snapshot: Snapshot, fitted: Sequence[FittedGroup], settings: Settings
) -> pl.DataFrame:
    """A row for each category, kind and user with an answer, in that order."""
    parts = [pl.DataFrame(schema=EVIDENCE)]
    for group in fitted:
        problem, fit = group.problem, group.fit
        columns = asdict(gather_evidence(problem, fit, group.kind.credit_is_chance)) | {
            "user": problem.platform_user
        }
        columns |= {"category": np.int32(group.category), "expertise": fit.expertise}
        columns |= group.kind.user_columns(fit)
        if problem.n_users:
            parts.append(pl.DataFrame(columns).with_columns(kind=pl.lit(group.kind.name, KIND)))
    rows = pl.concat(parts, how="diagonal_relaxed").cast(EVIDENCE)
    if snapshot.corrections.is_empty():
        return rows
    # An answer that a reviewer overwrote is one more sure trial, with no credit.
    tasks = snapshot.tasks.select(KEY)[snapshot.corrections["task"]]
    wrong = snapshot.corrections.hstack(tasks).group_by(*KEY, "user").agg(wrong=pl.len())
    checked = pl.col("checked") + pl.col("wrong")
    return (
        rows.join(wrong, on=[*KEY, "user"], how="full", coalesce=True)
        .with_columns(pl.col(*SUMS, "wrong").fill_null(0))
        .with_columns(
            pl.col("checked", "trials", "sure_trials") + pl.col("wrong"),
            share=(pl.col("share") * (pl.col("checked") / checked)).fill_nan(0),
        )
        .drop("wrong")
        .sort(*KEY, "user")
        .cast(EVIDENCE)
    )


class Reliability:
    """The fitted model. Its columns are each category's kinds, or one for a category unworked."""

    def __init__(self, platform: Platform, settings: Settings) -> None:
        self._user_ids, self._categories = platform.users["user_id"], platform.categories
        self._columns = columns = _columns(platform, settings)
        self._category = columns["category"].to_numpy()
        step = max(ROWS_AT_ONCE // max(columns.height, 1), 1)
        users = range(len(self._user_ids) if columns.height else 0)
        self._blocks = [users[first : first + step] for first in users[::step]]
        keys, kept = _key(columns), columns["kept"].to_numpy()

        def faded(rows: pl.DataFrame) -> pl.DataFrame:
            column = np.searchsorted(keys, _key(rows)).astype(np.int32)
            weights = pl.col("checked", "trials", "sure_trials") * pl.Series(kept[column])
            return rows.drop(KEY).with_columns(weights, column=column)

        self._evidence = UserRows(platform, "evidence", faded, OPTIONAL)
        self._completions = UserRows(platform, "completions", lambda rows: rows.cast(pl.Int32))
        self._model = fit_skills([self._cells(users) for users in self._blocks], columns.height)
        self._q, self.converged = None, True
        """False when the imputation stopped at its cap on steps."""
        if settings.method == "urp" and "expertise" in (evidence := self._evidence.of(users)):
            self._q, self.converged = _impute_q(self._expertise(evidence, len(users)), settings)

    def table(self) -> pl.DataFrame:
        """In order of user, then category, so that each column reshapes to a matrix."""
        return pl.concat([RELIABILITY.empty(), *self.blocks()])

    def blocks(self) -> Iterator[pl.DataFrame]:
        """The table, some whole users at a time. There is no block if it has no rows."""
        return map(self._rows, self._blocks)

    def _cells(self, users: range) -> Cells:
        rows = self._evidence.of(users)
        return Cells(len(users), *(rows[name] for name in Cells._fields[1:]))

    def _rows(self, users: range) -> pl.DataFrame:
        evidence, completions = self._evidence.of(users), self._completions.of(users)
        n_users, n_categories = shape = len(users), len(self._categories)
        finished, abandoned = (
            _matrix(completions, name, np.zeros(shape), "category")
            for name in ("finished", "abandoned")
        )
        matrices = self._from_answers(evidence, predict_skills(self._model, self._cells(users)))
        finishing = finishing_chance(finished, abandoned)
        for name in ("reliability", "low", "high"):
            matrices[name] *= finishing
        with np.errstate(invalid="ignore"):
            matrices["completion_ratio"] = finished / (finished + abandoned)
        matrices["abandoned"] = abandoned
        imputed = abandoned == 0
        imputed[evidence["user"], self._category[evidence["column"]]] = False
        if "expertise" in evidence:
            matrices["expertise"] = self._expertise(evidence, n_users)
        if self._q is not None:
            q = self._q[users.start : users.stop]
            matrices |= _as_urp(np.where(np.isnan(q), finishing, q), matrices)
        table = pl.DataFrame({name: m.ravel() for name, m in matrices.items()}, nan_to_null=True)
        row = pl.int_range(pl.len(), dtype=pl.UInt32)
        table = table.with_columns(
            user_id=pl.lit(self._user_ids).gather(users.start + row // n_categories),
            category=pl.lit(self._categories).gather(row % n_categories),
            imputed=imputed.ravel(),
        )
        return RELIABILITY.conform(table)

    def _from_answers(self, evidence: Arrays, skills: Skills) -> dict[str, Floats]:
        """The columns that follow from answers alone, as matrices with NaN for null."""
        shape = skills.share.shape
        answers = _matrix(evidence, "answers", np.zeros(shape))
        low, high = share_interval(skills)
        shares = {"reliability": skills.earned, "low": low, "high": high}.items()
        scores = {name: win_chance(share, skills.average) for name, share in shares}
        # A user who is new here gets the usual error, in proportion to their predicted credit.
        usual = self._columns["error"].to_numpy() * (1 - skills.share) / (1 - skills.average)
        is_chance = by_kind(lambda kind: pl.lit(kind.credit_is_chance)).fill_null(False)
        has_accuracy = self._columns.select(is_chance).to_series().to_numpy()
        facts = {
            "accuracy": np.where(has_accuracy, skills.share, np.nan),
            "error": _matrix(evidence, "error", usual),
            "bias": _matrix(evidence, "bias", np.full(shape, np.nan)),
        }
        if shape[1] == len(self._categories):
            return {**scores, **facts, "answers": answers}
        # A category's kinds are blended by how much the user did of each.
        category = self._category
        firsts = np.flatnonzero(np.diff(category, prepend=-1))
        everyones = self._columns["answers"].to_numpy() + 1e-9
        weight = answers + everyones / np.bincount(category, everyones)[category]
        weight /= np.add.reduceat(weight, firsts, axis=1)[:, category]
        sums = {name: weight * score for name, score in scores.items()} | {"answers": answers}
        return {name: np.add.reduceat(m, firsts, axis=1) for name, m in sums.items()} | {
            name: np.fmax.reduceat(m, firsts, axis=1) for name, m in facts.items()
        }

    def _expertise(self, evidence: Arrays, n_users: int) -> Floats:
        """Where a user has it for several kinds of a category, the kind with more answers wins."""
        order = np.argsort(self._columns["answers"].to_numpy()[evidence["column"]], kind="stable")
        rows = {name: evidence[name][order] for name in ("user", "column", "expertise")}
        rows["column"] = self._category[rows["column"]]
        return _matrix(rows, "expertise", np.full((n_users, len(self._categories)), np.nan))


def _key(rows: pl.DataFrame) -> Counts:
    """A number that rises with category, then kind."""
    kind = rows["kind"].to_physical().fill_null(0).to_numpy()
    return np.asarray(rows["category"].to_numpy() * np.int64(len(KIND.categories)) + kind)


def _columns(platform: Platform, settings: Settings) -> pl.DataFrame:
    """Row `column`: category, kind, all its `answers`, the median `error`, and the share `kept`."""
    figures = pl.col("answers").cast(pl.Int64).sum(), pl.median("error")
    worked = pl.concat(
        p.scan("evidence").group_by(KEY).agg(figures).collect() for p in platform.partitions
    )
    return (
        pl.DataFrame({"category": np.arange(len(platform.categories), dtype=np.int32)})
        .join(worked, on="category", how="left")
        .join(fading(platform, settings), on=KEY, how="left")
        .with_columns(pl.col("answers").fill_null(0), pl.col("kept").fill_null(1).cast(pl.Float32))
        .sort(KEY)
    )


def _matrix(rows: Arrays, name: str, default: Floats, column: str = "column") -> Floats:
    """`default`, overwritten where the rows have a value."""
    if name in rows:
        given = np.flatnonzero(~np.isnan(rows[name]))
        default[rows["user"][given], rows[column][given]] = rows[name][given]
    return default


def _impute_q(q: Floats, settings: Settings) -> tuple[Floats, bool]:
    """URP's q with its gaps filled, and whether the factorisation converged.

    The factorisation gives 0 to a user or category without any q, which would bar them from work
    for good. They stay NaN, and get URP's starting value of 1, times the chance of finishing.
    """
    observed = ~np.isnan(q)
    if observed.all():
        return q, True
    fitted, converged = factorise(q, settings)
    known = observed.any(axis=1, keepdims=True) & observed.any(axis=0)
    return np.where(known & ~observed, np.maximum(fitted, 0), q), converged


def _as_urp(q: Floats, matrices: dict[str, Floats]) -> dict[str, Floats]:
    """URP's q, brought into [0, 1].

    An average q is near 1, so q / (1 + q) keeps the average user near a half. URP defines no
    interval, so ours moves along with the value.
    """
    reliability = q / (1 + q)
    return {
        "expertise": q,
        "reliability": reliability,
        "low": np.maximum(reliability - (matrices["reliability"] - matrices["low"]), 0),
        "high": np.minimum(reliability + (matrices["high"] - matrices["reliability"]), 1),
    }
