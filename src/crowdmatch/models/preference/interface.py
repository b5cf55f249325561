"""What every preference model answers."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes
from crowdmatch.models.preference.dataset import Singles
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.pair_features import Pairs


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
class PairScores:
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
    """It scores only the tasks that can be offered, which have the first codes."""

    def popularity(self) -> Singles:
        """Per task, how much users at large would like it. Only the order matters."""

    def rough_scores(self, habits: Habits, task: Codes) -> Singles:
        """For retrieval: a cheap guess at preference, by visit and task."""

    def score(self, pairs: Pairs) -> PairScores: ...

    def by_category(self, habits: Habits) -> Singles:
        """Preference with a row per visit and a column per code of `TaskFeatures.category`."""
