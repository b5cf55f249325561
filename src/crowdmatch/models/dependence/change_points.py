"""Find users whose good record turned bad, as when an account is sold or a sensor breaks.

Each answer is held against the other answers to its task, so that harder tasks accuse nobody. A
user's answers are cut at the time that best parts good from bad, and the cut must pass a
likelihood-ratio test that allows for every user and time having been tried.

    log ratio = sum over both sides of answers * KL(mean credit, what it would be without a change)
"""

from datetime import UTC, datetime

import numpy as np
from scipy.special import rel_entr

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import Finding, Problem
from crowdmatch.models.sums import ratio, totals
from crowdmatch.models.users.significance import EDGE, Bonferroni

LEAST_ANSWERS = 10
"""On each side of a change."""
MOST_WORTH = 1.5
# Neighbouring cuts are much alike, so all of a user's count as this many tests.
TESTS_A_USER = 5
# In credit: a good record is no further behind its peers than the first, a bad one is at least
# the second behind them, and the fall is at least the third.
GOOD_GAP, BAD_GAP, LEAST_FALL = 0.1, 0.1, 0.15


def find_changes(problem: Problem, time: Floats, credit: Floats) -> tuple[list[Finding], Mask]:
    """Also, per answer, that its user has changed since. `credit` is per answer, from 0 to 1."""
    others = np.diff(problem.starts)[problem.task] - 1
    rows = np.flatnonzero((others > 0) & ~np.isnan(time))
    theirs = totals(problem.task, credit, problem.n_tasks)[problem.task] - credit
    peers = theirs / np.maximum(others, 1)
    when, answers, own, usual = _best_cuts(rows, problem.user, problem.n_users, time, credit, peers)

    gap = own - usual
    pooled = (answers * gap).sum(axis=0) / np.maximum(answers.sum(axis=0), 1)
    unchanged, own = np.clip(usual + pooled, EDGE, 1 - EDGE), np.clip(own, 0, 1)
    surprise = answers * (rel_entr(own, unchanged) + rel_entr(1 - own, 1 - unchanged))
    # Graded credit varies less than right or wrong does, so an answer is worth more than a trial.
    mean, count = (answers * own).sum(axis=0), np.maximum(answers.sum(axis=0), 1)
    squares = totals(problem.user[rows], (credit - peers)[rows] ** 2, problem.n_users)
    worth = np.clip(ratio(mean * (1 - mean / count), squares), 1, MOST_WORTH)
    proven = (
        worth * surprise.sum(axis=0) > Bonferroni(tests=TESTS_A_USER * problem.n_users).threshold
    )
    turned_bad = (gap[0] > -GOOD_GAP) & (gap[1] < -BAD_GAP) & (gap[0] - gap[1] > LEAST_FALL)
    turned_bad &= own[0] - own[1] > LEAST_FALL  # Others who improve accuse nobody.
    changed, findings = proven & turned_bad, []
    for user in np.flatnonzero(changed).tolist():
        evidence = (
            f"Agreed with the crowd on {own[0, user]:.0%} of {answers[0, user]:,.0f} answers "
            f"before {datetime.fromtimestamp(when[user], UTC):%Y-%m-%d %H:%M} UTC and on "
            f"{own[1, user]:.0%} of {answers[1, user]:,.0f} since, where other users on the same "
            f"tasks got {usual[0, user]:.0%} and {usual[1, user]:.0%}."
        )
        findings.append(Finding(user, "changed", evidence))
    return findings, time < np.where(changed, when, -np.inf)[problem.user]


@kernel
def _best_cuts(
    rows: Counts, user: Codes, n_users: int, time: Floats, credit: Floats, peers: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Per user, the time of the cut, and on each side the answers and both mean credits."""
    ends = np.zeros(n_users + 1, np.int64)
    for row in rows:
        ends[user[row] + 1] += 1
    ends, record = np.cumsum(ends), np.empty((len(rows), 3))
    for row in rows:
        record[ends[user[row]]] = time[row], credit[row], peers[row]
        ends[user[row]] += 1
    when, found = np.zeros(n_users), np.zeros((3, 2, n_users))
    for who in range(n_users):
        mine = record[ends[who - 1] if who else 0 : ends[who]]
        if len(mine) < 2 * LEAST_ANSWERS:
            continue
        order, size = np.argsort(mine[:, 0]), len(mine)
        all_own, all_usual, own, usual, best = mine[:, 1].sum(), mine[:, 2].sum(), 0.0, 0.0, 0.0
        for cut in range(1, size - LEAST_ANSWERS + 1):
            own, usual = own + mine[order[cut - 1], 1], usual + mine[order[cut - 1], 2]
            lead = (own - usual - cut / size * (all_own - all_usual)) / np.sqrt(cut * (size - cut))
            is_between_times = mine[order[cut], 0] > mine[order[cut - 1], 0]
            if cut >= LEAST_ANSWERS and is_between_times and lead > best:
                best, when[who], later = lead, mine[order[cut], 0], size - cut
                found[:, 0, who] = float(cut), own / cut, usual / cut
                found[:, 1, who] = (
                    float(later),
                    (all_own - own) / later,
                    (all_usual - usual) / later,
                )
    return when, found[0], found[1], found[2]
