"""A cheap guess at preference for every user and task, from the linear model's largest terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import (
    CATEGORY,
    Catalogue,
    Columns,
    History,
    Singles,
    Slates,
    Visits,
)
from crowdmatch.models.preference.linear import Linear
from crowdmatch.models.preference.pair_features import Pairs, base_of

# A sketch tells apart this many combinations of traits, and ignores traits with less weight.
MOST_KINDS = 256
LEAST_WEIGHT = 0.25


@dataclass(frozen=True)
class Sketcher:
    """Odds are the user's liking for the kind of task, times its appeal, over a toll by the km."""

    linear: Linear
    traits: tuple[str, ...]
    example: Codes
    """Per kind, one of its tasks."""
    kind: Codes
    appeal: Singles
    place: Singles
    """These three are per slot."""

    @classmethod
    def of(cls, linear: Linear, catalogue: Catalogue, tasks: Codes, of_task: Columns) -> Self:
        def weight(name: str) -> float:
            return linear.weights[f"lift:{name}"] + linear.weights.get(f"readiness:{name}", 0)

        traits, key = [CATEGORY], catalogue.category.code[tasks].astype(np.int64)
        strong = [name for name in catalogue.traits if weight(name) > LEAST_WEIGHT]
        for name in sorted(strong, key=weight, reverse=True):
            trait = catalogue.traits[name]
            keys, finer = np.unique(key * len(trait.share) + trait.code[tasks], return_inverse=True)
            if name != CATEGORY and len(keys) <= MOST_KINDS:
                traits, key = [*traits, name], finer
        _, first, kind = np.unique(key, return_index=True, return_inverse=True)
        appeal, place = np.exp(linear.terms(of_task)), catalogue.place.take(tasks, axis=1)
        appeal /= appeal.mean() if len(appeal) else 1
        return cls(linear, tuple(traits), tasks[first], kind.astype(np.int32), appeal, place)

    def draw(self, visits: Visits, slot: Codes, history: History, catalogue: Catalogue) -> Singles:
        pairs = Pairs(Slates.crossing(visits, self.example), history, catalogue)
        liking = np.exp(sum(self.linear.terms(pairs.taste(name)) for name in self.traits))
        # A toll of 1 + slope * km stands in for a power of 1 + km. They meet at a typical distance.
        log_km = max(self.linear.typical.get("distance", 0), 1)
        toll = np.exp(max(-self.linear.weights.get("distance", 0), 0) * log_km)
        return _draw(
            liking.reshape(len(visits), len(self.example)),
            self.kind[slot],
            self.appeal[slot] * np.float32(toll),
            base_of(pairs.habits.takes, catalogue),
            self.place.take(slot, axis=1),
            np.float32((toll - 1) / np.expm1(log_km)),
            np.float32(np.expm1(log_km)),
        )


@kernel
def _draw(
    liking: Singles,
    kind: Codes,
    appeal: Singles,
    base: Singles,
    place: Singles,
    slope: np.float32,
    typical_km: np.float32,
) -> Singles:
    preference = np.empty((len(liking), len(kind)), np.float32)
    xs, ys, zs = place[0], place[1], place[2]
    for visit in range(len(liking)):
        row, x, y, z = preference[visit], base[0, visit], base[1, visit], base[2, visit]
        for slot in range(len(kind)):
            row[slot] = liking[visit, np.uint32(kind[slot])]
        for slot in range(len(kind)):
            dx, dy, dz = xs[slot] - x, ys[slot] - y, zs[slot] - z
            km = np.sqrt(dx * dx + dy * dy + dz * dz)
            odds = row[slot] * appeal[slot]
            row[slot] = odds / (odds + np.float32(1) + slope * (typical_km if np.isnan(km) else km))
    return preference
