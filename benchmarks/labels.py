"""The label methods on the public sets, beside crowd-kit: accuracy, calibration and review."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation import GLAD, DawidSkene

import crowdmatch
from benchmarks.common import DATA, has_data, show
from crowdmatch.kinds.kind import calibration_error

ROUNDS, ROUND_SHARE = 10, 0.02
FEW_ANSWERS = 3
FOLDERS = ("labels", "more_labels")
GOLD, GOLD_DRAWS, TRUTHS_FOR_GOLD = 50, 10, 250
ENOUGH_TRUTHS = 100
PEER = "crowd-kit DawidSkene"


@dataclass(frozen=True)
class Result:
    truths: pl.DataFrame
    """task_id, label and confidence."""
    queue: pl.Series
    """Task ids, the first to review first."""


Method = Callable[[pl.DataFrame, pl.DataFrame], Result]
"""From answers, and reviews that are always right."""


def ours(method: str, answers: pl.DataFrame, reviews: pl.DataFrame) -> Result:
    # The queue holds every task, since only those with a known truth can be reviewed here.
    result = crowdmatch.infer(
        answers, reviews=reviews, method=method, expert_accuracy=1, review_budget=1.0
    )
    return Result(result.truths, result.review_queue["task_id"])


def for_crowd_kit(answers: pl.DataFrame) -> pd.DataFrame:
    return answers.select(task="task_id", worker="user_id", label="value").to_pandas()


def peer(answers: pl.DataFrame, reviews: pl.DataFrame) -> Result:
    known = reviews.to_pandas().set_index("task_id")["value"] if reviews.height else None
    chances = DawidSkene(n_iter=100).fit(for_crowd_kit(answers), known).probas_
    truths = pl.DataFrame(
        {
            "task_id": list(chances.index),
            "label": list(chances.idxmax(axis=1)),
            "confidence": chances.max(axis=1).to_numpy(),
        }
    )
    return Result(truths, truths.sort("confidence", "task_id")["task_id"])


def marked(result: Result, truth: pl.DataFrame) -> pl.DataFrame:
    rows = result.truths.join(truth, on="task_id", maintain_order="left")
    return rows.with_columns(right=pl.col("label") == pl.col("value"))


def errors_after_review(
    method: Method, answers: pl.DataFrame, truth: pl.DataFrame, result: Result
) -> dict[str, float]:
    """An expert who is always right works down the queue, which is renewed after each round."""
    reviews, errors = truth.clear(), {}
    for done in range(1, ROUNDS + 1):
        waiting = result.queue.to_frame().join(truth, on="task_id", maintain_order="left")
        waiting = waiting.join(reviews, on="task_id", how="anti", maintain_order="left")
        due = round(done * ROUND_SHARE * truth.height) - reviews.height
        reviews = pl.concat([reviews, waiting.head(due)])
        result = method(answers, reviews)
        if done in (ROUNDS // 2, ROUNDS):
            unreviewed = marked(result, truth).join(reviews, on="task_id", how="anti")
            errors[f"error at {done * ROUND_SHARE:.0%}"] = (~unreviewed["right"]).sum() / len(truth)
    return errors


def with_gold(method: Method, answers: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """Means over several draws of gold, on the tasks that are not gold."""
    scores = []
    for seed in range(GOLD_DRAWS):
        gold = truth.sample(GOLD, seed=seed)
        rows = marked(method(answers, gold), truth).join(gold, on="task_id", how="anti")
        scores.append((rows["right"].mean(), calibration_error(rows["confidence"], rows["right"])))
    accuracy, calibration = np.mean(scores, axis=0)
    return {"accuracy with gold": accuracy, "calibration error with gold": calibration}


def measure(method: Method, answers: pl.DataFrame, truth: pl.DataFrame, review: bool) -> dict:
    start = time.process_time()
    result = method(answers, truth.clear())
    seconds = time.process_time() - start
    rows = marked(result, truth)
    few = answers.sample(fraction=1, shuffle=True, seed=0).group_by("task_id").head(FEW_ANSWERS)
    with_few = marked(method(few, truth.clear()), truth)
    return {
        "truths": truth.height,
        "accuracy": rows["right"].mean(),
        "calibration error": calibration_error(rows["confidence"], rows["right"]),
        f"accuracy, {FEW_ANSWERS} answers": with_few["right"].mean(),
        "CPU seconds": seconds,
        **(with_gold(method, answers, truth) if truth.height >= TRUTHS_FOR_GOLD else {}),
        **(errors_after_review(method, answers, truth, result) if review else {}),
    }


def read(name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    answers = pl.read_parquet(DATA / name / "answers.parquet")
    truth = pl.read_parquet(DATA / name / "truth.parquet")
    return answers, truth.join(answers, on="task_id", how="semi").sort("task_id")


def compare() -> None:
    names = ("majority", "dawid_skene", "glad", "auto")
    methods: dict[str, Method] = {PEER: peer} | {name: partial(ours, name) for name in names}
    small, its_truth = read("labels/cf")
    for method in methods.values():
        method(small, its_truth.head(5))  # Loads the compiled kernels.
    files = sorted(file for name in FOLDERS for file in (DATA / name).glob("*/answers.parquet"))
    sets = [str(file.parent.relative_to(DATA)) for file in files]
    rows = pl.DataFrame(
        {"set": name, "method": label, **measure(method, *read(name), label in (PEER, "auto"))}
        for name in sets
        for label, method in methods.items()
    )
    show("labels_accuracy", rows.pivot("method", index="set", values="accuracy"))
    show("labels_auto", rows.filter(method="auto").drop("method"))
    behind = pl.col("accuracy").max().over("set") - pl.col("accuracy")
    by_method = rows.with_columns(behind=behind).group_by("method", maintain_order=True)
    summary = by_method.agg(
        pl.exclude("set", "truths", "behind", "CPU seconds").mean(),
        pl.col("CPU seconds").sum(),
        pl.col("behind").filter(pl.col("truths") >= ENOUGH_TRUTHS).max().alias("furthest behind"),
        pl.col("calibration error").max().alias("worst calibration error"),
    )
    show("labels", summary)


def glad_speed() -> None:
    answers, truth = read("labels/dog")
    as_pandas = for_crowd_kit(answers)
    start = time.perf_counter()
    labels = GLAD().fit_predict(as_pandas)
    seconds = time.perf_counter() - start
    right = labels[truth["task_id"].to_list()].to_numpy() == truth["value"].to_numpy()
    rows = [{"method": "crowd-kit GLAD", "seconds": seconds, "accuracy": right.mean()}]
    for method in ("glad", "efusion"):
        ours(method, answers, truth.clear())  # Loads the compiled kernels.
        start = time.perf_counter()
        result = ours(method, answers, truth.clear())
        seconds = time.perf_counter() - start
        accuracy = marked(result, truth)["right"].mean()
        rows.append({"method": method, "seconds": seconds, "accuracy": accuracy})
    speed_up = pl.col("seconds").first() / pl.col("seconds")
    show("glad_speed", pl.DataFrame(rows).with_columns(speed_up.alias("times faster")))


def main() -> None:
    if all(map(has_data, FOLDERS)):
        compare()
        glad_speed()


if __name__ == "__main__":
    main()
