"""A category's problem and fit, with the way back to the snapshot's rows."""

from dataclasses import dataclass
from typing import Any

from crowdmatch.kinds.kind import Kind
from crowdmatch.models.arrays import Codes
from crowdmatch.models.problem import Fit, Problem
from crowdmatch.models.similarity import Similarity


@dataclass(frozen=True, eq=False)
class Group:
    """The tasks of one category and kind that have an answer, gold or review."""

    category: int
    kind: Kind[Any, Any]
    tasks: Codes
    """Per task of the problem, its row in the snapshot."""
    answers: slice
    """The problem's answers, as rows of the snapshot."""
    problem: Problem

    def similarity(self) -> Similarity[Any]:
        return self.kind.similarity(self.problem)


@dataclass(frozen=True, eq=False)
class FittedGroup(Group):
    fit: Fit
