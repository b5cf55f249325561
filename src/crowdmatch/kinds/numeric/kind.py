"""Numbers, as the rest of the package sees them."""

import numpy as np
import polars as pl

from crowdmatch.kinds.kind import Coded, Kind
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.recognition import as_number, holds_numbers
from crowdmatch.settings import Settings

NOT_A_NUMBER = "the category is numeric, and this is not a finite number"
# Beyond this, squares and sums of answers overflow.
LARGEST_NUMBER = 1e100


class Numeric(Kind[NumberProblem, NumberFit]):
    name, noun = "numeric", "number"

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


KIND = Numeric()
