"""A softmax regression over each task's candidates, with sparse features and a normal prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from crowdmatch.kinds.categorical.models.candidates import TaskLabels
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.sums import totals

# The search stops when no coefficient's slope is above this.
TOLERANCE = 1e-2
# L-BFGS takes dot products from BLAS, whose last bits depend on its threads. The limit on those is
# the whole process's, so only one fit at a time may hold it.
_LIBRARIES, _LIMITING = ThreadpoolController(), Lock()


@dataclass(frozen=True)
class Entries:
    """A block of sparse features: feature `feature[n]` of candidate `row[n]` has `value[n]`."""

    row: Counts
    feature: Codes | Counts
    value: Floats
    n_features: int


@dataclass(frozen=True)
class Examples(TaskLabels):
    """The tasks to learn from. A candidate's score is its offset plus its features' effects."""

    offset: Floats
    evidence: Floats
    """Per candidate, how likely the task's observed label would be if it were the truth."""
    weight: Floats
    """Per task."""


def fit_softmax(examples: Examples, blocks: Sequence[Entries]) -> list[Floats]:
    """Per block, the likeliest coefficients under a standard normal prior."""
    ends = np.cumsum([0, *(block.n_features for block in blocks)])
    features = [block.feature + first for block, first in zip(blocks, ends[:-1], strict=True)]
    seen, feature = np.unique(np.concatenate(features), return_inverse=True)
    row = np.concatenate([block.row for block in blocks])
    value = np.concatenate([block.value for block in blocks])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, and its gradient."""
        effect = totals(row, value * coefficients[feature], len(examples.offset))
        chance = examples.softmax(examples.offset + effect)
        likelihood = examples.totals(chance * examples.evidence)
        residual = chance * (examples.evidence / examples.spread(likelihood) - 1)
        residual *= examples.spread(examples.weight)
        total = (coefficients**2).sum() / 2 - (examples.weight * np.log(likelihood)).sum()
        return total, np.subtract(coefficients, totals(feature, value * residual[row], len(seen)))

    with _LIMITING, _LIBRARIES.limit(limits=1, user_api="blas"):
        best = minimize(
            loss, np.zeros(len(seen)), jac=True, method="L-BFGS-B", options={"gtol": TOLERANCE}
        )
    coefficients = np.zeros(ends[-1])
    coefficients[seen] = best.x
    return np.split(coefficients, ends[1:-1])
