"""Being written: a vote for now."""

from collections.abc import Sequence

from crowdmatch.models.arrays import Floats
from crowdmatch.models.labels.majority import fit
from crowdmatch.models.problem import Problem
from crowdmatch.settings import Settings

__all__ = ["fit", "survey"]


def survey(problems: Sequence[Problem], settings: Settings) -> list[Floats | None]:
    return [None for _ in problems]
