"""Decide each task's kind: from what is stated, or else from its category's values."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from crowdmatch.kinds import DEFAULT
from crowdmatch.kinds.kind import every_kind, kind_named
from crowdmatch.schemas import KIND
from crowdmatch.settings import Settings

SAMPLE_ROWS = 100_000
NAMES_SHOWN = 8


class Guess(NamedTuple):
    kind: str
    alternative: str | None
    """What else the values could well be."""


def stated_kinds(tasks: pl.DataFrame, categories: pl.Series, settings: Settings) -> pl.Series:
    """A setting for the category wins, then the task's own row, then the setting for all others."""
    by_name = pl.Series([settings.kinds.get(name) for name in categories], dtype=KIND)
    implied = [
        pl.when(pl.col(kind.implied_by).is_not_null()).then(pl.lit(kind.name, KIND))
        for kind in every_kind()
        if kind.implied_by in tasks.columns and kind.implied_by
    ]
    others = pl.lit(settings.kinds.get("*"), KIND)
    stated = pl.coalesce(by_name.gather(tasks["category"]), "kind", *implied, others)
    return tasks.select(kind=stated).to_series()


def guess_kinds(
    tasks: pl.DataFrame,
    categories: pl.Series,
    tables: Iterable[pl.DataFrame],
    texts: pl.DataFrame,
    settings: Settings,
) -> dict[str, Guess]:
    """By category, for its tasks whose `kind` is null. The first table with such rows decides.

    Each of `tables` has task and value codes, in order of task. Row `value` of `texts` is its text.
    """
    is_unstated = tasks["kind"].is_null()
    if not is_unstated.any():
        return {}
    first_tasks = tasks["category"].is_first_distinct().arg_true().cast(pl.Int32)
    guesses: dict[int, Guess] = {}
    for rows in tables:
        rows = rows.select("task", "value")
        if not is_unstated.all():
            rows = rows.filter(is_unstated.gather(rows["task"]))
        starts = [*rows["task"].search_sorted(first_tasks, side="left"), rows.height]
        for category, start in enumerate(starts[:-1]):
            if (size := starts[category + 1] - start) and category not in guesses:
                sample = rows.slice(start, min(size, SAMPLE_ROWS))
                guesses[category] = _guess(sample.hstack(texts[sample["value"]]), settings)
    return {categories[code]: guesses[code] for code in sorted(guesses)}


def _guess(sample: pl.DataFrame, settings: Settings) -> Guess:
    alternative = None
    for kind in every_kind():
        if recognised := kind.recognises(sample, settings):
            return Guess(kind.name, DEFAULT)
        if recognised is not None:
            alternative = kind.name
    return Guess(DEFAULT, alternative)


def describe_guesses(guesses: Mapping[str, Guess]) -> list[str]:
    sentences = []
    for guess in sorted({guess for guess in guesses.values() if guess.alternative}, reverse=True):
        names = [name for name in guesses if guesses[name] == guess]
        more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        sentences.append(
            f"Answers in {', '.join(names[:NAMES_SHOWN])}{more} were taken as "
            f"{kind_named(guess.kind).noun}s; if that is wrong, set kinds to "
            f"{names[0]}={guess.alternative}."
        )
    return sentences


def describe_flips(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Each maps categories to their kinds. More answers can change what a guess comes to."""
    return [
        f"Answers in {name} were taken as {kind_named(before[name]).noun}s before, and are now "
        f"taken as {kind_named(kind).noun}s; set kinds to {name}={before[name]} or {name}={kind} "
        "to fix its kind."
        for name, kind in now.items()
        if before.get(name, kind) != kind
    ]
