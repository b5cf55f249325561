from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.kinds.categorical.kind import KIND as LABELS
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.kind import Kind
from crowdmatch.models.problem import PerAnswer
from crowdmatch.models.sums import task_means

NEAR = 20


@dataclass(frozen=True, kw_only=True)
class BearingProblem(LabelProblem):
    degrees: np.ndarray
    """Per label."""
    site: PerAnswer[np.ndarray]


def apart(left, right):
    return np.abs((left - right + 180) % 360 - 180)


def degrees_in(text):
    return text.str.extract(r"^(\d+)°$").cast(pl.Int64) % 360


def fit(problem, settings):
    """The answer that is nearest to the others, unless an expert gave one."""
    given, label = problem.degrees[problem.label], problem.expert
    for task in np.flatnonzero(~problem.has_expert):
        its = slice(*problem.starts[task : task + 2])
        label[task] = problem.label[its][apart(given[its, None], given[its]).sum(axis=1).argmin()]
    credit = 1.0 * (apart(given, problem.degrees[label][problem.task]) < NEAR)
    doubt = np.where(problem.has_gold, 0, 1 - task_means(problem, credit))
    return LabelFit(
        label=label,
        confidence=1 - doubt,
        doubt=doubt,
        difficulty=doubt,
        settled=doubt == 0,
        weight=np.ones(len(credit)),
        credit=credit,
    )


class Bearing(Kind):
    name = noun = "bearing"
    baseline = "medoid"
    is_right = apart(degrees_in(pl.col("label")), degrees_in(pl.col("true_label"))) < NEAR

    def recognises(self, sample, settings):
        return sample["text"].str.ends_with("°").mean() > 0.9 or None

    def read(self, texts):
        key = degrees_in(pl.col("text"))
        fault = pl.when(key.is_null()).then(pl.lit("this is no bearing"))
        return texts.select(key=key, label=pl.format("{}°", key), fault=fault)

    def problem(self, coded):
        sites = coded.task_column("attribute:site").to_numpy()
        degrees = degrees_in(coded.values["label"]).to_numpy()
        own = {"degrees": degrees, "site": sites[coded.problem.task]}
        return BearingProblem(**vars(LABELS.problem(coded)), **own)

    def similarity(self, problem):
        return LABELS.similarity(problem)

    def results(self, problem, fit):
        return LABELS.results(problem, fit)

    def tables(self, problem, fit):
        site, sightings = np.unique(problem.site, return_counts=True)
        return {"sites": pl.DataFrame({"site": list(site), "sightings": sightings})}

    def why(self, result, answers):
        return [f"{answers['credit'].sum():.0f} of {answers.height} users point that way."]


KIND = Bearing()
