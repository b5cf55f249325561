"""A softmax regression over each task's candidates, with sparse features and a normal prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.labels.candidates import Slots

MAX_STEPS = 40
# The search stops when a step gains less log likelihood than this.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Entries:
    """A block of sparse features: feature `feature[n]` of slot `slot[n]` has `value[n]`."""

    slot: Counts
    feature: Codes | Counts
    value: Floats
    n_features: int


def fit_softmax(
    slots: Slots, blocks: Sequence[Entries], offset: Floats, evidence: Floats
) -> list[Floats]:
    """Per block, the likeliest coefficients under a standard normal prior.

    A slot's score is its `offset` plus its features times the coefficients. `evidence` is how
    likely the task's observed label would be if the slot were the truth.
    """
    ends = np.cumsum([0, *(block.n_features for block in blocks)])
    features = [block.feature + first for block, first in zip(blocks, ends[:-1], strict=True)]
    seen, feature = np.unique(np.concatenate(features), return_inverse=True)
    slot = np.concatenate([block.slot for block in blocks])
    value = np.concatenate([block.value for block in blocks])
    design = Entries(slot, feature, value, len(seen))
    coefficients = np.zeros(ends[-1])
    coefficients[seen] = _conjugate_gradients(slots, design, offset, evidence)
    return np.split(coefficients, ends[1:-1])


def _conjugate_gradients(slots: Slots, design: Entries, offset: Floats, evidence: Floats) -> Floats:
    def loss(coefficients: Floats, scores: Floats) -> float:
        likelihood = slots.totals(slots.softmax(scores) * evidence)
        return float((coefficients**2).sum() / 2 - np.log(np.maximum(likelihood, 1e-300)).sum())

    coefficients, scores = np.zeros(design.n_features), offset
    direction, last_slope, best = (
        coefficients,
        np.ones(len(coefficients)),
        loss(coefficients, scores),
    )
    for _ in range(MAX_STEPS):
        chance = slots.softmax(scores)
        surprise = slots.normalised(chance * evidence) - chance
        slope = np.bincount(design.feature, design.value * surprise[design.slot]) - coefficients
        if not slope.any():
            break
        memory = (slope * (slope - last_slope)).sum() / (last_slope**2).sum()
        direction, last_slope = slope + max(memory, 0) * direction, slope
        change = np.bincount(design.slot, design.value * direction[design.feature], len(scores))
        variance = (chance * change**2).sum() - (slots.totals(chance * change) ** 2).sum()
        step = (slope * direction).sum() / (variance + (direction**2).sum())
        # Newton's step can overshoot where a confident guess was wrong.
        while (reached := loss(coefficients + step * direction, scores + step * change)) > best:
            step /= 2
        coefficients, scores = coefficients + step * direction, scores + step * change
        gained, best = best - reached, reached
        if gained < TOLERANCE:
            break
    return coefficients
