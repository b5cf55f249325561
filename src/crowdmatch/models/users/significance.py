"""When a share is too far from what was expected to be luck.

By Chernoff's bound, which also holds for graded credit, luck exceeds a log likelihood ratio of t
with a chance of at most exp(-t). So each of several tests asks for t = ln(tests / FALSE_ALARM).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from crowdmatch.models.arrays import Counts, Floats, Mask

FALSE_ALARM = 0.05
"""The most that one family of tests may risk of accusing anyone at all by chance."""
EDGE = 0.01
"""Nobody is expected to be right, or wrong, more surely than this allows."""

Numbers = Floats | Counts | float


def log_ratio_below(share: Numbers, expected: Numbers, trials: Numbers) -> Floats:
    """The log likelihood ratio `trials * KL(share, expected)`, or 0 unless the share is lower."""
    usual, seen = np.clip(expected, EDGE, 1 - EDGE), np.clip(share, 0, 1)
    return np.where(
        seen < usual, trials * (rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual)), 0
    )


@dataclass(frozen=True)
class Bonferroni:
    """One of this many one-sided tests."""

    tests: int

    @property
    def threshold(self) -> float:
        return float(np.log(max(self.tests, 1) / FALSE_ALARM))

    def below(self, share: Numbers, expected: Numbers, trials: Numbers) -> Mask:
        return np.asarray(log_ratio_below(share, expected, trials) > self.threshold)

    def above(self, share: Numbers, expected: Numbers, trials: Numbers) -> Mask:
        return self.below(1 - share, 1 - expected, trials)
