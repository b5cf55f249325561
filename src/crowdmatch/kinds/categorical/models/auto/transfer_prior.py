"""What a user's work in other categories says about the same user in this one."""

from collections.abc import Sequence

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import NO_SLOT, find_candidates
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.problem import LabelProblem, NumberProblem, Problem
from crowdmatch.settings import Settings

# Answers elsewhere that it takes for half of a user's standing there to be believed.
RECORD_PULL = 5.0
# How much of a standing carries over to a category that cannot yet say, and the firmness of that.
PRIOR_TRANSFER, TRANSFER_PULL = 0.6, 10.0
# Log odds of a right answer per standard deviation of agreement.
LOG_ODDS_PER_STANDING = 3.0
LARGEST_RECORD = 2.0


def survey(problems: Sequence[Problem], settings: Settings) -> list[Floats | None]:
    """Per label problem and user, log odds to add to the crowd's accuracy. None without any."""
    if len(problems) < 2 or not any(isinstance(problem, LabelProblem) for problem in problems):
        return [None] * len(problems)
    standings = [_standing(problem) for problem in problems]
    n_users = 1 + max(int(problem.platform_user.max(initial=0)) for problem in problems)
    overall = np.zeros((2, n_users))
    for problem, standing in zip(problems, standings, strict=True):
        overall[:, problem.platform_user] += standing
    return [
        _record(here, overall[:, problem.platform_user] - here)
        if isinstance(problem, LabelProblem)
        else None
        for problem, here in zip(problems, standings, strict=True)
    ]


def _record(here: Floats, elsewhere: Floats) -> Floats | None:
    """Skill carries over as far as the users who work both here and elsewhere show that it does."""
    if not (elsewhere[1] > 1e-9).any():
        return None
    known = elsewhere[0] / (elsewhere[1] + RECORD_PULL)
    transfer = ((known * here[0]).sum() + TRANSFER_PULL * PRIOR_TRANSFER) / (
        (known**2 * here[1]).sum() + TRANSFER_PULL
    )
    record = LOG_ODDS_PER_STANDING * min(max(float(transfer), 0.0), 1.0) * known
    return np.asarray(np.clip(record, -LARGEST_RECORD, LARGEST_RECORD))


def _standing(problem: Problem) -> Floats:
    """Per user, two rows: summed agreement in standard units, and the answers that it is over."""
    if isinstance(problem, LabelProblem):
        agreement, judged = _label_agreement(problem)
    else:
        assert isinstance(problem, NumberProblem)
        agreement, judged = _number_agreement(problem)
    counted = judged * (1.0 if problem.freshness is None else problem.freshness)
    total = max(counted.sum(), 1e-9)
    excess = agreement - (counted * agreement).sum() / total
    # Where nearly everyone agrees, one slip must not look like many standard deviations.
    spread = max(np.sqrt((counted * excess**2).sum() / total), 0.3)
    sums = [np.bincount(problem.user, x, problem.n_users) for x in (counted * excess, counted)]
    return np.array([sums[0] / spread, sums[1]], dtype=np.float64)


def _label_agreement(problem: LabelProblem) -> tuple[Floats, Mask]:
    """Per answer: agreement with the expert, or else the share of the others who agree."""
    candidates = find_candidates(problem)
    others = np.diff(problem.starts)[problem.task] - 1
    expert = candidates.expert[problem.task]
    by_crowd = (candidates.votes[candidates.chosen] - 1) / np.maximum(others, 1)
    has_expert = expert != NO_SLOT
    return np.where(has_expert, candidates.chosen == expert, by_crowd), has_expert | (others > 0)


def _number_agreement(problem: NumberProblem) -> tuple[Floats, Mask]:
    """Per answer: whether it is nearer than the task's average answer to the gold or the mean."""
    sizes = np.diff(problem.starts)

    def task_mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(problem.task, values)[problem.task] / sizes[problem.task])

    expert = np.fmax(problem.gold, problem.review)[problem.task]
    has_expert = ~np.isnan(expert)
    miss = np.abs(problem.number - np.where(has_expert, expert, task_mean(problem.number)))
    # It takes two answers to compare them against gold, and three without it.
    return (miss <= task_mean(miss)).astype(np.float64), sizes[problem.task] + has_expert > 2
