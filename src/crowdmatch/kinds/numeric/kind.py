"""Numbers, as the rest of the package sees them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from crowdmatch.kinds.kind import Coded, Kind
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.recognition import as_number, holds_numbers
from crowdmatch.models.arrays import Floats
from crowdmatch.phrases import number as in_words
from crowdmatch.phrases import percent
from crowdmatch.settings import Settings

MISS = (pl.col("estimate") - pl.col("true_number")).abs()
NOT_A_NUMBER = "the category is numeric, and this is not a finite number"
# Beyond this, squares and sums of answers overflow.
LARGEST_NUMBER = 1e100


class Numeric(Kind[NumberProblem, NumberFit]):
    name, noun = "numeric", "number"
    baseline = "mean"
    compared_by = "models.similarity:NumberSimilarity"
    credit_is_chance = False
    least_seconds = None
    has_unit = True
    wrong = "well off"
    stated = pl.lit(0.9)
    is_right = pl.col("true_number").is_between("low", "high")

    def recognises(self, sample: pl.DataFrame, settings: Settings) -> bool | None:
        return holds_numbers(sample["task"], sample["label"], settings)

    def read(self, texts: pl.DataFrame) -> pl.DataFrame:
        given = as_number(texts["label"])
        number = pl.when(given.abs() < LARGEST_NUMBER).then(given)
        fault = pl.when(number.is_null()).then(pl.lit(NOT_A_NUMBER))
        return pl.select(key=number, number=number, fault=fault)

    def problem(self, coded: Coded) -> NumberProblem:
        problem = coded.problem
        numbers = np.append(coded.values["number"].to_numpy(), np.nan)  # The last is `NO_VALUE`'s.
        gold, review = numbers[problem.gold], numbers[problem.review]
        return problem.extended(
            NumberProblem, number=numbers[coded.value], gold=gold, review=review
        )

    def results(self, problem: NumberProblem, fit: NumberFit) -> dict[str, object]:
        return {"estimate": fit.estimate, "low": fit.low, "high": fit.high}

    def user_columns(self, fit: NumberFit) -> dict[str, Floats]:
        return {"error": fit.error, "bias": fit.bias}

    def show(self, label: str | None, number: float | None) -> str:
        return in_words(number)

    def certainty(self, result: Mapping[str, Any]) -> str:
        return f"a 90% interval of {in_words(result['low'])} to {in_words(result['high'])}"

    def why(self, result: Mapping[str, Any], answers: pl.DataFrame) -> list[str]:
        given = answers["number"].sort()
        low, high = given[0], given[-1]
        sentences = [
            f"The only answer was {in_words(low)}."
            if len(given) == 1
            else f"The {len(given):,} answers run from {in_words(low)} to {in_words(high)}, "
            f"with a median of {in_words(given.quantile(0.5, 'linear'))}."
        ]
        if result["source"] != "crowd":
            return sentences
        if answers["weight"].n_unique() > 1:
            most, least = (
                f"{percent(row['weight'])} for {in_words(row['number'])} from {row['user_id']}"
                for row in answers[[0, -1]].to_dicts()
            )
            sentences.append(f"Their weight runs from {most} down to {least}.")
        elif len(given) > 1:
            sentences.append("They all had the same weight.")
        if not low <= result["estimate"] <= high:
            sentences.append(
                "The result lies outside what was answered, because the method corrects for what "
                "the rest of the category shows, such as users who read high or low."
            )
        return sentences

    def found(self, tasks: str, stated: str, right: str) -> tuple[str, str, str]:
        return f"Of {tasks}, ", f"{right} lay inside", f" their {stated} interval."

    def shortfall(self, stated: str, right: str) -> str:
        return f"The {stated} intervals held only {right} of hidden gold numbers."

    def scores(self, rows: pl.DataFrame) -> dict[str, float]:
        rmse = (MISS**2).mean().sqrt()
        means = rows.select(rmse=rmse, mae=MISS.mean(), interval_coverage=self.is_right.mean())
        return means.row(0, named=True)

    def errors(self, expert_accuracy: float) -> tuple[pl.Expr, pl.Expr]:
        """As a share of its category's mean absolute error, so that categories count alike."""
        return (MISS / MISS.mean().over("method", "category")).fill_nan(0), pl.lit(0.0)


KIND = Numeric()
