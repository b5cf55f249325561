"""What every method is given, and what it returns. A problem is one category of one kind."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask

NO_VALUE = -1
"""Among codes. Among floats it is NaN."""

Array = TypeVar("Array")
PerAnswer = Annotated[Array, "answer"]
PerUser = Annotated[Array, "user"]
Extended = TypeVar("Extended", bound="Problem")


def rows_of(table: "Problem | Fit", answers: Counts, users: Codes | Counts) -> dict[str, Any]:
    """Some rows of each field that is `PerAnswer`, and some of each that is `PerUser`."""
    rows = {"answer": answers, "user": users}
    return {
        field.name: column[rows[axis]]
        for field in fields(table)
        for axis in getattr(field.type, "__metadata__", ())
        if (column := getattr(table, field.name)) is not None
    }


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Who answered what. Codes run from 0 and follow the order of the ids' text.

    Answers are sorted by task, then user, with at most one for each pair. Every user has an
    answer. A task may have none, if it has gold or a review, so there may be no answers at all.
    """

    task: PerAnswer[Codes]
    user: PerAnswer[Codes]
    starts: Counts
    """Task j's answers are `starts[j]:starts[j + 1]`."""
    gold: NDArray[Any]
    """Per task, or `NO_VALUE`. Reviews arrive here when `expert_accuracy` is 1."""
    review: NDArray[Any]
    """Per task, or `NO_VALUE`. A task with gold has no review."""
    freshness: PerAnswer[Floats | None]
    """How much it counts as evidence about its user. None when nothing fades."""
    completion: PerUser[Floats]
    """Finished over finished plus abandoned tasks."""
    platform_user: PerUser[Codes]
    """The code that the same person has in every category."""
    prior: PerUser[Floats | None] = None
    """What the other categories say of them, in the method's own terms."""
    time: PerAnswer[Floats | None] = None
    """In seconds since 1970, or NaN. None when no answer is dated."""
    category: str = ""
    """Its name, for the settings that differ by category."""

    @property
    def n_tasks(self) -> int:
        return len(self.starts) - 1

    @property
    def n_users(self) -> int:
        return len(self.platform_user)

    @property
    def has_gold(self) -> Mask:
        return _is_value(self.gold)

    @property
    def has_review(self) -> Mask:
        return _is_value(self.review)

    @property
    def has_expert(self) -> Mask:
        return self.has_gold | self.has_review

    @property
    def expert(self) -> NDArray[Any]:
        """Per task, its gold or review, or `NO_VALUE`."""
        return np.where(self.has_gold, self.gold, self.review)

    def extended(self, shape: type[Extended], **own: Any) -> Extended:
        """The same tasks and users in a problem of another shape, with its `own` fields."""
        return shape(**{field.name: getattr(self, field.name) for field in fields(Problem)} | own)


def _is_value(values: NDArray[Any]) -> Mask:
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else values != NO_VALUE)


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
    """Per task, the chance that the result is wrong, or materially off."""
    weight: PerAnswer[Floats]
    """How much it counted. Not negative, and only compared within a task."""
    credit: PerAnswer[Floats]
    """From 0 to 1: the chance that it is right, or how close it is."""
    expertise: PerUser[Floats | None] = None
    """A published method's own parameter."""
    findings: tuple[Finding, ...] | None = None
    """The users who copy or have changed. None when the method does not look for them."""
    outdated: PerAnswer[Mask | None] = None
    """Its user has changed since, so it says nothing of them now."""
    converged: bool = True
    """False when a solver stopped at its cap on steps."""
    warnings: tuple[str, ...] = ()
    """What a person should look at, such as gold that overturned the crowd. Whole sentences."""

    @property
    def result(self) -> NDArray[Any]:
        """Per task, in the form of the problem's gold, so that equal values compare equal."""
        raise NotImplementedError
