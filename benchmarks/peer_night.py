"""The nightly script that people write today: pandas, crowd-kit per category, and implicit's ALS.

Usage: python -m benchmarks.peer_night LOGS OUT
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

TOP = 20
EVENT_WEIGHTS = {"browse": 0.5, "select": 1.0, "skip": 0.5, "complete": 1.0}


def read(logs: Path, table: str, columns: list[str]) -> pd.DataFrame:
    files = sorted(logs.rglob(f"{table}.csv"))
    return pd.concat((pd.read_csv(f, usecols=columns, dtype=str) for f in files), ignore_index=True)


def aggregate(answers: pd.DataFrame) -> pd.DataFrame:
    """One category's answers, each with its task's truth and whether it agrees with it."""
    if answers["kind"].iloc[0] == "numeric":
        number = pd.to_numeric(answers["label"], errors="coerce")
        truth = number.groupby(answers["task"]).transform("median")
        miss = (number - truth).abs()
        return answers.assign(truth=truth.astype(str), agrees=miss <= miss.median())
    truth = answers["task"].map(DawidSkene(n_iter=100).fit_predict(answers))
    return answers.assign(truth=truth, agrees=truth == answers["label"])


def recommend(events: pd.DataFrame, open_tasks: pd.Series) -> pd.DataFrame:
    user, users = pd.factorize(events["user_id"])
    task, tasks = pd.factorize(events["task_id"])
    seen = csr_matrix((events["event"].map(EVENT_WEIGHTS).to_numpy(np.float32), (user, task)))
    threadpool_limits(1, "blas")  # As implicit advises.
    model = AlternatingLeastSquares(factors=32, iterations=15, random_state=0)
    model.fit(seen, show_progress=False)
    offered = np.flatnonzero(tasks.isin(open_tasks))
    best, scores = model.recommend(np.arange(len(users)), seen, N=TOP, items=offered)
    return pd.DataFrame(
        {"user_id": users.repeat(TOP), "task_id": tasks[best.ravel()], "score": scores.ravel()}
    )


def main(logs: Path, out: Path) -> None:
    out.mkdir(exist_ok=True)
    tasks = read(logs, "tasks", ["task_id", "category", "kind", "closes_at", "answers_needed"])
    answers = (
        read(logs, "answers", ["task_id", "user_id", "value", "time"])
        .drop_duplicates(["task_id", "user_id"], keep="last")
        .merge(tasks[["task_id", "category", "kind"]])
        .rename(columns={"task_id": "task", "user_id": "worker", "value": "label"})
    )
    judged = pd.concat(aggregate(rows) for _, rows in answers.groupby("category"))
    judged.drop_duplicates("task")[["task", "truth"]].to_parquet(out / "truths.parquet")
    skill = judged.groupby(["worker", "category"])["agrees"].mean().reset_index()
    skill.to_parquet(out / "reliability.parquet")

    given = tasks["task_id"].map(answers["task"].value_counts()).fillna(0)
    wanted = given < tasks["answers_needed"].astype(float)
    open_tasks = tasks["task_id"][wanted & (tasks["closes_at"] > answers["time"].max())]
    del answers, judged
    events = read(logs, "events", ["user_id", "task_id", "event"])
    recommend(events, open_tasks).to_parquet(out / "recommendations.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
