"""What every preference model answers."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.dataset import Singles, Visits


class Cause(IntEnum):
    """The fact that does most for a preference."""

    NONE = 0
    CATEGORY = 1
    ATTRIBUTE = 2
    DISTANCE = 3
    PAY = 4
    SIMILAR_USERS = 5
    UPTAKE = 6


@dataclass(frozen=True)
class Judgement:
    """Per pair of a user and a task."""

    preference: Singles
    take_chance: Singles
    """The chance that the user takes the task on seeing it."""
    in_time: Singles
    """The chance that the task is still open at the hour when the user comes."""
    refusals: Singles
    """How many tasks of its category the user has lately passed over, where that is counted."""
    cause: NDArray[np.int8]


class PreferenceModel(Protocol):
    """A `slot` is a task's position among those that the model was built to offer."""

    def appeal(self) -> Singles:
        """Per slot, how much users at large would like it. Only the order matters."""

    def sketch(self, visits: Visits, slot: Codes) -> Singles:
        """A cheap guess at preference, with a row per visit and a column per slot."""

    def judge(self, visits: Visits, visit: Codes, slot: Codes) -> Judgement:
        """For the given pairs, which are in order of visit."""

    def by_category(self, visits: Visits) -> Singles:
        """Preference with a row per visit and a column per category."""
