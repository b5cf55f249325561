"""Small crowds with known parameters, for the tests of numbers and of users."""

import numpy as np
import polars as pl

import crowdmatch


def answer_rows(given):
    """`given` maps each user to their values for tasks 0, 1 and so on. None is no answer."""
    rows = [
        (str(task), user, str(value))
        for user, values in given.items()
        for task, value in enumerate(values)
        if value is not None
    ]
    return pl.DataFrame(
        rows, dict.fromkeys(["task_id", "user_id", "value"], pl.String), orient="row"
    )


def expert_rows(values):
    """Gold or reviews for tasks 0, 1 and so on."""
    return answer_rows({"expert": values}).drop("user_id")


def infer_numbers(given, gold=(), reviews=(), **settings):
    experts = {"gold": expert_rows(gold), "reviews": expert_rows(reviews)}
    return crowdmatch.infer(answer_rows(given), **experts, kinds={"*": "numeric"}, **settings)


def by_task(result):
    return result.truths.sort(pl.col("task_id").cast(pl.Int64))


def estimates(result):
    return by_task(result)["estimate"].to_numpy()


def profile(result, user, category=None):
    rows = result.reliability.filter(user_id=user)
    return (rows if category is None else rows.filter(category=category)).row(named=True)


def sensors(truth, noise, bias=0.0, seed=0):
    """Users s0, s1 and so on, who each read every task."""
    rng = np.random.default_rng(seed)
    return {
        f"s{user}": truth + offset + sd * rng.normal(size=len(truth))
        for user, (sd, offset) in enumerate(np.broadcast(noise, bias))
    }


def spread_truths(tasks, seed=0):
    return np.random.default_rng([seed, 1]).uniform(30, 100, tasks)


def label_truths(tasks, classes=2):
    return [f"c{task % classes}" for task in range(tasks)]


def labeller(truth, accuracy, seed):
    """Right on exactly that share of the tasks."""
    rng, labels = np.random.default_rng(seed), sorted(set(truth))
    right = rng.permutation(len(truth)) < round(accuracy * len(truth))
    return [
        true if is_right else rng.choice([label for label in labels if label != true])
        for true, is_right in zip(truth, right, strict=True)
    ]


def labellers(truth, accuracies):
    """Users u0, u1 and so on, who each answer every task."""
    return {f"u{seed}": labeller(truth, share, seed) for seed, share in enumerate(accuracies)}
