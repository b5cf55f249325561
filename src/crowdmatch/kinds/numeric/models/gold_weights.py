"""A second opinion on each task, from how its users did on the tasks that an expert answered.

Agreement can mislead: users who copy one another look precise, and the one who is right looks
noisy. Here a user's bias and noise come from gold and reviews alone. An answer is never scored on
its own task, so those tasks still show how good this opinion is.

    value[j] = sum of w (answer - bias) / sum of w, where w = 1 / (TAIL * noise + residual ** 2)
"""

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.scales import GROSS
from crowdmatch.kinds.numeric.models.student_t import TAIL, StudentFit
from crowdmatch.models.arrays import Floats
from crowdmatch.models.sums import task_means, totals

PRIOR_ANSWERS = 1.0
BIAS_PRIOR_ANSWERS = 3.0
ROUNDS = 2


def second_opinion(
    problem: NumberProblem,
    score: Floats,
    prior: Floats,
    crowd: StudentFit,
    truth: Floats,
    trust: Floats,
) -> tuple[Floats, Floats]:
    """Each task's value and each answer's weight. `truth` counts where `trust` is above 0."""
    counts = trust[problem.task] * prior
    miss = score - truth[problem.task]
    # The bias that all share is left in, for the calibration to take out.
    miss -= np.median(miss[counts > 0])
    limit = GROSS * max(np.quantile(np.abs(miss[counts > 0]), 0.8), np.sqrt(crowd.noise))
    miss = np.clip(miss, -limit, limit)
    usual = (counts * miss**2).sum() / counts.sum() + 1e-3 * crowd.noise

    def on_other_tasks(values: Floats) -> Floats:
        return np.asarray(totals(problem.user, values, problem.n_users)[problem.user] - values)

    seen, total, squares = (on_other_tasks(counts * miss**power) for power in range(3))
    bias = total / (seen + BIAS_PRIOR_ANSWERS)
    noise = (squares - bias * total + PRIOR_ANSWERS * usual) / (seen + PRIOR_ANSWERS)
    corrected, value = score - bias, crowd.value
    for _ in range(ROUNDS):
        weight = prior / (TAIL * noise + (corrected - value[problem.task]) ** 2)
        value = task_means(problem, corrected, weight)
    return value, weight
