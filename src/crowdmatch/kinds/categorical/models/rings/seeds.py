"""Groups of users that may be rings, from which the search for rings starts."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.problem import Problem
from crowdmatch.models.sums import totals

# Large rings are sought in a sample of this many answers, or else this many for a typical user.
SAMPLE_ANSWERS, SAMPLE_PER_USER = 50_000, 20
# The z-score at which a user stands out, and the chance of being a member if so and if not.
OUTLIER_SCORE, LIKELY, UNLIKELY = 0.7, 0.95, 0.02
# Two users are linked if they were outvoted together this often, and in this share of the cases.
LEAST_TOGETHER, TOGETHER_SHARE = 4, 0.7
# Labels with more votes make no links, since their pairs grow with the square.
MOST_VOTES = 20


def propose(
    problem: Problem, candidates: Candidates, rows: Counts, may_join: Mask, tasks: Counts
) -> Iterator[tuple[Floats, Counts]]:
    """Going by the answers `rows`: each user's chance of being a member, and where to look."""
    if not len(rows):
        return
    user, chosen, task = problem.user[rows], candidates.chosen[rows], problem.task[rows]
    votes = totals(chosen, np.ones(len(chosen)), len(candidates.label))
    is_outvoted, seconds = ~candidates.plurality(votes)[chosen], votes[chosen] - 1
    together = is_outvoted & (seconds > 0)
    links = together & (seconds < MOST_VOTES) & may_join[user]
    for group in _linked(user, chosen, task, is_outvoted, links):
        member = np.zeros(problem.n_users)
        member[group] = 1
        yield member, np.flatnonzero(np.bincount(problem.task[(member > 0)[problem.user]]))

    answers = np.bincount(user, minlength=problem.n_users)
    typical = (answers**2).sum() / len(rows)
    stride = max(int(min(len(rows) / SAMPLE_ANSWERS, typical / SAMPLE_PER_USER)), 1)
    # A large ring is often outvoted as a block, or else carries the vote.
    for sign in (1.0 * together, seconds / np.diff(problem.starts)[task]):
        excess = totals(user, sign - sign.mean(), problem.n_users)
        stands_out = excess > OUTLIER_SCORE * sign.std() * np.sqrt(answers)
        yield np.where(stands_out, LIKELY, UNLIKELY), tasks[::stride]


def _linked(
    user: Codes, chosen: Codes, task: Codes, is_outvoted: Mask, links: Mask
) -> list[Counts]:
    """Groups joined by pairs who, when one of them is outvoted, mostly give the same answer."""

    def by_user(rows: Mask, column: Codes) -> sparse.csr_array:
        shape = (user.max() + 1, column.max() + 1)
        return sparse.csr_array((np.ones(rows.sum()), (user[rows], column[rows])), shape)

    if np.count_nonzero(np.bincount(user[links]) >= LEAST_TOGETHER) < 2:
        return []
    losers = by_user(links, chosen)
    pairs = sparse.triu(losers @ losers.T, 1).tocoo()
    often = pairs.data >= LEAST_TOGETHER
    if not often.any():
        return []
    left, right, count = pairs.row[often], pairs.col[often], pairs.data[often]
    is_paired = np.isin(user, np.append(left, right))
    cases = by_user(is_paired & is_outvoted, task) @ by_user(is_paired, task).T
    tight = 2 * count >= TOGETHER_SHARE * (cases[left, right] + cases[right, left])
    graph = sparse.csr_array((count[tight], (left[tight], right[tight])), pairs.shape)
    group = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(group == code) for code in np.flatnonzero(np.bincount(group) > 1)]
