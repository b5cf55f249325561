"""The mean and the median."""

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.numbers.tasks import ratio, task_means, task_medians, totals
from crowdmatch.models.problem import NumberFit, NumberProblem
from crowdmatch.settings import Settings


def fit_mean(problem: NumberProblem, settings: Settings) -> NumberFit:
    weight = np.ones(len(problem.number))
    return describe(problem, task_means(problem, problem.number, weight), weight, settings)


def fit_median(problem: NumberProblem, settings: Settings) -> NumberFit:
    weight = np.ones(len(problem.number))
    return describe(problem, task_medians(problem, problem.number), weight, settings)


def describe(
    problem: NumberProblem,
    estimate: Floats,
    weight: Floats,
    settings: Settings,
    expertise: Floats | None = None,
) -> NumberFit:
    known = np.where(np.isnan(problem.gold), problem.review, problem.gold)
    estimate = np.where(np.isnan(known), estimate, known)
    miss = problem.number - estimate[problem.task]
    scale = max(float(np.abs(miss).sum()) / max(len(miss), 1), 1e-9)
    counts = np.diff(problem.starts)
    half = np.where(np.isnan(known), 2 * scale / np.sqrt(np.maximum(counts, 1)), 0)
    doubt = np.where(np.isnan(known), 0.5 / (1 + counts), 0)
    answers = totals(problem.user, np.ones(len(miss)), problem.n_users)
    return NumberFit(
        estimate=estimate,
        low=estimate - half,
        high=estimate + half,
        difficulty=doubt,
        doubt=doubt,
        settled=doubt <= 1 - settings.settled_confidence,
        weight=weight,
        credit=1 / (1 + (miss / (2 * scale)) ** 2),
        bias=ratio(totals(problem.user, miss, problem.n_users), answers),
        error=ratio(totals(problem.user, np.abs(miss), problem.n_users), answers),
        expertise=expertise,
    )
