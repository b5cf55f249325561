"""What a method for labels is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.problem import Fit, PerAnswer, Problem


@dataclass(frozen=True, kw_only=True)
class LabelProblem(Problem):
    label: PerAnswer[Codes]
    label_names: Sequence[str]
    option_starts: Counts
    options: Codes
    """Task j allows `options[option_starts[j]:option_starts[j + 1]]`, in order of code.

    That is empty when it declares none. Otherwise it holds all its answers, gold and review.
    """

    @property
    def n_labels(self) -> int:
        return len(self.label_names)


@dataclass(frozen=True, kw_only=True)
class LabelFit(Fit):
    label: Codes
    confidence: Floats

    @property
    def result(self) -> Codes:
        return self.label
