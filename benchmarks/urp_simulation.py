"""The URP paper's simulation: RMSE against users, answer rate and gold, in three mixes of users."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from benchmarks.common import OUT, show
from crowdmatch.api import infer_snapshot
from crowdmatch.settings import make_settings
from crowdmatch.staging import stage_frames

TASKS, CATEGORIES, TRIALS = 1000, 20, 3
MEAN_Q = np.array([0.75, 0.5, 0.25])
"""Of reliable, normal and unreliable users."""
LEAST_Q = 0.01
"""The paper draws q from a normal, and an answer's variance 2 / q needs it positive."""
MIXES = {"equal": (1 / 3, 1 / 3, 1 / 3), "60/30/10": (0.6, 0.3, 0.1), "10/30/60": (0.1, 0.3, 0.6)}
SWEEPS = {
    "users": (10, 20, 40, 60, 80, 100),
    "answer_rate": (0.1, 0.2, 0.4, 0.6, 0.8, 1.0),
    "gold_share": (0.0, 0.01, 0.02, 0.05, 0.1, 0.2),
}
METHODS = {
    "mean": {"method": "mean"},
    "median": {"method": "median"},
    "CRH": {"method": "crh"},
    **{name: {"method": "urp", "urp_variant": name} for name in ("BA", "E1", "E2")},
    "auto": {"method": "auto"},
}


@dataclass(frozen=True)
class Scenario:
    mix: str
    users: int = 100
    answer_rate: float = 0.1
    gold_share: float = 0.01


def main() -> None:
    figure = Figure(figsize=(13, 10), layout="constrained")
    for column, (swept, values) in zip(figure.subplots(3, 3).T, SWEEPS.items(), strict=True):
        rows = pl.DataFrame(
            {"mix": mix, swept: value, **errors(replace(Scenario(mix), **{swept: value}))}
            for mix in MIXES
            for value in values
        )
        show(f"urp_{swept}", rows)
        for axes, mix in zip(column, MIXES, strict=True):
            for method in METHODS:
                axes.plot(values, rows.filter(mix=mix)[method], marker=".", label=method)
            axes.set(title=f"mix {mix}", xlabel=swept.replace("_", " "), ylabel="RMSE")
    figure.axes[0].legend()
    figure.savefig(OUT / "urp_simulation.png")


def errors(scenario: Scenario) -> dict[str, float]:
    """Per method, the RMSE on the answered tasks without gold, over all trials."""
    misses: dict[str, list[pl.Series]] = {name: [] for name in METHODS}
    for seed in range(TRIALS):
        tables, truth = draw(scenario, np.random.default_rng(seed))
        snapshot = stage_frames(tables, make_settings({}))
        for name, choice in METHODS.items():
            found = infer_snapshot(snapshot, make_settings(choice)).truths.filter(source="crowd")
            misses[name].append(found["estimate"] - truth.gather(found["task_id"].cast(pl.Int64)))
    return {name: (pl.concat(parts) ** 2).mean() ** 0.5 for name, parts in misses.items()}


def draw(scenario: Scenario, rng: np.random.Generator) -> tuple[dict[str, pl.DataFrame], pl.Series]:
    """The input tables, and each task's truth."""
    truth, category = rng.uniform(30, 100, TASKS), rng.integers(CATEGORIES, size=TASKS)
    place = (np.arange(scenario.users) + 0.5) / scenario.users
    group = np.searchsorted(np.cumsum(MIXES[scenario.mix]), place)
    q = rng.normal(MEAN_Q[group, None], 0.1, (scenario.users, CATEGORIES)).clip(LEAST_Q)
    user, task = np.nonzero(rng.random((scenario.users, TASKS)) < scenario.answer_rate)
    own_q = q[user, category[task]]
    fails = pl.Series((own_q < 0.2) & (rng.random(len(user)) < 0.5))
    value = rng.normal(truth[task], np.sqrt(2 / own_q))
    selected = pl.DataFrame({"task_id": task, "user_id": user, "value": value})
    tasks = pl.DataFrame({"task_id": np.arange(TASKS), "category": category, "value": truth})
    tables = {
        "answers": selected.filter(~fails),
        "events": selected.filter(fails).select("task_id", "user_id", event=pl.lit("skip")),
        "tasks": tasks.select("task_id", "category", kind=pl.lit("numeric")),
        "gold": tasks.select("task_id", "value").head(round(scenario.gold_share * TASKS)),
    }
    return tables, tasks["value"]


if __name__ == "__main__":
    main()
