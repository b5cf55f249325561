"""Gradient-boosted trees for the log odds of a take: trees(x) = sum_t leaf_t(x).

They are CatBoost's, whose trees ask one question at each depth and so are quick to read.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crowdmatch.models.arrays import Mask
from crowdmatch.models.preference.dataset import Columns, Singles

TREES = 80
DEPTH = 6
LEARNING_RATE = 0.25


@dataclass(frozen=True)
class BoostedTrees:
    names: tuple[str, ...]
    """The columns that varied."""
    booster: Any

    @classmethod
    def fit(cls, columns: Columns, taken: Mask, seed: int) -> Self:
        # A platform with little history needs no trees, and should not wait for this import.
        from catboost import CatBoostClassifier

        names = tuple(name for name, values in columns.items() if _varies(values))
        booster = CatBoostClassifier(
            iterations=TREES,
            depth=DEPTH,
            learning_rate=LEARNING_RATE,
            l2_leaf_reg=20,
            rsm=0.3,
            border_count=62,
            bootstrap_type="No",
            leaf_estimation_iterations=1,
            random_strength=0,
            score_function="L2",
            random_seed=seed,
            thread_count=1,  # Sums must not depend on the number of threads.
            allow_writing_files=False,
            logging_level="Silent",
        )
        return cls(names, booster.fit(_matrix(columns, names), taken.astype(np.int8)))

    def log_odds(self, columns: Columns) -> Singles:
        matrix = _matrix(columns, self.names)
        if not len(matrix):
            return np.empty(0, np.float32)
        found = self.booster.predict(matrix, "RawFormulaVal", thread_count=1)
        return np.asarray(found, np.float32)


def _matrix(columns: Columns, names: tuple[str, ...]) -> Singles:
    return np.stack([columns[name] for name in names], dtype=np.float32).T


def _varies(values: Singles) -> bool:
    return len(np.unique(values)) > 1
