"""Preference on three public logs, beside implicit's ALS, and what it costs."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.common import DATA, has_data, show
from crowdmatch import simulator
from crowdmatch.evaluation.backtest import RANKINGS, PastNight, backtest, measure, past_nights
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.recommending import fit_snapshot, recommend_all
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.settings import make_settings
from crowdmatch.staging import Snapshot, read_logs, stage, stage_frames
from crowdmatch.staging.categories import categorise

SETTINGS = make_settings({})
CROWDSPRING_NIGHTS = [datetime(2018, 7, 2) + timedelta(days=9 * step) for step in range(10)]
# Few people find a new venue on any one day, so these nights look further ahead.
CALGARY_AHEAD = timedelta(days=60)
CALGARY_NIGHTS = [datetime(2012, 6, 1) + step * CALGARY_AHEAD for step in range(7)]
MIDDLING = simulator.Size(users=5_000, tasks=100_000, days=30, categories=20)
FOLDS = 5


def read(name: str) -> dict[str, pl.DataFrame]:
    folder = DATA / "choices" / name
    return {table: pl.read_parquet(folder / f"{table}.parquet") for table in ("tasks", "events")}


def fit_als(snapshot: Snapshot) -> tuple[AlternatingLeastSquares, csr_matrix]:
    events = snapshot.events.filter(pl.col("event").is_in(["select", "complete"]))
    takes = pl.concat([events["user", "task"], snapshot.answers["user", "task"]]).unique()
    shape = snapshot.users.height, snapshot.tasks.height
    matrix = csr_matrix((np.ones(len(takes), np.float32), (takes["user"], takes["task"])), shape)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=32, regularization=10, alpha=10, random_state=0)
        model.fit(matrix, show_progress=False)
    return model, matrix


def offerable(snapshot: Snapshot, fitted: Recommender) -> np.ndarray:
    """The snapshot's codes of the recommender's tasks."""
    is_offerable = snapshot.tasks["task_id"].is_in(fitted.tasks["task_id"].implode())
    return np.flatnonzero(is_offerable).astype(np.int32)


def rank_by_als(night: PastNight) -> pl.DataFrame:
    model, _ = fit_als(night.snapshot)
    tasks = offerable(night.snapshot, night.fitted)
    preference = model.user_factors[night.users] @ model.item_factors[tasks].T
    return night.allowed(np.arange(len(tasks), dtype=np.int32), preference)


def crowdspring() -> None:
    snapshot_at = partial(stage_frames, read("crowdspring"), SETTINGS)
    rankings = {**RANKINGS, "implicit ALS": rank_by_als}
    show("preference_crowdspring", backtest(snapshot_at, SETTINGS, CROWDSPRING_NIGHTS, rankings))


def bytecup() -> None:
    """There are no times, so pairs are held out by their ids."""
    tasks, events = read("bytecup2016").values()
    held = (pl.col("user_id") + pl.col("task_id").cast(pl.Int64)) % FOLDS == 0
    tables = {"tasks": tasks, "events": events.filter(~held), "users": events["user_id",].unique()}
    snapshot = stage_frames(tables, SETTINGS)
    pairs = (
        events.filter(held)
        .group_by(pl.col("user_id").cast(pl.String), "task_id")
        .agg(answered=(pl.col("event") == "complete").any())
        .join(snapshot.users.with_row_index("user"), on="user_id")
        # Every task is open, so the recommender has the snapshot's codes.
        .join(snapshot.tasks.with_row_index("task"), on="task_id")
        .select("answered", pl.col("user", "task").cast(pl.Int32))
        .sort("user", "task")
    )
    scores = {}
    for name, preference in (("default", "auto"), ("hybrid", "hybrid")):
        fitted = fit_snapshot(snapshot, None, None, make_settings({"preference": preference}))
        user, task = (pairs[column].to_numpy(writable=True) for column in ("user", "task"))
        habits = fitted.habits(np.arange(snapshot.users.height, dtype=np.int32))
        scores[name] = fitted.model.score(Pairs(habits, user, task)).preference
    als, _ = fit_als(snapshot)
    factors = als.user_factors[pairs["user"]] * als.item_factors[pairs["task"]]
    scores["implicit ALS"] = factors.sum(axis=1)
    rows = [{"ranking": n, "auc": roc_auc_score(pairs["answered"], s)} for n, s in scores.items()]
    show("preference_bytecup2016", rows)


def calgary() -> None:
    """The same nights with the venues' places, and without. AUC is within each user's venues."""
    tasks, events = read("foursquare_calgary").values()
    results = []
    for places, table in (("with", tasks), ("without", tasks.drop("lat", "lon"))):
        snapshot_at = partial(stage_frames, {"tasks": table, "events": events}, SETTINGS)
        cases = []
        for night in past_nights(snapshot_at, SETTINGS, CALGARY_NIGHTS, CALGARY_AHEAD):
            ranking = RANKINGS["default"](night)
            visited = night.later.with_columns(visited=True)
            rows = ranking.join(visited, ["user", "task"], "left").fill_null(False).sort("user")
            by_user = rows.partition_by("user")
            auc = [roc_auc_score(own["visited"], own["preference"]) for own in by_user]
            cases.append(measure(night, ranking).with_columns(auc=pl.Series(auc)))
        results.append(
            pl.concat(cases).select(pl.lit(places).alias("places"), pl.all().mean(), cases=pl.len())
        )
    show("preference_foursquare_calgary", pl.concat(results))


def categories() -> None:
    """Each fifth of the titles in turn loses its categories."""
    tasks = read("crowdspring")["tasks"].sort("task_id")
    fold = pl.Series(np.random.default_rng(0).permutation(tasks.height) % FOLDS)
    right = commonest = 0
    for held in (fold == number for number in range(FOLDS)):
        known = tasks["category"].clone().set(held, None)
        right += (
            (categorise(tasks["text"], known, SETTINGS) == tasks["category"]).filter(held).sum()
        )
        commonest += (tasks["category"].filter(held) == known.drop_nulls().mode()[0]).sum()
    counts = {"from the title": right, "always the commonest": commonest}
    rows = [{"guess": name, "accuracy": count / tasks.height} for name, count in counts.items()]
    show("categories_crowdspring", rows)


def offer_by_als(snapshot: Snapshot, tasks: np.ndarray) -> None:
    model, matrix = fit_als(snapshot)
    with threadpool_limits(1, "blas"):
        model.recommend(np.arange(matrix.shape[0]), matrix, N=SETTINGS.top, items=tasks)


def seconds(work: Callable[[], object]) -> float:
    """The better of two runs, so that compiling is left out."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def timing(name: str, snapshot: Snapshot) -> dict[str, object]:
    tasks = offerable(snapshot, fit_snapshot(snapshot, None, None, SETTINGS))
    return {
        "log": name,
        "users": snapshot.users.height,
        "open tasks": len(tasks),
        "rows": snapshot.events.height + snapshot.answers.height,
        "crowdmatch seconds": seconds(partial(recommend_all, snapshot, None, None, SETTINGS)),
        "implicit ALS seconds": seconds(partial(offer_by_als, snapshot, tasks)),
    }


def simulated() -> Snapshot:
    with TemporaryDirectory() as folder:
        made = simulator.simulate(Path(folder), MIDDLING, file_format="parquet")
        end = datetime.combine(made.last_date + timedelta(days=1), datetime.min.time())
        return stage(read_logs(str(made.logs), SETTINGS), SETTINGS, end)


def main() -> None:
    timings = [timing("simulated", simulated())]
    if has_data("choices"):
        for report in (crowdspring, bytecup, calgary, categories):
            report()
        snapshot = stage_frames(read("crowdspring"), SETTINGS, CROWDSPRING_NIGHTS[-1])
        timings.append(timing("crowdspring", snapshot))
    show("preference_speed", timings)


if __name__ == "__main__":
    main()
