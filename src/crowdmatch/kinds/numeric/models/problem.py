"""What a method for numbers is given, and what it returns."""

from dataclasses import dataclass

from crowdmatch.models.arrays import Floats
from crowdmatch.models.problem import Fit, PerAnswer, PerUser, Problem


@dataclass(frozen=True, kw_only=True)
class NumberProblem(Problem):
    number: PerAnswer[Floats]


@dataclass(frozen=True, kw_only=True)
class NumberFit(Fit):
    estimate: Floats
    low: Floats
    high: Floats
    """With `low`, a 90% interval for the truth."""
    bias: PerUser[Floats]
    error: PerUser[Floats]
    """The typical absolute error. With `bias`, it is in the category's units."""

    @property
    def result(self) -> Floats:
        return self.estimate
