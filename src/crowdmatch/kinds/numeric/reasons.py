"""How the answers led to an estimate. Each sentence states only what the night's tables show."""

import polars as pl

from crowdmatch.phrases import number, percent


def why(estimate: float, source: str, answers: pl.DataFrame) -> list[str]:
    given = answers["number"].sort()
    low, high = given[0], given[-1]
    sentences = [
        f"The only answer was {number(low)}."
        if len(given) == 1
        else f"The {len(given):,} answers run from {number(low)} to {number(high)}, "
        f"with a median of {number(given.quantile(0.5, 'linear'))}."
    ]
    if source != "crowd":
        return sentences
    if answers["weight"].n_unique() > 1:
        most, least = (
            f"{percent(row['weight'])} for {number(row['number'])} from {row['user_id']}"
            for row in answers[[0, -1]].to_dicts()
        )
        sentences.append(f"Their say runs from {most} down to {least}.")
    elif len(given) > 1:
        sentences.append("They all had the same say.")
    if not low <= estimate <= high:
        sentences.append(
            "The result lies outside what was answered, because the method corrects for what "
            "the rest of the category shows, such as users who read high or low."
        )
    return sentences
