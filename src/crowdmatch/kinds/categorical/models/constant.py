"""Users whose answers hardly vary, though everyone else's do."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.rings.sides import Sides
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.users.spam_detection import favourites

# Labels other than their favourite have this share of all answers, and so many are expected.
LEAST_RARITY, LEAST_EXPECTED = 0.1, 3
# The most of those that a constant user gives, by that share. It is little where the other labels
# are rare, since careful users also give a rare label less often than careless ones.
RARITY, VARIETY = (0.15, 0.3), (0.02, 0.5)
LEAST_KAPPA, LEAST_MEETINGS, SAMPLE_TASKS = 0.15, 20, 50_000


def constant_users(problem: LabelProblem, candidates: Candidates) -> Mask:
    """Per user. One whose rare departures are often seconded has found a rare class instead."""
    user, n_users, total = problem.user, problem.n_users, max(len(problem.user), 1)
    favourite = favourites(user, problem.label, n_users).astype(np.int32)
    answers, varied, seconded = _departures(
        user, problem.label, favourite, candidates.chosen, candidates.votes
    )
    rarity = 1 - np.bincount(problem.label, minlength=1)[favourite] / total
    expected = rarity * answers
    is_steady = (rarity > LEAST_RARITY) & (expected >= LEAST_EXPECTED)
    is_steady &= varied < np.interp(rarity, RARITY, VARIETY) * expected
    by_chance = varied * rarity * total / np.maximum(total - answers, 1)
    is_steady &= seconded <= by_chance + np.sqrt(varied) / 2
    says_commonest = is_steady & (rarity == rarity.min(initial=1))
    if says_commonest.any() and not _others_make_sense(problem, candidates, is_steady):
        is_steady &= ~says_commonest
    return np.asarray(is_steady)


@kernel
def _departures(
    user: Codes, label: Codes, favourite: Codes, chosen: Codes, votes: Floats
) -> Counts:
    """Per user, three rows: all answers, those not their favourite, and the seconded of those."""
    counts = np.zeros((len(favourite), 3), np.int64)
    for answer, who in enumerate(user):
        departs = label[answer] != favourite[who]
        counts[who, 0] += 1
        counts[who, 1] += departs
        counts[who, 2] += departs & (votes[chosen[answer]] > 1)
    return counts.T


def _others_make_sense(problem: LabelProblem, candidates: Candidates, is_steady: Mask) -> bool:
    """Whether those who vary agree with each other, or else, if they never meet, are the many.

    If not, the commonest label may really be that common, and their variety is noise.
    """
    sample = np.arange(0, problem.n_tasks, 1 + problem.n_tasks // SAMPLE_TASKS)
    sides = Sides(problem, candidates, sample, is_steady, ~is_steady)
    kappa = sides.kappa(sides.others, None)
    if kappa.tasks < LEAST_MEETINGS:
        return bool(2 * is_steady.sum() <= problem.n_users)
    return kappa.value > LEAST_KAPPA
