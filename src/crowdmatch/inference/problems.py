"""Cut a snapshot into one problem for each category and kind."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdmatch.inference.fitted import Group
from crowdmatch.kinds.kind import Coded, every_kind
from crowdmatch.models.arrays import Codes, Floats
from crowdmatch.models.problem import NO_VALUE, Problem
from crowdmatch.models.sums import spans
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot
from crowdmatch.staging.codes import compact, count
from crowdmatch.staging.cutoff import ATTRIBUTE

SECONDS_A_DAY = 86_400


def cut_groups(snapshot: Snapshot, settings: Settings) -> list[Group]:
    """In the snapshot's order, so that their answers laid end to end are the snapshot's."""
    columns = _Columns(snapshot, settings)
    group = columns.of_task[columns.worked_on]
    runs = np.split(columns.worked_on, np.flatnonzero(np.diff(group, axis=0).any(axis=1)) + 1)
    return [columns.group(tasks) for tasks in runs if len(tasks)]


class _Columns:
    """The snapshot as arrays, converted once, since there may be thousands of categories."""

    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        tasks, answers = snapshot.tasks, snapshot.answers
        self.of_task = np.column_stack([tasks["category"], tasks["kind"].to_physical()])
        """Per task, its category and kind."""
        attributes = snapshot.attributes.rename(lambda name: ATTRIBUTE + name)
        self.values, self.tasks = snapshot.values, tasks.hstack(attributes.get_columns())
        self.n_users = snapshot.users.height
        self.category_names = snapshot.categories.to_list()
        self.user = answers["user"].to_numpy()
        self.value = answers["value"].to_numpy()
        self.time = _seconds(answers["time"])
        self.settings = settings
        self.counts = count(answers["task"].to_numpy(), tasks.height)
        self.first_answer = np.cumsum(self.counts) - self.counts
        self.option_counts = tasks["options"].list.len().fill_null(0).cast(pl.Int64).to_numpy()
        self.first_option = np.cumsum(self.option_counts) - self.option_counts
        self.options = tasks["options"].drop_nulls().explode().drop_nulls().to_numpy()
        self.completions = {
            category: (rows["user"].to_numpy(), rows["ratio"].to_numpy())
            for (category,), rows in snapshot.completions.filter(pl.col("abandoned") > 0)
            .with_columns(ratio=pl.col("finished") / (pl.col("finished") + pl.col("abandoned")))
            .group_by("category")
        }

        gold, reviews = snapshot.gold, snapshot.reviews.join(snapshot.gold, on="task", how="anti")
        if settings.expert_accuracy == 1:
            gold, reviews = pl.concat([gold, reviews]), reviews.clear()
        self.gold, self.review = (_per_task(rows, tasks.height) for rows in (gold, reviews))
        worked_on = self.counts > 0
        worked_on[pl.concat([gold, reviews])["task"].to_numpy()] = True
        self.worked_on = np.flatnonzero(worked_on).astype(np.int32)

    def group(self, tasks: Codes) -> Group:
        category, kind_code = self.of_task[tasks[0]].tolist()
        counts = self.counts[tasks]
        starts = np.concatenate([[0], np.cumsum(counts)])
        first = int(self.first_answer[tasks[0]])
        answers = slice(first, first + int(starts[-1]))
        users, user, _ = compact(self.user[answers], self.n_users)
        option_starts, declared = spans(self.first_option[tasks], self.option_counts[tasks])
        values, (value, options, gold, review) = self._renumbered(
            self.value[answers], self.options[declared], self.gold[tasks], self.review[tasks]
        )
        time = None if self.time is None else self.time[answers]
        time = None if time is None or np.isnan(time).all() else time
        problem = Problem(
            task=np.repeat(np.arange(len(tasks), dtype=np.int32), counts),
            user=user,
            starts=starts,
            gold=gold,
            review=review,
            freshness=_freshness(time, self.settings),
            time=time,
            completion=self._completion(category, users),
            platform_user=users.astype(np.int32),
            category=self.category_names[category],
        )
        kind = every_kind()[kind_code]
        coded = Coded(
            problem, value, values, option_starts, options, lambda name: self.tasks[name][tasks]
        )
        return Group(category, kind, tasks, answers, kind.problem(coded))

    def _renumbered(self, *columns: Codes) -> tuple[pl.DataFrame, list[Codes]]:
        """The values that the columns hold, and the columns as places among those."""
        codes = np.concatenate([*columns, [NO_VALUE]], dtype=np.int32)
        codes -= NO_VALUE
        used, place, _ = compact(codes, self.values.height + 1)
        place += NO_VALUE
        used = used[1:] + NO_VALUE
        is_run = len(used) and used[-1] - used[0] < len(used)  # A slice is far quicker.
        values = self.values.slice(used[0], len(used)) if is_run else self.values[used]
        ends = np.cumsum([len(column) for column in columns])
        return values, np.split(place, ends)[:-1]

    def _completion(self, category: int, users: NDArray[np.int64]) -> Floats:
        ratio = np.ones(self.n_users)
        if category in self.completions:
            abandoning, their_ratio = self.completions[category]
            ratio[abandoning] = their_ratio
        return ratio[users]


def _per_task(rows: pl.DataFrame, n_tasks: int) -> Codes:
    value = np.full(n_tasks, NO_VALUE, np.int32)
    value[rows["task"].to_numpy()] = rows["value"].to_numpy()
    return value


def _seconds(time: pl.Series) -> Floats | None:
    return time.cast(pl.Int64).to_numpy() / 1e6 if time.count() else None


def _freshness(time: Floats | None, settings: Settings) -> Floats | None:
    """Halves with every half-life before the problem's newest answer, which undated ones match."""
    if settings.half_life_days is None or time is None:
        return None
    age_days = np.nan_to_num(np.nanmax(time) - time) / SECONDS_A_DAY
    return np.asarray(0.5 ** (age_days / settings.half_life_days))
