"""Cut a snapshot into one problem for each category and kind."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.inference.fitted import Group
from crowdmatch.models.arrays import Codes, Floats
from crowdmatch.models.problem import NO_LABEL, LabelProblem, NumberProblem, Problem
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot
from crowdmatch.staging.codes import compact, count, take

SECONDS_A_DAY = 86_400


def cut_groups(snapshot: Snapshot, settings: Settings) -> list[Group]:
    """In the snapshot's order, so that their answers laid end to end are the snapshot's."""
    columns = _Columns(snapshot, settings)
    kind = 2 * columns.category + columns.numeric
    runs = np.split(columns.worked_on, np.flatnonzero(np.diff(kind[columns.worked_on])) + 1)
    return [columns.group(tasks) for tasks in runs if len(tasks)]


class _Columns:
    """The snapshot as arrays, converted once, since there may be thousands of categories."""

    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        tasks, answers = snapshot.tasks, snapshot.answers
        self.category = tasks["category"].to_numpy()
        self.numeric = tasks["numeric"].to_numpy()
        self.n_users = snapshot.users.height
        self.category_names = snapshot.categories.to_list()
        self.label_names = snapshot.labels
        self.user = answers["user"].to_numpy()
        self.label = answers["label"].fill_null(NO_LABEL).to_numpy()
        self.number = answers["number"].to_numpy() if self.numeric.any() else np.empty(0)
        self.time = _seconds(answers["time"])
        self.settings = settings
        self.counts = count(answers["task"].to_numpy(), tasks.height)
        self.first_answer = np.cumsum(self.counts) - self.counts
        self.option_counts = tasks["options"].list.len().fill_null(0).cast(pl.Int64).to_numpy()
        self.options = tasks["options"]
        self.completions = {
            category: (rows["user"].to_numpy(), rows["ratio"].to_numpy())
            for (category,), rows in snapshot.completions.filter(pl.col("abandoned") > 0)
            .with_columns(ratio=pl.col("finished") / (pl.col("finished") + pl.col("abandoned")))
            .group_by("category")
        }

        gold, reviews = snapshot.gold, snapshot.reviews.join(snapshot.gold, on="task", how="anti")
        if settings.expert_accuracy == 1:
            gold, reviews = pl.concat([gold, reviews]), reviews.clear()
        self.gold_label, self.gold_number = _per_task(gold, tasks.height)
        self.review_label, self.review_number = _per_task(reviews, tasks.height)
        worked_on = self.counts > 0
        worked_on[pl.concat([gold, reviews])["task"].to_numpy()] = True
        self.worked_on = np.flatnonzero(worked_on).astype(np.int32)

    def group(self, tasks: Codes) -> Group:
        category = int(self.category[tasks[0]])
        counts = self.counts[tasks]
        starts = np.concatenate([[0], np.cumsum(counts)])
        first = int(self.first_answer[tasks[0]])
        answers = slice(first, first + int(starts[-1]))
        users, user, _ = compact(self.user[answers], self.n_users)
        time = (
            None if self.time is None or np.isnan(self.time[answers]).all() else self.time[answers]
        )
        crowd: dict[str, Any] = {
            "task": np.repeat(np.arange(len(tasks), dtype=np.int32), counts),
            "user": user,
            "starts": starts,
            "freshness": _freshness(time, self.settings),
            "time": time,
            "completion": self._completion(category, users),
            "platform_user": users.astype(np.int32),
            "category": self.category_names[category],
        }
        problem: Problem
        if self.numeric[tasks[0]]:
            number = self.number[answers].copy()
            gold, review = self.gold_number[tasks], self.review_number[tasks]
            problem = NumberProblem(**crowd, number=number, gold=gold, review=review)
        else:
            problem = LabelProblem(**crowd, **self._labels(tasks, answers))
        return Group(category, tasks, answers, problem)

    def _labels(self, tasks: Codes, answers: slice) -> dict[str, Any]:
        """The label fields of a problem, with the category's labels numbered from 0."""
        counts = self.option_counts[tasks]
        option_starts = np.concatenate([[0], np.cumsum(counts)])
        fields = {
            "label": self.label[answers],
            "options": self.options[tasks].drop_nulls().explode().drop_nulls().to_numpy(),
            "gold": self.gold_label[tasks],
            "review": self.review_label[tasks],
        }
        # One spare item at the end lets NO_LABEL, as an index, map to itself.
        size = len(self.label_names) + 1
        used = np.any([count(codes, size) for codes in fields.values()], axis=0)
        local = np.cumsum(used, dtype=np.int32) - 1
        local[NO_LABEL] = NO_LABEL
        return {
            **{name: take(local, codes) for name, codes in fields.items()},
            "label_names": self.label_names.filter(used[:-1]).to_list(),
            "option_starts": option_starts,
        }

    def _completion(self, category: int, users: NDArray[np.int64]) -> Floats:
        ratio = np.ones(self.n_users)
        if category in self.completions:
            abandoning, their_ratio = self.completions[category]
            ratio[abandoning] = their_ratio
        return ratio[users]


def _per_task(rows: pl.DataFrame, n_tasks: int) -> tuple[Codes, Floats]:
    label, number = np.full(n_tasks, NO_LABEL, np.int32), np.full(n_tasks, np.nan)
    task = rows["task"].to_numpy()
    label[task] = rows["label"].fill_null(NO_LABEL).to_numpy()
    number[task] = rows["number"].to_numpy()
    return label, number


def _seconds(time: pl.Series) -> Floats | None:
    return time.cast(pl.Int64).to_numpy() / 1e6 if time.count() else None


def _freshness(time: Floats | None, settings: Settings) -> Floats | None:
    """Halves with every half-life before the problem's newest answer, which undated ones match."""
    if settings.half_life_days is None or time is None:
        return None
    age_days = np.nan_to_num(np.nanmax(time) - time) / SECONDS_A_DAY
    return np.asarray(0.5 ** (age_days / settings.half_life_days))
