"""A softmax regression over each task's candidates, with sparse features and a normal prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Slots
from crowdmatch.models.arrays import Codes, Counts, Floats

MAX_STEPS = 40
# The search stops when the squared slope, which bounds what is left to gain, falls below this.
TOLERANCE = 1e-2


@dataclass(frozen=True)
class Entries:
    """A block of sparse features: feature `feature[n]` of slot `slot[n]` has `value[n]`."""

    slot: Counts
    feature: Codes | Counts
    value: Floats
    n_features: int


@dataclass(frozen=True)
class Examples(Slots):
    """The tasks to learn from. A slot's score is its offset plus its features' effects."""

    offset: Floats
    evidence: Floats
    """Per slot, how likely the task's observed label would be if the slot were the truth."""
    weight: Floats
    """Per task."""


def fit_softmax(examples: Examples, blocks: Sequence[Entries]) -> list[Floats]:
    """Per block, the likeliest coefficients under a standard normal prior."""
    ends = np.cumsum([0, *(block.n_features for block in blocks)])
    features = [block.feature + first for block, first in zip(blocks, ends[:-1], strict=True)]
    seen, feature = np.unique(np.concatenate(features), return_inverse=True)
    slot = np.concatenate([block.slot for block in blocks])
    value = np.concatenate([block.value for block in blocks])
    design = Entries(slot, feature, value, len(seen))
    coefficients = np.zeros(ends[-1])
    coefficients[seen] = _conjugate_gradients(examples, design)
    return np.split(coefficients, ends[1:-1])


def _conjugate_gradients(examples: Examples, design: Entries) -> Floats:
    coefficients, scores = np.zeros(design.n_features), examples.offset
    direction, last_slope = coefficients, np.ones(design.n_features)
    weight, best = examples.spread(examples.weight), _loss(examples, coefficients, scores)
    for _ in range(MAX_STEPS):
        chance = examples.softmax(scores)
        surprise = weight * (examples.normalised(chance * examples.evidence) - chance)
        slope = np.bincount(design.feature, design.value * surprise[design.slot]) - coefficients
        if (slope**2).sum() < TOLERANCE:
            break
        memory = (slope * (slope - last_slope)).sum() / (last_slope**2).sum()
        direction, last_slope = slope + max(memory, 0) * direction, slope
        change = np.bincount(design.slot, design.value * direction[design.feature], len(scores))
        centred = change - examples.spread(examples.totals(chance * change))
        curvature = (weight * chance * centred**2).sum() + (direction**2).sum()
        step = (slope * direction).sum() / curvature
        # Newton's step can overshoot where a confident guess was wrong.
        while True:
            tried = coefficients + step * direction, scores + step * change
            if not (loss := _loss(examples, *tried)) > best:
                break
            step /= 2
        (coefficients, scores), best = tried, loss
    return coefficients


def _loss(examples: Examples, coefficients: Floats, scores: Floats) -> float:
    likelihood = examples.totals(examples.softmax(scores) * examples.evidence)
    return float((coefficients**2).sum() / 2 - (examples.weight * np.log(likelihood)).sum())
