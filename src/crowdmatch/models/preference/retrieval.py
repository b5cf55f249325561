"""Retrieval: a rough score for every user and task picks the pairs that go on to the ranker.

The score is made of the linear model's largest terms:

    odds = affinity[user, segment of task] * popularity[task] * c / (1 + slope * km)

A segment is a combination of attributes. The last factor stands in for the linear model's power of
1 + km, and is 1 at a typical distance. A `score` has a row per user and a column per task, and is
`RULED_OUT` or at least 0. Choices are marked in `listed`, which has the same shape.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import CATEGORY, Columns, Singles, TaskFeatures
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.linear import Linear

# Attributes that would make more segments, or that have less weight, are left out.
MOST_SEGMENTS = 256
LEAST_WEIGHT = 0.25

RULED_OUT = np.float32(-1)
RUN = 64


@dataclass(frozen=True)
class RoughScorer:
    linear: Linear
    codes: dict[str, Codes]
    """Per attribute, each segment's."""
    segment: Codes
    popularity: Singles
    """These two are per task."""

    @classmethod
    def of(cls, linear: Linear, tasks: TaskFeatures, of_task: Columns) -> Self:
        def weight(name: str) -> float:
            return linear.weights[f"lift:{name}"] + linear.weights.get(f"readiness:{name}", 0)

        popularity = np.exp(linear.terms(of_task))
        popularity /= popularity.mean() if len(popularity) else 1
        code = {name: each.code[: len(popularity)] for name, each in tasks.attributes.items()}
        names, key = [CATEGORY], code[CATEGORY].astype(np.int64)
        strong = [name for name in code if name != CATEGORY and weight(name) > LEAST_WEIGHT]
        for name in sorted(strong, key=weight, reverse=True):
            combined = key * len(tasks.attributes[name].share) + code[name]
            keys, finer = np.unique(combined, return_inverse=True)
            if len(keys) <= MOST_SEGMENTS:
                names, key = [*names, name], finer
        _, first, segment = np.unique(key, return_index=True, return_inverse=True)
        codes = {name: code[name][first] for name in names}
        return cls(linear, codes, segment.astype(np.int32), popularity)

    def scores(self, habits: Habits, task: Codes) -> Singles:
        terms = (self.linear.terms(habits.taste_for_all(*each)) for each in self.codes.items())
        log_km = max(self.linear.typical.get("distance", 0), 1)
        c = np.exp(max(-self.linear.weights.get("distance", 0), 0) * log_km)
        return _scores(
            np.exp(sum(terms)).reshape(len(habits.visits), len(self.codes[CATEGORY])),
            self.segment.take(task),
            self.popularity.take(task) * np.float32(c),
            habits.base,
            habits.tasks.place.take(task, axis=1),
            np.float32((c - 1) / np.expm1(log_km)),
            np.float32(np.expm1(log_km)),
        )


@kernel
def _scores(
    affinity: Singles,
    segment: Codes,
    popularity: Singles,
    base: Singles,
    place: Singles,
    slope: np.float32,
    typical_km: np.float32,
) -> Singles:
    preference = np.empty((len(affinity), len(segment)), np.float32)
    xs, ys, zs = place[0], place[1], place[2]
    for visit in range(len(affinity)):
        row, x, y, z = preference[visit], base[0, visit], base[1, visit], base[2, visit]
        for task in range(len(segment)):
            row[task] = affinity[visit, np.uint32(segment[task])]
        for task in range(len(segment)):
            dx, dy, dz = xs[task] - x, ys[task] - y, zs[task] - z
            km = np.sqrt(dx * dx + dy * dy + dz * dz)
            odds = row[task] * popularity[task]
            row[task] = odds / (odds + np.float32(1) + slope * (typical_km if np.isnan(km) else km))
    return preference


@kernel
def top_tasks(score: Singles, count: int) -> Mask:
    """Each user's best tasks, kept in a heap whose root is the worst of them."""
    n_users, n_tasks = score.shape
    listed = np.zeros(score.shape, np.bool_)
    for user in range(n_users):
        row = score[user]
        kept, worth = np.full(count, -1), np.full(count, RULED_OUT, np.float32)
        # Users start at different tasks, so that ties do not give them all the same list.
        first = user * n_tasks // n_users
        for low, high in ((first, n_tasks), (0, first)):
            for start in range(low, high, RUN):
                run, least, better = row[start : min(start + RUN, high)], worth[0], 0
                for task in range(len(run)):  # This loop is vectorised, and most runs end here.
                    better += run[task] > least
                for task in range(len(run) if better else 0):
                    if run[task] > worth[0]:
                        _replace_root(kept, worth, start + task, run[task])
        for task in kept:
            if task >= 0:
                listed[user, task] = True
    return listed


@kernel
def _replace_root(kept: Counts, worth: Singles, task: int, value: float) -> None:
    node, child = 0, 1
    while child < len(kept):
        child += child + 1 < len(kept) and worth[child + 1] < worth[child]
        if worth[child] >= value:
            break
        kept[node], worth[node] = kept[child], worth[child]
        node, child = child, 2 * child + 1
    kept[node], worth[node] = task, value


@kernel
def add_best_users(score: Singles, listed: Mask, tasks: Counts, most_per_user: int) -> None:
    """Each task in turn picks its best user who has room, so that unloved tasks get seen too."""
    picks = np.zeros(len(score), np.int64)
    for task in tasks:
        best, highest = -1, RULED_OUT
        for user in range(len(score)):
            if (
                score[user, task] > highest
                and picks[user] < most_per_user
                and not listed[user, task]
            ):
                best, highest = user, score[user, task]
        if best >= 0:
            listed[best, task] = True
            picks[best] += 1


@kernel
def add_best_by_category(score: Singles, listed: Mask, sought: Counts, bounds: Counts) -> None:
    """For user i, the best `sought[i, c]` tasks of `bounds[c]:bounds[c + 1]` not yet listed."""
    for user, category in np.ndindex(sought.shape):
        row, marks = score[user], listed[user]
        for _ in range(sought[user, category]):
            best, highest = -1, RULED_OUT
            for task in range(bounds[category], bounds[category + 1]):
                if row[task] > highest and not marks[task]:
                    best, highest = task, row[task]
            if best < 0:
                break
            marks[best] = True
