"""The mean and the median, and the uncertainty of any weighted average.

variance of the estimate = s ** 2 * (sum of w ** 2 / (sum of w) ** 2 + SHARED_ERROR)
"""

import numpy as np

from crowdmatch.kinds.numeric.models.posterior import Posterior, conclude
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.models.scales import GROSS, in_scales, task_scales
from crowdmatch.models.arrays import Floats
from crowdmatch.models.sums import ratio, task_means, task_medians, totals
from crowdmatch.settings import Settings

SHARED_ERROR = 0.15
"""The variance that a task's answers are taken to share, over that of one answer."""
PRIOR_ANSWERS = 3
"""How many answers the category's noise is worth beside a task's own."""


def fit_mean(problem: NumberProblem, settings: Settings) -> NumberFit:
    weight = np.ones(len(problem.number))
    posterior = weighted_posterior(problem, task_means(problem, problem.number, weight), weight)
    return conclude(problem, posterior, settings)


def fit_median(problem: NumberProblem, settings: Settings) -> NumberFit:
    weight = np.ones(len(problem.number))
    posterior = weighted_posterior(problem, task_medians(problem, problem.number), weight)
    return conclude(problem, posterior, settings)


def weighted_posterior(problem: NumberProblem, estimate: Floats, weight: Floats) -> Posterior:
    """The textbook standard error, with each task's noise pooled with the category's."""
    scale = task_scales(problem, task_medians(problem, problem.number))
    squared = in_scales(problem.number - estimate[problem.task], scale[problem.task]) ** 2
    freedom = np.maximum(np.diff(problem.starts) - 1, 0)
    noise = (np.minimum(squared, GROSS**2).sum() + 1) / (freedom.sum() + 1)
    own = totals(problem.task, squared, problem.n_tasks)
    concentration = ratio(
        totals(problem.task, weight**2, problem.n_tasks),
        totals(problem.task, weight, problem.n_tasks) ** 2,
    )
    variance = concentration * (own + PRIOR_ANSWERS * noise) / (freedom + PRIOR_ANSWERS)
    shared = SHARED_ERROR * noise
    return Posterior(estimate, scale, variance, shared, shared, noise, weight)
