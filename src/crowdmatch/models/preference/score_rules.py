"""URP's three ways to make one score of preference and reliability."""

from typing import TypeVar, cast

import numpy as np

from crowdmatch.settings import Settings

Array = TypeVar("Array", bound=np.ndarray)


def combine(preference: Array, reliability: Array, settings: Settings) -> Array:
    """`constrained` is preference alone: its minimum reliability has already ruled tasks out."""
    if settings.score == "linear":
        return cast(Array, settings.gamma * preference + (1 - settings.gamma) * reliability)
    return cast(Array, preference * reliability) if settings.score == "product" else preference
