"""A cheap guess at preference for every user and task, from the linear model's largest terms.

    odds = affinity[user, segment of task] * popularity[task] * c / (1 + slope * km)

A segment is a combination of attributes. The last factor stands in for the linear model's power of
1 + km, and is 1 at a typical distance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import CATEGORY, Columns, Singles, TaskFeatures
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.linear import Linear

# Attributes that would make more segments, or that have less weight, are left out.
MOST_SEGMENTS = 256
LEAST_WEIGHT = 0.25


@dataclass(frozen=True)
class Retriever:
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
