"""How close the answers of one problem are. The models that serve every kind ask only this.

A kind may answer for a derived problem, with the same answers read as labels or as numbers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.coordinate_descent import Loss
from crowdmatch.models.problem import Problem

if TYPE_CHECKING:
    from crowdmatch.models.users.spam_detection import PeerComparison

Given = TypeVar("Given", bound=Problem)
Verdict = tuple[str, str, float]
"""A flag, its evidence in words, and the log likelihood ratio that it rests on."""


@dataclass(frozen=True)
class Ring:
    """Users who copy one another. Everything is per member."""

    members: Counts
    log_odds: Floats
    """How much likelier their answers are as copies than as their own."""
    disputed: Counts
    """Their answers that another member gave too, against the other users."""


class Similarity(ABC, Generic[Given]):
    def __init__(self, problem: Given) -> None:
        self.problem = problem

    @property
    @abstractmethod
    def given(self) -> NDArray[Any]:
        """Per answer, its value, in the form of a fit's `result`."""

    @abstractmethod
    def shown(self, value: float) -> str:
        """One of those values, in words."""

    @abstractmethod
    def equal_answers(self) -> Codes:
        """Per answer, a number that it shares with exactly the equal answers to its task."""

    @abstractmethod
    def rough_credit(self, expert_accuracy: float) -> Floats:
        """Per answer, from 0 to 1, before anything is known of the users."""

    @abstractmethod
    def peer_agreement(self) -> tuple[Floats, Mask]:
        """Per answer, from 0 to 1 with the expert or the others, and whether there are enough."""

    @abstractmethod
    def pair_distances(self) -> tuple[Floats, float]:
        """Summed over pairs of answers: in each task, and among all tasks that have a pair."""

    @abstractmethod
    def disagreement(self) -> Floats:
        """Per task, from 0 to 1."""

    @abstractmethod
    def rings(self) -> list[Ring]: ...

    @abstractmethod
    def spam_verdict(
        self, peers: "PeerComparison", answers: Counts, expected: float
    ) -> Verdict | None:
        """Whether one user's `answers`, which earn less than the `expected` credit, are spam."""

    @abstractmethod
    def loss(self) -> Loss[Any]:
        """What CRH minimises."""
