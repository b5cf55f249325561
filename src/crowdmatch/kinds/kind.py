"""What the rest of the package may ask of a kind of answer."""

from abc import ABC, abstractmethod
from functools import cache
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from crowdmatch.kinds import FOLDERS
from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.problem import Fit, Problem
from crowdmatch.settings import Settings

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
    tasks: pl.LazyFrame
    """Row `task`: the snapshot's columns, and the struct `attributes` if it has any."""


class Kind(ABC, Generic[ItsProblem, ItsFit]):
    name: str
    noun: str
    """What one value is called, such as `label`."""
    implied_by: str | None = None
    """A column of `tasks`. A task that fills it and states no kind has this one."""
    reads_positions = False
    """If not, a task whose answers are drawn is settled only by gold."""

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

    @abstractmethod
    def problem(self, coded: Coded) -> ItsProblem:
        """What its methods take."""

    @abstractmethod
    def results(self, problem: ItsProblem, fit: ItsFit) -> dict[str, object]:
        """Its own columns in `truths`."""


@cache
def kind_named(name: str) -> Kind[Any, Any]:
    kind: Kind[Any, Any] = resolve_name(f"{FOLDERS[name]}.kind:KIND")
    return kind


def every_kind() -> list[Kind[Any, Any]]:
    return [kind_named(name) for name in FOLDERS]
