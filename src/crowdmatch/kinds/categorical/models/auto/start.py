"""Where EM starts: from the vote, or from what gold and reviews say of each user."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.sums import freshness, totals
from crowdmatch.models.users.significance import Bonferroni

LEAST_VOTE = 0.01
# A real label wins at least this many tasks for each task's worth of votes.
USUAL_WINS, FEW_TASKS = 2 / 3, 10.0
# The strength, in answers, of the prior that a user's checked answers are mere guesses.
CHECK_PRIOR = 4.0
# A forecast with a lower chance was a close call.
SURE = 0.75
SIGNIFICANCE = Bonferroni(tests=5)


def first_vote(candidates: Candidates, varies: Mask) -> Floats:
    """The vote of those who vary.

    A user who never does may be the only one right, or say nothing at all, and the answers often
    fit both. The second is likelier.
    """
    return candidates.normalised(candidates.weighted_votes(varies.astype(np.float64)) + LEAST_VOTE)


def without_noise(candidates: Candidates, shares: Floats) -> Floats:
    """A label with many votes and few wins may be mostly noise, so it starts out rarer."""
    leads = candidates.plurality(shares)
    wins = leads * (len(candidates.sizes) / max(int(leads.sum()), 1))
    won, voted = (np.bincount(candidates.label, x) + FEW_TASKS for x in (wins, shares))
    discount = np.minimum(won / (USUAL_WINS * voted), 1) ** 2
    return np.asarray(shares * discount[candidates.label])


def checked_vote(
    problem: LabelProblem, candidates: Candidates, evidence: Floats
) -> tuple[Floats, Floats]:
    """A vote weighted by each user's log odds on the other checked tasks, and those log odds."""
    checked = candidates.has_expert[problem.task] * freshness(problem)
    right = checked * candidates.normalised(evidence)[candidates.chosen]
    hits, trials = (
        totals(problem.user, mine, problem.n_users)[problem.user] - mine
        for mine in (right, checked)
    )
    rivals = candidates.rivals[problem.task]
    accuracy = (hits + CHECK_PRIOR / (rivals + 1)) / (trials + CHECK_PRIOR)
    log_odds = np.log(rivals * accuracy / (1 - accuracy))
    return candidates.softmax(candidates.weighted_votes(log_odds)), log_odds


def is_better_on_checks(candidates: Candidates, chance: Floats, other: Floats) -> bool:
    """A sign test on the checked tasks where two forecasts, which did not see the expert, differ.

    The other's close calls are left out. The queue picks those, and they say nothing of the rest.
    """
    expert = candidates.expert[candidates.has_expert & (candidates.highest(other) >= SURE)]
    ours, theirs = (candidates.plurality(forecast)[expert] for forecast in (chance, other))
    won, trials = (ours & ~theirs).sum(), (ours != theirs).sum()
    return bool(SIGNIFICANCE.above(won / max(trials, 1), 0.5, trials))
