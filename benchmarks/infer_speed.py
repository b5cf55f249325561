"""`infer` on 6M answers in one category beside crowd-kit, and how soon the command starts."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation import DawidSkene

import crowdmatch
from benchmarks.common import show
from benchmarks.processes import CROWDMATCH, cost_of

CLASSES = pl.Series(["cat", "dog", "fox", "owl"])
ANSWERS_A_TASK = 6


def make_answers(tasks: int, users: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Answers with text ids in no order, from users of heavy-tailed activity, and their truths."""
    rng = np.random.default_rng(0)
    truth = rng.choice(len(CLASSES), tasks, p=[0.4, 0.3, 0.2, 0.1])
    activity = rng.lognormal(0, 1.5, users)
    task = rng.permutation(np.repeat(np.arange(tasks), ANSWERS_A_TASK))
    user = rng.choice(users, len(task), p=activity / activity.sum())
    knows = rng.random(len(task)) < rng.beta(3, 2, users)[user]
    label = np.where(knows, truth[task], rng.integers(0, len(CLASSES), len(task)))
    answers = pl.select(
        task="task-" + pl.Series(task).cast(pl.String),
        worker="user-" + pl.Series(user).cast(pl.String),
        label=CLASSES.gather(label),
    )
    ids = "task-" + pl.Series(np.arange(tasks)).cast(pl.String)
    return answers, pl.DataFrame({"task_id": ids, "truth": CLASSES.gather(truth)})


def ours(answers: object, method: str) -> pl.DataFrame:
    """All three tables are asked for, though crowd-kit gives only the first two."""
    result = crowdmatch.infer(answers, method=method)
    assert result.reliability.height
    assert result.review_queue.height
    return result.truths


def theirs(answers: pd.DataFrame) -> pl.DataFrame:
    labels = DawidSkene(n_iter=100).fit_predict(answers)
    return pl.DataFrame({"task_id": labels.index.to_numpy(), "label": labels.to_numpy()})


def library() -> None:
    for method in ("dawid_skene", "auto"):
        ours(make_answers(1_000, 50)[0], method)  # Loads the compiled kernels.
    answers, truths = make_answers(1_000_000, 50_000)
    as_pandas = answers.to_pandas()
    runs: dict[str, Callable[[], pl.DataFrame]] = {
        "crowd-kit DawidSkene": lambda: theirs(as_pandas),
        "dawid_skene": lambda: ours(answers, "dawid_skene"),
        "dawid_skene, from pandas": lambda: ours(as_pandas, "dawid_skene"),
        "auto": lambda: ours(answers, "auto"),
    }
    rows = []
    for name, run in runs.items():
        start = time.perf_counter()
        labels = run()
        seconds = time.perf_counter() - start
        scored = truths.join(labels.cast({"task_id": pl.String, "label": pl.String}), "task_id")
        accuracy = (scored["truth"] == scored["label"]).mean()
        rows.append({"method": name, "seconds": seconds, "accuracy": accuracy})
    speed_up = pl.col("seconds").first() / pl.col("seconds")
    show("infer_speed", pl.DataFrame(rows).with_columns(speed_up.alias("times faster")))


def commands() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_answers(1_667, 100)[0].write_csv(folder / "small.csv")
        make_answers(1_000_000, 50_000)[0].write_csv(folder / "large.csv")
        out = ["--out", folder / "out"]
        timed = {
            "--help": ["--help"],
            "infer, 10,000 rows": ["infer", folder / "small.csv", *out],
            "infer, 6M rows": ["infer", folder / "large.csv", *out],
            "explain task, 6M rows": ["explain", "task", "task-7", "--home", folder / "out"],
            "explain user, 6M rows": ["explain", "user", "user-7", "--home", folder / "out"],
            "sheet, 50,000 tasks": ["sheet", folder / "sheet.xlsx", "--home", folder / "out"],
        }
        rows = []
        for name, arguments in timed.items():
            cost = min((cost_of(*CROWDMATCH, *arguments) for _ in "ab"), key=lambda c: c.seconds)
            rows.append({"command": name, "seconds": cost.seconds, "GB": cost.gigabytes})
    show("command_speed", rows)


if __name__ == "__main__":
    library()
    commands()
