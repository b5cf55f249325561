"""Reliability: one scale for all categories, on which the average user stands at a half.

It is the chance that the user is the one who is right, when exactly one of them and an average
user is. That is then lowered by the chance that they do not finish:

    reliability = a (1 - b) / (a (1 - b) + b (1 - a)) * P(finish)

where a is the user's share of right answers and b the average user's.
"""

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.users.skills import Skills

Z_90 = 1.6448536269514722
# Between 99% and 99.9% right the odds differ tenfold, and the work hardly at all.
SLIP = 0.02
BENEFIT_OF_DOUBT = 3.0
"""Finished tasks that everyone is credited with, so that one abandoned task is no disgrace."""


def win_chance(share: Floats, average: Floats) -> Floats:
    own, usual = (SLIP + (1 - 2 * SLIP) * value for value in (share, average))
    wins = own * (1 - usual)
    return wins / (wins + usual * (1 - own))


def share_interval(skills: Skills) -> tuple[Floats, Floats]:
    """A 90% interval for each share. On the arcsine scale a beta is close to normal."""
    angle = np.arcsin(np.sqrt(skills.share))
    reach = Z_90 / (2 * np.sqrt(skills.trials + 1))
    low, high = np.maximum(angle - reach, 0), np.minimum(angle + reach, np.pi / 2)
    return np.minimum(np.sin(low) ** 2, skills.earned), np.sin(high) ** 2


def finishing_chance(finished: Floats, abandoned: Floats) -> Floats:
    """Per user and category. The user's record elsewhere is the prior."""
    taken = finished + abandoned
    elsewhere = (finished.sum(axis=1, keepdims=True) - finished + BENEFIT_OF_DOUBT) / (
        taken.sum(axis=1, keepdims=True) - taken + BENEFIT_OF_DOUBT
    )
    return np.asarray((finished + BENEFIT_OF_DOUBT * elsewhere) / (taken + BENEFIT_OF_DOUBT))
