"""The default method for numbers."""

from crowdmatch.models.numbers.plain import fit_median
from crowdmatch.models.problem import NumberFit, NumberProblem
from crowdmatch.settings import Settings


def fit(problem: NumberProblem, settings: Settings) -> NumberFit:
    return fit_median(problem, settings)
