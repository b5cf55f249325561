"""The EFusion paper's simulation: weak workers, a fallible expert, and 2,000 yes/no tasks.

Give a number of trials as the argument. The paper runs 50.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import truncnorm

from benchmarks.common import OUT, show
from crowdmatch.kinds.categorical.kind import KIND
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.problem import NO_VALUE
from crowdmatch.settings import Settings

TASKS, EXPERT_ALPHA, TRIALS = 2_000, 5.0, 10
WORKERS, COVERAGES = (5, 10, 15, 20, 25), (0.0, 0.2, 0.4, 0.6, 0.8)
METHODS = ("majority", "dawid_skene", "crh", "glad", "efusion", "auto")
# The paper's comparison, in which only EFusion hears the expert.
UNREVIEWED = ("majority", "glad")


@dataclass(frozen=True)
class World:
    workers: int = 25
    coverage: float = 0.4
    alpha: tuple[float, float] = (1.0, 0.2)
    """Mean and standard deviation."""
    beta: tuple[float, float] = (5.0, 1.0)
    assumed_alpha: tuple[float, float] | None = None
    """The prior that GLAD and EFusion are given, where it is not the true one."""

    def settings(self) -> Settings:
        alpha_mean, alpha_sd = self.assumed_alpha or self.alpha
        return Settings(
            alpha_mean=alpha_mean,
            alpha_sd=alpha_sd,
            beta_mean=self.beta[0],
            beta_sd=self.beta[1],
            expert_alpha=EXPERT_ALPHA,
            expert_accuracy=float(expit(EXPERT_ALPHA / self.beta[0])),
        )


HARDER = {
    "wide alpha": World(alpha=(1.0, 2.0)),
    "wide beta": World(beta=(5.0, 3.0)),
    "mean beta 10": World(beta=(10.0, 1.0)),
    "mean alpha -1": World(alpha=(-1.0, 0.2)),
    "mean alpha -1, unforeseen": World(alpha=(-1.0, 0.2), assumed_alpha=(1.0, 1.0)),
}
SWEEPS = {
    "workers": {count: World(workers=count) for count in WORKERS},
    "coverage, 5 workers": {share: World(workers=5, coverage=share) for share in COVERAGES},
    "coverage, 25 workers": {share: World(coverage=share) for share in COVERAGES},
} | {
    f"workers, {name}": {count: replace(world, workers=count) for count in WORKERS[::2]}
    for name, world in HARDER.items()
}


@dataclass(frozen=True)
class Trial:
    problem: LabelProblem
    truth: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray


def draw(world: World, seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, TASKS)
    mean, sd = world.beta
    beta = truncnorm.rvs(-mean / sd, np.inf, mean, sd, size=TASKS, random_state=rng)
    alpha = rng.normal(*world.alpha, world.workers)
    right = rng.random((TASKS, world.workers + 1)) < expit([*alpha, EXPERT_ALPHA] / beta[:, None])
    said = np.where(right, truth[:, None], 1 - truth[:, None]).astype(np.int32)
    workers = np.arange(world.workers, dtype=np.int32)
    problem = LabelProblem(
        task=np.repeat(np.arange(TASKS, dtype=np.int32), world.workers),
        user=np.tile(workers, TASKS),
        starts=np.arange(TASKS + 1) * world.workers,
        freshness=None,
        completion=np.ones(world.workers),
        platform_user=workers,
        label=said[:, :-1].flatten(),
        label_names=["no", "yes"],
        option_starts=np.zeros(TASKS + 1, np.int64),
        options=np.empty(0, np.int32),
        gold=np.full(TASKS, NO_VALUE, np.int32),
        review=np.where(np.arange(TASKS) < world.coverage * TASKS, said[:, -1], NO_VALUE),
    )
    return Trial(problem, truth, alpha, beta)


def best_possible(trial: Trial) -> np.ndarray:
    """With the true alphas known. Beta scales all of a task's votes alike, so it drops out."""
    problem = trial.problem
    crowd = np.bincount(problem.task, trial.alpha[problem.user] * (2 * problem.label - 1))
    expert = np.where(problem.review == NO_VALUE, 0, EXPERT_ALPHA * (2 * problem.review - 1))
    return (crowd + expert > 0).astype(np.int32)


def scores(label: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    hits = (label & truth).sum()
    return {
        "accuracy": (label == truth).mean(),
        "precision": hits / max(label.sum(), 1),
        "recall": hits / truth.sum(),
        "F": 2 * hits / (label.sum() + truth.sum()),
    }


def run_trial(world: World, seed: int) -> list[dict]:
    trial, settings = draw(world, seed), world.settings()
    unreviewed = replace(trial.problem, review=np.full(TASKS, NO_VALUE, np.int32))
    runs = [(name, name, trial.problem) for name in METHODS]
    runs += [(f"{name}, no reviews", name, unreviewed) for name in UNREVIEWED]
    rows = []
    for title, name, problem in runs:
        fit = KIND.fit(problem, settings.model_copy(update={"method": name}))
        rows.append({"method": title, **scores(fit.label, trial.truth)})
        if name in ("glad", "efusion"):
            rows[-1]["RMSE of alpha"] = np.sqrt(np.mean((fit.expertise - trial.alpha) ** 2))
            rows[-1]["RMSE of beta"] = np.sqrt(np.mean((fit.difficulty - trial.beta) ** 2))
    return [*rows, {"method": "best possible", **scores(best_possible(trial), trial.truth)}]


def run_sweeps(trials: int) -> pl.DataFrame:
    worlds = {world for sweep in SWEEPS.values() for world in sweep.values()}
    runs = {
        world: [row for seed in range(trials) for row in run_trial(world, seed)] for world in worlds
    }
    rows = pl.DataFrame(
        {"sweep": name, "at": float(value), **row}
        for name, sweep in SWEEPS.items()
        for value, world in sweep.items()
        for row in runs[world]
    )
    return rows.group_by("sweep", "at", "method", maintain_order=True).mean()


def plot(results: pl.DataFrame, measure: str) -> None:
    figure = Figure(figsize=(16, 8), layout="constrained")
    for axes, sweep in zip(figure.subplots(2, len(SWEEPS) // 2).flat, SWEEPS, strict=True):
        shown = results.filter(sweep=sweep).drop_nulls(measure)
        for (method,), line in shown.group_by("method", maintain_order=True):
            style = "k--" if method == "best possible" else "o-"
            axes.plot(line["at"], line[measure], style, label=method)
        axes.set(xlabel=sweep, ylabel=measure)
    figure.axes[0].legend()
    figure.savefig(OUT / f"efusion_{measure.lower().replace(' ', '_')}.png")


def main() -> None:
    results = run_sweeps(int(sys.argv[1]) if len(sys.argv) > 1 else TRIALS)
    show("efusion_accuracy", results.pivot("method", index=["sweep", "at"], values="accuracy"))
    show("efusion_measures", results.filter(pl.col("at") == WORKERS[-1]).drop("at"))
    by_workers = results.filter(sweep="workers").drop_nulls("RMSE of alpha")
    show("efusion_alpha", by_workers.pivot("method", index="at", values="RMSE of alpha"))
    for measure in results.drop("sweep", "at", "method").columns:
        plot(results, measure)


if __name__ == "__main__":
    main()
