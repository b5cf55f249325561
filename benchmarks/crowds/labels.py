"""Random crowds of labellers, for stress tests.

Answers come from perception, not from the confusion matrices that the methods fit: a user sees a
task's signal through noise of their own and reports the label that looks strongest. Tasks differ in
clarity and may mislead everyone alike. Spammers and copiers are mixed in afterwards.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts, Floats


@dataclass(frozen=True)
class Recipe:
    tasks: int = 1000
    users: int = 30
    per_task: int = 5
    labels: int = 2
    rare_share: float | None = None
    """The share of the last label. None makes all labels about equally common."""
    ordered: bool = False
    """The labels are the steps of a scale, so that most misses are near misses."""
    signal: float = 2.0
    """How far the true label stands out, in units of a typical user's noise."""
    skill_spread: float = 0.3
    activity_spread: float = 0.0
    ambiguity: float = 0.0
    """The noise that all users share on a task."""
    shared_bias: float = 0.0
    """How far everyone leans toward the first label."""
    own_bias: float = 0.0
    habit: float = 0.0
    """The share of answers in which a user gives their favourite label without looking."""
    spammers: float = 0.0
    copiers: float = 0.0
    source_accuracy: float = 0.7
    fidelity: float = 1.0
    """The share of a copier's answers that are copied."""


@dataclass(frozen=True)
class LabelCrowd:
    answers: pl.DataFrame
    truth: pl.DataFrame
    copiers: list[str]
    rare_label: str | None

    def scores(self, truths: pl.DataFrame) -> tuple[float, float | None]:
        """Accuracy, and F1 of the rare label if there is one."""
        rows = truths.join(self.truth, on="task_id")
        accuracy = int((rows["label"] == rows["value"]).sum()) / rows.height
        if self.rare_label is None:
            return accuracy, None
        called, cases = (rows[name] == self.rare_label for name in ("label", "value"))
        hits = int((called & cases).sum())
        return accuracy, 2 * hits / max(int(called.sum()) + int(cases.sum()), 1)


def draw_recipe(rng: np.random.Generator) -> Recipe:
    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(chance: float, value: float) -> float:
        return value if rng.random() < chance else 0.0

    labels, per_task = int(rng.choice([2, 2, 2, 3, 4, 5, 10, 30])), round(between(2, 12))
    rare_share = between(0.001, 0.5 / labels) if rng.random() < 0.4 else None
    # A rare class needs enough cases for its F1 to mean something.
    tasks = round(max(between(100, 3000), 20 / (rare_share or 1)))
    return Recipe(
        tasks=tasks,
        users=round(between(per_task + 1, max(per_task + 2, tasks * per_task / 15))),
        per_task=per_task,
        labels=labels,
        rare_share=rare_share,
        ordered=labels > 2 and rng.random() < 0.3,
        signal=rng.uniform(1, 3.5),
        skill_spread=rng.uniform(0, 0.7),
        activity_spread=sometimes(0.5, rng.uniform(0.5, 1.5)),
        ambiguity=sometimes(0.6, rng.uniform(0.1, 0.6)),
        shared_bias=sometimes(0.4, rng.uniform(-0.5, 1)),
        own_bias=sometimes(0.5, rng.uniform(0.1, 0.8)),
        habit=sometimes(0.2, rng.uniform(0.1, 0.4)),
        spammers=sometimes(0.4, rng.uniform(0.05, 0.4)),
        copiers=sometimes(0.25, rng.uniform(0.1, 0.4)),
        source_accuracy=rng.uniform(1 / labels, 0.9),
        fidelity=float(rng.choice([1.0, 0.95, 0.9])),
    )


def draw_crowd(recipe: Recipe, rng: np.random.Generator) -> LabelCrowd:
    shares = rng.dirichlet(np.full(recipe.labels, 8.0))
    if recipe.rare_share is not None:
        shares = np.append(shares[:-1] / shares[:-1].sum(), 0) * (1 - recipe.rare_share)
        shares[-1] = recipe.rare_share
    truth = rng.choice(recipe.labels, recipe.tasks, p=shares)
    task, user = _assign(recipe, rng)
    label = _perceive(recipe, truth, task, user, rng)

    role = rng.permutation(recipe.users) / recipe.users
    spams, copies = role < recipe.spammers, role > 1 - recipe.copiers
    favourite = rng.integers(recipe.labels, size=recipe.users)
    label = np.where(rng.random(len(task)) < recipe.habit, favourite[user], label)
    is_constant = rng.random(recipe.users) < rng.random()
    junk = np.where(is_constant[user], favourite[user], rng.integers(recipe.labels, size=len(task)))
    label = np.where(spams[user], junk, label)
    wrong = (truth + rng.integers(1, recipe.labels, recipe.tasks)) % recipe.labels
    source = np.where(rng.random(recipe.tasks) < recipe.source_accuracy, truth, wrong)
    label = np.where(copies[user] & (rng.random(len(task)) < recipe.fidelity), source[task], label)

    answers = {"task_id": _ids("t", task), "user_id": _ids("u", user), "value": _ids("l", label)}
    truths = {"task_id": _ids("t", np.arange(recipe.tasks)), "value": _ids("l", truth)}
    copiers = _ids("u", np.flatnonzero(copies)).to_list()
    rare = recipe.rare_share and _ids("l", np.array([recipe.labels - 1])).item()
    return LabelCrowd(pl.DataFrame(answers), pl.DataFrame(truths), copiers, rare or None)


def _assign(recipe: Recipe, rng: np.random.Generator) -> tuple[Counts, Counts]:
    """Each task gets the first `per_task` distinct users of a longer draw."""
    activity = rng.lognormal(0, recipe.activity_spread, recipe.users)
    drawn = rng.choice(
        recipe.users, (recipe.tasks, 4 * recipe.per_task), p=activity / sum(activity)
    )
    rows = (
        pl.DataFrame(
            {"task": np.arange(recipe.tasks).repeat(drawn.shape[1]), "user": drawn.ravel()}
        )
        .unique(maintain_order=True)
        .group_by("task", maintain_order=True)
        .head(recipe.per_task)
    )
    return rows["task"].to_numpy(), rows["user"].to_numpy()


def _perceive(
    recipe: Recipe, truth: Counts, task: Counts, user: Counts, rng: np.random.Generator
) -> Counts:
    steps = np.arange(recipe.labels)
    distance = np.abs(steps - truth[:, None])
    likeness: Floats = np.exp(-distance / 1.5) * 1.5 if recipe.ordered else 1.0 * (distance == 0)
    clarity = rng.lognormal(0, recipe.ambiguity, (recipe.tasks, 1))
    looks = recipe.signal * clarity * likeness + rng.normal(0, recipe.ambiguity, likeness.shape)
    skill = rng.lognormal(0, recipe.skill_spread, (recipe.users, 1))
    bias = rng.normal(0, recipe.own_bias, (recipe.users, recipe.labels))
    bias[:, 0] += recipe.shared_bias
    seen = skill[user] * looks[task] + bias[user] + rng.normal(size=(len(task), recipe.labels))
    return np.asarray(seen.argmax(axis=1))


def _ids(prefix: str, codes: Counts) -> pl.Series:
    return prefix + pl.Series(codes).cast(pl.String).str.zfill(5)
