"""Boosted trees: grown by scikit-learn, and read by a loop that is several times faster.

Instead of walking down a tree row by row, the loop puts every question to many rows at once. An
answer of "right" rules out the leaves to the left, and the first leaf that remains is the row's
(Lucchese and others' QuickScorer).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import Columns, Singles

TREES = 80
LEAVES = 16
LEARNING_RATE = 0.15
ROWS_AT_ONCE = 512
# Other things being equal, these only ever raise or lower preference.
DIRECTIONS = {"linear": 1, "lift": 1, "readiness": 1, "passed": -1}
# Below every real value, so that a single question can set it apart.
UNKNOWN = np.float32(-1e9)
_FIRST_LEAF = np.log2(np.arange(1, 2**LEAVES) & -np.arange(1, 2**LEAVES)).astype(np.uint8)


@dataclass(frozen=True)
class Forest:
    """Arrays have a row per tree, and a column per question or leaf."""

    names: tuple[str, ...]
    level: float
    feature: Codes
    threshold: Singles
    leaves_kept: NDArray[np.uint32]
    """A bit for each leaf that is still possible when the value is over the threshold."""
    value: Singles

    def log_odds(self, columns: Columns) -> Singles:
        trees = self.feature, self.threshold, self.leaves_kept, self.value
        return _read(as_matrix(columns, self.names), *trees, _FIRST_LEAF) + np.float32(self.level)


def grow(columns: Columns, taken: Mask, seed: int) -> tuple[tuple[str, ...], Any]:
    """The names of the columns that vary, and scikit-learn's model of them."""
    # A platform with little history needs no trees, and should not wait for this import.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    names = tuple(name for name in columns if np.ptp(as_matrix(columns, (name,))) > 0)
    booster = HistGradientBoostingClassifier(
        learning_rate=LEARNING_RATE,
        max_iter=TREES,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=50,
        l2_regularization=20,
        max_features=0.3,
        max_bins=63,
        monotonic_cst=[DIRECTIONS.get(name.partition(":")[0], 0) for name in names],
        early_stopping=False,
        random_state=seed,
    )
    # Trees this small gain little from threads, and OpenMP's spin badly beside other work.
    with threadpool_limits(1, "openmp"):
        return names, booster.fit(as_matrix(columns, names).T, taken)


def to_forest(names: tuple[str, ...], booster: Any) -> Forest:
    shape = (booster.n_iter_, LEAVES)
    forest = Forest(
        names,
        float(booster._baseline_prediction.item()),
        feature=np.zeros(shape, np.int32),
        threshold=np.full(shape, np.inf, np.float32),
        leaves_kept=np.zeros(shape, np.uint32),
        value=np.zeros(shape, np.float32),
    )
    for tree, (predictor,) in enumerate(booster._predictors):
        _copy_branch(forest, tree, predictor.nodes, node=0, first_leaf=0)
    return forest


def as_matrix(columns: Columns, names: tuple[str, ...]) -> Singles:
    matrix = np.stack([columns[name] for name in names], dtype=np.float32)
    return np.fmax(matrix, UNKNOWN, out=matrix)


def _copy_branch(forest: Forest, tree: int, nodes: Any, node: int, first_leaf: int) -> int:
    """Number the leaves under a node from left to right. Returns the next number."""
    here = nodes[node]
    if here["is_leaf"]:
        forest.value[tree, first_leaf] = here["value"]
        return first_leaf + 1
    middle = _copy_branch(forest, tree, nodes, here["left"], first_leaf)
    # Rounded down, a threshold splits single-precision values exactly as it did.
    threshold = np.float32(here["num_threshold"])
    if threshold > here["num_threshold"]:
        threshold = np.nextafter(threshold, np.float32(-np.inf))
    forest.feature[tree, middle - 1] = here["feature_idx"]
    forest.threshold[tree, middle - 1] = threshold
    forest.leaves_kept[tree, middle - 1] = (2**LEAVES - 1) ^ (2**middle - 2**first_leaf)
    return _copy_branch(forest, tree, nodes, here["right"], middle)


@kernel
def _read(
    matrix: Singles,
    feature: Codes,
    threshold: Singles,
    leaves_kept: NDArray[np.uint32],
    value: Singles,
    first_leaf: NDArray[np.uint8],
) -> Singles:
    total = np.zeros(matrix.shape[1], np.float32)
    possible = np.empty(ROWS_AT_ONCE, np.uint32)
    every_leaf = np.uint32(2**LEAVES - 1)
    for start in range(0, len(total), ROWS_AT_ONCE):
        sums = total[start : start + ROWS_AT_ONCE]
        for tree in range(len(feature)):
            possible[:] = every_leaf
            for question in range(LEAVES - 1):
                values = matrix[feature[tree, question]][start : start + ROWS_AT_ONCE]
                limit, kept = threshold[tree, question], leaves_kept[tree, question]
                for row in range(len(values)):
                    possible[row] &= kept if values[row] > limit else every_leaf
            for row in range(len(sums)):
                sums[row] += value[tree, first_leaf[np.uint32(possible[row] - 1)]]
    return total
