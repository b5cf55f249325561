"""What every method is given, and what it returns. A problem is one category of one kind."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.settings import Settings

NO_LABEL = -1


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Who answered what. Codes run from 0 and follow the order of the ids' text.

    Answers are sorted by task, then user, with at most one for each pair. Every user has an
    answer. A task may have none, if it has gold or a review, so there may be no answers at all.
    """

    task: Codes
    user: Codes
    starts: Counts
    """Task j's answers are `starts[j]:starts[j + 1]`."""
    freshness: Floats | None
    """Per answer, how much it counts as evidence about its user. None when nothing fades."""
    completion: Floats
    """Per user, finished over finished plus abandoned tasks."""
    platform_user: Codes
    """Per user, the code that the same person has in every category."""
    record: Floats | None = None
    """Per user, what the other categories say of them, in the method's own terms."""
    time: Floats | None = None
    """Per answer, in seconds since 1970, or NaN. None when no answer is dated."""
    category: str = ""
    """Its name, for the settings that differ by category."""

    @property
    def n_tasks(self) -> int:
        return len(self.starts) - 1

    @property
    def n_users(self) -> int:
        return len(self.platform_user)


@dataclass(frozen=True, kw_only=True)
class LabelProblem(Problem):
    label: Codes
    label_names: Sequence[str]
    option_starts: Counts
    options: Codes
    """Task j allows `options[option_starts[j]:option_starts[j + 1]]`, in order of code.

    That is empty when it declares none. Otherwise it holds all its answers, gold and review.
    """
    gold: Codes
    """Per task, or `NO_LABEL`. Reviews arrive here when `expert_accuracy` is 1."""
    review: Codes
    """Per task, or `NO_LABEL`. A task with gold has no review."""

    @property
    def n_labels(self) -> int:
        return len(self.label_names)


@dataclass(frozen=True, kw_only=True)
class NumberProblem(Problem):
    number: Floats
    gold: Floats
    """Per task, or NaN. Reviews arrive here when `expert_accuracy` is 1."""
    review: Floats
    """Per task, or NaN. A task with gold has no review."""


@dataclass(frozen=True, eq=False)
class Finding:
    """A flag on a user, and its evidence in words."""

    user: int
    flag: str
    evidence: str
    group: Counts | None = None
    """The users whose answers match, surest first, and this one among them."""
    log_ratio: float = math.inf
    """The likelihood ratio that it rests on, where that must also pass the platform's threshold."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Nothing in a fit is NaN or infinite. A task with gold gets its gold."""

    difficulty: Floats
    """Per task; higher is harder."""
    settled: Mask
    """Per task: more answers would not be worth buying."""
    doubt: Floats
    """Per task, the chance that the result is wrong: for a number, that it is materially off."""
    weight: Floats
    """Per answer, how much it counted. Not negative, and only compared within a task."""
    credit: Floats
    """Per answer, from 0 to 1: the chance that a label is right, or how close a number is."""
    expertise: Floats | None = None
    """Per user, a published method's own parameter."""
    findings: tuple[Finding, ...] | None = None
    """The users who copy or have changed. None when the method does not look for them."""
    outdated: Mask | None = None
    """Per answer: its user has changed since, so it says nothing of them now."""
    converged: bool = True
    """False when a solver stopped at its cap on steps."""
    warnings: tuple[str, ...] = ()
    """What a person should look at, such as gold that overturned the crowd. Whole sentences."""


@dataclass(frozen=True, kw_only=True)
class LabelFit(Fit):
    label: Codes
    confidence: Floats


@dataclass(frozen=True, kw_only=True)
class NumberFit(Fit):
    estimate: Floats
    low: Floats
    high: Floats
    """With `low`, a 90% interval for the truth."""
    bias: Floats
    """Per user, in the category's units."""
    error: Floats
    """Per user, the typical absolute error in the category's units."""


@dataclass(frozen=True)
class Method:
    """One way to combine answers. For a kind that it does not define, it names the plain one."""

    labels: Callable[[LabelProblem, Settings], LabelFit]
    numbers: Callable[[NumberProblem, Settings], NumberFit]
