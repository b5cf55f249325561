"""Find rings: groups of users who give the same answers, wrong ones included.

Groups are proposed on half of the tasks and tested on the other half, so the search for them cannot
flatter them. A group is a ring when, where its answers go against the other users', (1) its members
still agree almost always, and (2) the other users still agree with each other much as they ever
do. Users who stumble over the same hard tasks fail the first test, and users who are merely good
fail the second. With two answers a task nobody is left to go against, and plain agreement within
and across the sides must show the same.
"""

from collections.abc import Iterator

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import LARGEST_MENU, Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.rings.membership import Ballots, membership
from crowdmatch.kinds.categorical.models.rings.seeds import propose
from crowdmatch.kinds.categorical.models.rings.sides import Sides
from crowdmatch.models.arrays import Counts, Floats, Mask
from crowdmatch.models.similarity import Ring
from crowdmatch.models.users.significance import Bonferroni

LEAST_TASKS, LEAST_ANSWERS, MOST_ROUNDS = 20, 2, 4
# With no more answers than this, a search may fail by the luck of its half, so both are tried.
FEW_ANSWERS = 50_000
# A ring's kappa is at least the first figure, and beyond doubt above the second. Good users come
# near that where the others are weak, so the two sides' kappas should also add up to the third.
RING_KAPPA, HONEST_KAPPA, BOTH_KAPPAS = 0.7, 0.5, 0.92
EXACT_KAPPA, PAIR_KAPPA = 0.99, 0.9
SIGNIFICANCE = Bonferroni(tests=10)
# The part of the others' agreement that a ring must leave unexplained, at least and at most, and
# the z-score of that.
UNEXPLAINED, LEAST_SCORE = (0.5, 0.8), 2.5
# A group that experts back in this share of its disputes with the others is right, not a ring.
VINDICATED, LEAST_DISPUTES = 0.85, 3
# A group whose disputes go one way this often is strict or lenient, not a ring.
ONE_WAY = 0.9


def find_rings(
    problem: LabelProblem, candidates: Candidates, is_constant: Mask, tasks: Counts
) -> list[Ring]:
    """Going by `tasks`."""
    tasks = tasks[np.diff(problem.starts)[tasks] >= LEAST_ANSWERS]
    if len(tasks) < LEAST_TASKS:
        return []
    search, rings = _Search(problem, candidates, is_constant, tasks), list[Ring]()
    # One ring may hide another, so the search goes on without those that it has found.
    for turn in range(MOST_ROUNDS):
        found = list(search.round())
        rings += found
        if not found and (turn or len(problem.user) > FEW_ANSWERS):
            break
    return rings


class _Search:
    def __init__(
        self, problem: LabelProblem, candidates: Candidates, is_constant: Mask, tasks: Counts
    ) -> None:
        self._problem, self._candidates, self._tasks = problem, candidates, tasks
        # Users who always say the same agree with each other too, without copying.
        self._may_join = ~is_constant
        self._in_pairs = np.median(np.diff(problem.starts)[tasks]) < 3
        self._is_left = np.ones(problem.n_users, np.bool_)
        self._is_train = np.zeros(problem.n_tasks, np.bool_)
        self._is_train[tasks] = np.random.default_rng(0).random(len(tasks)) < 0.5
        label, is_open = candidates.label, candidates.is_open
        common = (np.bincount(label, candidates.votes) + 1) / (np.bincount(label) + 1)
        prior = np.where(np.repeat(is_open, candidates.sizes), 1, common[label])
        rivals = np.where(is_open, min(problem.n_labels, LARGEST_MENU), candidates.rivals)
        given = (problem.starts, problem.user, candidates.chosen, candidates.starts)
        self._votes = Ballots(*given, prior, float(rivals.mean()), self._may_join, self._is_left)

    def round(self) -> Iterator[Ring]:
        problem = self._problem
        self._is_train[self._tasks] ^= True
        rows = np.flatnonzero(self._is_train[problem.task] & self._is_left[problem.user])
        for member, tasks in propose(problem, self._candidates, rows, self._may_join, self._tasks):
            is_train = self._is_train[tasks]
            membership(self._votes, tasks[is_train], member)
            # A large ring may lead the search to the honest users, and be what is left over.
            rest = (1 - member) * (self._may_join & self._is_left)
            for side in (member, rest) if member.sum() > rest.sum() else (member,):
                if self._is_ring(side > 0.5, tasks[~is_train], tasks):
                    yield self._take(side)
                    break

    def _take(self, member: Floats) -> Ring:
        """Settle who belongs, on all their tasks, and leave them out from now on."""
        is_near = np.zeros(self._problem.n_tasks, np.bool_)
        is_near[self._problem.task[(member > 0.5)[self._problem.user]]] = True
        tasks = self._tasks[is_near[self._tasks]]
        log_odds = membership(self._votes, tasks, member)
        is_member = member > 0.5
        sides = self._sides(is_member, tasks)
        is_disputed = (sides.against(sides.others) & (self._in_pairs | (sides.members > 1)))[
            sides.chosen
        ]
        disputed = np.bincount(sides.user[is_disputed], minlength=len(member))
        self._is_left[is_member] = False
        return Ring(np.flatnonzero(is_member), log_odds[is_member], disputed[is_member])

    def _sides(self, is_member: Mask, tasks: Counts) -> Sides:
        return Sides(self._problem, self._candidates, tasks, is_member, self._is_left & ~is_member)

    def _is_ring(self, is_member: Mask, held_out: Counts, tasks: Counts) -> bool:
        if is_member.sum() < 2 or not len(held_out):
            return False
        sides = self._sides(is_member, held_out)
        inside = sides.kappa(sides.members, None if self._in_pairs else sides.others)
        if inside.value < RING_KAPPA or not SIGNIFICANCE.above(
            inside.value, HONEST_KAPPA, inside.tasks
        ):
            return False
        # The search did not pick the others for agreeing, so they may be tested on all tasks.
        sides = self._sides(is_member, tasks)
        outside = usual = sides.kappa(sides.others, None)
        if self._in_pairs:
            explained = sides.kappa_across() ** 2 / inside.value
            # Agreement with nobody to go against is easier, so it must be nearly exact.
            if inside.value < PAIR_KAPPA or explained > (1 - UNEXPLAINED[0]) * usual.value:
                return False
        else:
            outside = sides.kappa(sides.others, sides.members)
        low, high = (part * usual.value for part in UNEXPLAINED)
        least = min(max(BOTH_KAPPAS - inside.value, low), high)
        won, disputes = sides.disputes()
        if outside.value < least or outside.score < LEAST_SCORE or sides.lean() > ONE_WAY:
            return False
        if disputes >= LEAST_DISPUTES and won >= VINDICATED * disputes:
            return False
        # Either side could be the ring. It is the one that never slips, or else the smaller.
        if (inside.value >= EXACT_KAPPA) != (outside.value >= EXACT_KAPPA):
            return inside.value >= EXACT_KAPPA
        n_users = self._is_left[np.unique(sides.user)].sum()
        if 2 * is_member.sum() >= n_users:
            return False
        # Spammers and a ring together can outnumber the honest. Then it is the tighter side.
        rival = np.where(is_member, 0.0, 0.5)
        membership(self._votes, tasks, rival)
        sides = Sides(self._problem, self._candidates, tasks, (rival > 0.5) & ~is_member, is_member)
        theirs = sides.kappa(sides.members, None if self._in_pairs else sides.others)
        is_tighter = theirs.value > inside.value and SIGNIFICANCE.above(
            theirs.value, HONEST_KAPPA, theirs.tasks
        )
        return bool(not is_tighter or 2 * (rival > 0.5).sum() > n_users)
