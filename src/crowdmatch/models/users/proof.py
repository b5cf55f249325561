"""When a record is too far from what was expected to be luck."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from crowdmatch.models.arrays import Counts, Floats, Mask

FALSE_ALARM = 0.05
"""The most that one kind of test may risk of accusing anyone at all by chance."""
EDGE = 0.01
"""Nobody is expected to be right, or wrong, more surely than this allows."""


def evidence_below(
    share: Floats | float, expected: Floats | float, trials: Floats | Counts | float
) -> Floats:
    """The log likelihood ratio `trials * KL(share, expected)`, or 0 unless the share is lower."""
    usual, seen = np.clip(expected, EDGE, 1 - EDGE), np.clip(share, 0, 1)
    return np.where(
        seen < usual, trials * (rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual)), 0
    )


@dataclass(frozen=True)
class Proof:
    """A one-sided test of a share, by Chernoff's bound, which also holds for graded credit."""

    tested: int
    """How many records are put to the test."""

    @property
    def threshold(self) -> float:
        """The log likelihood ratio that counts as proof."""
        return float(np.log(max(self.tested, 1) / FALSE_ALARM))

    def below(
        self, share: Floats | float, expected: Floats | float, trials: Floats | Counts | float
    ) -> Mask:
        return np.asarray(evidence_below(share, expected, trials) > self.threshold)

    def above(
        self, share: Floats | float, expected: Floats | float, trials: Floats | Counts | float
    ) -> Mask:
        return self.below(1 - share, 1 - expected, trials)
