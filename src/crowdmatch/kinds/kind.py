"""What the rest of the package may ask of a kind of answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

import polars as pl

from crowdmatch.kinds import FOLDERS, methods_of
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.problem import Fit, Problem
from crowdmatch.phrases import percent
from crowdmatch.settings import Settings

if TYPE_CHECKING:
    from crowdmatch.models.similarity import Similarity

CALIBRATION_BINS = 10

ItsProblem = TypeVar("ItsProblem", bound=Problem)
ItsFit = TypeVar("ItsFit", bound=Fit)


class Coded(NamedTuple):
    """One category's rows of one kind. Its distinct values are numbered from 0, in key order."""

    problem: Problem
    """Its gold and reviews are value codes."""
    value: Codes
    """Per answer."""
    values: pl.DataFrame
    """Row `value`: the columns that `Kind.read` gave for it."""
    option_starts: Counts
    options: Codes
    """Task j declares `options[option_starts[j]:option_starts[j + 1]]`, in that order."""
    task_column: Callable[[str], pl.Series]
    """Per task, a column of the snapshot's tasks, or an attribute as `attribute:<name>`."""


class Kind(ABC, Generic[ItsProblem, ItsFit]):
    """The defaults suit a kind whose result is a `label` with a `confidence`.

    Its file loads no compiled model until one is asked for, since `explain` needs none.
    """

    name: str
    noun: str
    """What one value is called."""
    baseline: str
    """The method that stands in for those that it does not define."""
    compared_by: str
    """Its `Similarity`, as `module:name` within its folder."""
    implied_by: str | None = None
    """A column of `tasks`. A task that fills it and states no kind has this one."""
    reads_positions = False
    """If not, a task whose answers are drawn is settled only by gold."""
    credit_is_chance = True
    """An answer is right or wrong, so mean credit is an accuracy. If not, credit is closeness."""
    takes_transfer_prior = False
    """Whether its `auto` reads the problem's `prior`."""
    least_seconds: float | None = 1.0
    """Too fast for an answer where too few users are timed. None if a machine may give it."""
    has_unit = False
    """If so, scores of different categories cannot be pooled."""
    wrong = "wrong"
    """What a result is that a review should change."""

    # Reading values.

    def recognises(self, sample: pl.DataFrame, settings: Settings) -> bool | None:
        """Whether a category that states no kind has this one. None if it is nothing like it.

        `sample` has `task`, in order, and the columns of `read_texts`.
        """
        return None

    @abstractmethod
    def read(self, texts: pl.DataFrame) -> pl.DataFrame:
        """For each row of `read_texts`: its `key`, and its columns in `contributions`.

        Texts with one key are one value. One that is no value has a null key, and a `fault`.
        """

    def faults(self, rows: pl.DataFrame, keys: pl.Series, tasks: pl.DataFrame) -> pl.DataFrame:
        """The `index` and `reason` of the rows whose value their own task cannot take.

        `rows` has `index`, `task` and `value`. A value or an option is a place in `keys`.
        """
        return rows.clear().select("index", reason=pl.lit(""))

    # Fitting.

    @abstractmethod
    def problem(self, coded: Coded) -> ItsProblem:
        """What its methods take."""

    def fit(self, problem: ItsProblem, settings: Settings) -> ItsFit:
        methods = methods_of(self.name)
        function = methods.get(settings.method, methods[self.baseline])
        fit: ItsFit = resolve_name(f"{FOLDERS[self.name]}.{function}")(problem, settings)
        return fit

    def similarity(self, problem: ItsProblem) -> "Similarity[Any]":
        """How close its answers are."""
        make = resolve_name(f"{FOLDERS[self.name]}.{self.compared_by}")
        return cast("Similarity[Any]", make(problem))

    @abstractmethod
    def results(self, problem: ItsProblem, fit: ItsFit) -> dict[str, object]:
        """Its own columns in `truths`."""

    def user_columns(self, fit: ItsFit) -> dict[str, Floats]:
        """Per user, its own columns in `reliability`."""
        return {}

    def tables(self, problem: ItsProblem, fit: ItsFit) -> dict[str, pl.DataFrame]:
        """This category's rows of each table that its folder declares in `TABLES`."""
        return {}

    def backing(self, problem: ItsProblem, fit: ItsFit) -> Counts | None:
        """Per task, the answers that are its result. None where that says little."""
        return None

    # Showing. A result is a row of `truths`, and an answer is a row of `contributions`.

    def show(self, label: str | None, number: float | None) -> str:
        """An answer or a result, from its cells."""
        return label or ""

    def certainty(self, result: Mapping[str, Any]) -> str:
        return f"{percent(result['confidence'])} confidence"

    @abstractmethod
    def why(self, result: Mapping[str, Any], answers: pl.DataFrame) -> list[str]:
        """Sentences on how some answers, the weightiest first, led to the result.

        Each states only what the night's tables show.
        """

    def found(self, tasks: str, stated: str, right: str) -> tuple[str, str, str]:
        """How its claims fared on hidden gold: a sentence whose middle part is stressed."""
        return (
            f"On {tasks} it claimed {stated} confidence on average, and ",
            f"{right} were right",
            ".",
        )

    def shortfall(self, stated: str, right: str) -> str:
        return (
            f"Confidence is too high: {self.noun}s claimed {stated} on hidden gold, "
            f"and {right} were right."
        )

    # Scoring. A row is a result beside its gold, whose columns start with `true_`.

    stated = pl.col("confidence")
    """The chance that it claims for `is_right`."""
    is_right = pl.col("label") == pl.col("true_label")

    def scores(self, rows: pl.DataFrame) -> dict[str, float]:
        stated, right = rows.select(stated=self.stated, right=self.is_right)
        accuracy = int(right.sum()) / len(right)
        return {"accuracy": accuracy, "calibration_error": calibration_error(stated, right)}

    def errors(self, expert_accuracy: float) -> tuple[pl.Expr, pl.Expr]:
        """A row's error before a review and after it, where rows have a `method`."""
        return (~self.is_right).cast(pl.Float64), pl.lit(1 - expert_accuracy)


def calibration_error(confidence: pl.Series, right: pl.Series) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    gaps = pl.DataFrame(
        {
            "bin": (confidence * CALIBRATION_BINS).floor().clip(0, CALIBRATION_BINS - 1),
            "gap": confidence - right.cast(pl.Float64),
        }
    )
    by_bin = [rows["gap"].sum() for rows in gaps.sort("bin").partition_by("bin")]
    return float(pl.Series(by_bin).abs().sum()) / len(right)


@cache
def kind_named(name: str) -> Kind[Any, Any]:
    kind: Kind[Any, Any] = resolve_name(f"{FOLDERS[name]}.kind:KIND")
    return kind


def every_kind() -> list[Kind[Any, Any]]:
    return [kind_named(name) for name in FOLDERS]


def by_kind(expression: Callable[[Kind[Any, Any]], pl.Expr]) -> pl.Expr:
    """For each row, what its own `kind` gives."""
    return pl.coalesce(pl.when(kind=kind.name).then(expression(kind)) for kind in every_kind())
