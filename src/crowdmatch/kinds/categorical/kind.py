"""Labels, as the rest of the package sees them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.kind import Coded, Kind
from crowdmatch.kinds.texts import Vote, count_votes, label_key
from crowdmatch.models.arrays import Counts
from crowdmatch.phrases import percent
from crowdmatch.readers.cells import CHOICE_SEPARATOR
from crowdmatch.readers.lists import NOTHING_HERE

NOT_AN_OPTION = "this is not among the task's options"


class Categorical(Kind[LabelProblem, LabelFit]):
    name, noun = "categorical", "label"
    baseline = "majority"
    compared_by = "models.similarity:LabelSimilarity"
    implied_by = "options"
    takes_transfer_prior = True

    def read(self, texts: pl.DataFrame) -> pl.DataFrame:
        return texts.select(pl.col("label").str.strip_chars(), key=label_key(texts["label"]))

    def faults(self, rows: pl.DataFrame, keys: pl.Series, tasks: pl.DataFrame) -> pl.DataFrame:
        """A label must be among its task's options, and so must each choice of a list."""
        bounded = rows.filter(tasks["options"].is_not_null().gather(rows["task"]))
        options = tasks.select(task=pl.int_range(pl.len(), dtype=pl.Int32), value="options")
        offered = options = options.drop_nulls().explode("value")
        if offered.height > bounded.height:  # A join holds its right side in a hash table.
            offered = offered.join(bounded, on=["task", "value"], how="semi")
        # Nearly all answers are spelt as their option is, which spares comparing their text.
        others = bounded.join(offered, on=["task", "value"], how="anti")
        options = options.join(others, on="task", how="semi")
        allowed = options.select("task", choice=keys.gather(options["value"]))
        return (
            others.with_columns(choice=keys.gather(others["value"]))
            .filter(pl.col("choice") != NOTHING_HERE)
            .join(allowed, on=["task", "choice"], how="anti")
            .with_columns(pl.col("choice").str.split(CHOICE_SEPARATOR))
            .explode("choice")
            .join(allowed, on=["task", "choice"], how="anti")
            .unique("index")
            .select("index", reason=pl.lit(NOT_AN_OPTION))
        )

    def problem(self, coded: Coded) -> LabelProblem:
        problem = coded.problem.extended(
            LabelProblem,
            label=coded.value,
            label_names=coded.values["label"].to_list(),
            option_starts=coded.option_starts,
            options=coded.options,
        )
        return _with_bounding_options(problem) if len(coded.options) else problem

    def results(self, problem: LabelProblem, fit: LabelFit) -> dict[str, object]:
        label = pl.Series(problem.label_names, dtype=pl.String).gather(fit.label)
        return {"label": label, "confidence": fit.confidence}

    def backing(self, problem: LabelProblem, fit: LabelFit) -> Counts:
        agrees = problem.label == np.repeat(fit.label, np.diff(problem.starts))
        return np.bincount(problem.task[agrees], minlength=problem.n_tasks)

    def why(self, result: Mapping[str, Any], answers: pl.DataFrame) -> list[str]:
        label, total, votes = result["label"], result["answers"], count_votes(answers)
        nobody = Vote(label="", answers=0, weight=0)
        winner = next((vote for vote in votes if vote["label"] == label), nobody)
        rival = next((vote for vote in votes if vote is not winner), None)
        if rival is None:
            return [f"{'The only user' if total == 1 else f'All {total:,} users'} said '{label}'."]
        backers = "Nobody" if winner is nobody else f"{winner['answers']:,} of {total:,} users"
        tally = f"{backers} said '{label}', and {rival['answers']:,} said '{rival['label']}'."
        if result["source"] != "crowd":
            return [tally]
        return [tally, _what_decided(winner, rival)]

    def scores(self, rows: pl.DataFrame) -> dict[str, float]:
        """Precision, recall and F are plain means over the true labels of each category."""
        key = ["category", "true_label"]
        called = rows.group_by("category", true_label="label").agg(calls=pl.len())
        cased = rows.group_by(key).agg(hits=self.is_right.sum(), cases=pl.len())
        hits, calls, cases = pl.col("hits"), pl.col("calls").fill_null(0), pl.col("cases")
        means = (
            cased.join(called, key, "left")
            .sort(key)
            .select(
                precision=(hits / calls.clip(1)).mean(),
                recall=(hits / cases).mean(),
                f=(2 * hits / (calls + cases)).mean(),
            )
        )
        usual = super().scores(rows)
        return {"accuracy": usual["accuracy"], **means.row(0, named=True), **usual}


def _with_bounding_options(problem: LabelProblem) -> LabelProblem:
    """Each task's distinct options in order of code. They do not bound a task that takes a list."""
    is_list = np.array([CHOICE_SEPARATOR in n or n == NOTHING_HERE for n in problem.label_names])
    sizes = np.diff(problem.option_starts)
    pairs = np.sort(np.repeat(np.arange(problem.n_tasks), sizes) << 32 | problem.options)
    kept = np.diff(pairs, prepend=-1) > 0
    if is_list.any():
        takes_list = problem.has_expert & is_list[problem.expert]
        takes_list[problem.task[is_list[problem.label]]] = True
        kept &= ~np.repeat(takes_list, sizes)
    starts = np.concatenate([[0], np.cumsum(kept)])[problem.option_starts]
    return replace(problem, option_starts=starts, options=pairs[kept].astype(np.int32))


def _what_decided(winner: Vote, rival: Vote) -> str:
    if not winner["answers"]:
        return (
            "A label that nobody gave can win when those who answered are so often wrong that "
            "their word says little, or points the other way."
        )
    shares = f"{percent(winner['weight'])} of the weight against {percent(rival['weight'])}"
    if winner["weight"] > rival["weight"]:
        if winner["answers"] > rival["answers"]:
            return f"It has the most answers, and {shares}."
        return f"It won because its users' records earn them more weight: {shares}."
    if (winner["answers"], winner["weight"]) == (rival["answers"], rival["weight"]):
        return "The two sides are level in number and weight, so the result is a near thing."
    return (
        f"It has only {shares}, so weight alone did not decide. The method also allows for "
        "which labels each user tends to confuse and how common each label is."
    )


KIND = Categorical()
