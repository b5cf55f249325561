"""Which pairs of users and tasks go on to the ranker, given a rough score for all of them.

The score has a row per user and a column per task. It is `RULED_OUT` or at least 0.
Choices are marked in `listed`, which has the same shape.
"""

import numpy as np

from crowdmatch.models.arrays import Counts, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import Singles

RULED_OUT = np.float32(-1)
RUN = 64


@kernel
def top_tasks(score: Singles, count: int) -> Mask:
    """Each user's best tasks, kept in a heap whose root is the worst of them."""
    n_users, n_tasks = score.shape
    listed = np.zeros(score.shape, np.bool_)
    for user in range(n_users):
        row = score[user]
        kept, worth = np.full(count, -1), np.full(count, RULED_OUT, np.float32)
        # Users start at different tasks, so that ties do not give them all the same list.
        first = user * n_tasks // n_users
        for low, high in ((first, n_tasks), (0, first)):
            for start in range(low, high, RUN):
                run, least, better = row[start : min(start + RUN, high)], worth[0], 0
                for task in range(len(run)):  # This loop is vectorised, and most runs end here.
                    better += run[task] > least
                for task in range(len(run) if better else 0):
                    if run[task] > worth[0]:
                        _replace_root(kept, worth, start + task, run[task])
        for task in kept:
            if task >= 0:
                listed[user, task] = True
    return listed


@kernel
def _replace_root(kept: Counts, worth: Singles, task: int, value: float) -> None:
    node, child = 0, 1
    while child < len(kept):
        child += child + 1 < len(kept) and worth[child + 1] < worth[child]
        if worth[child] >= value:
            break
        kept[node], worth[node] = kept[child], worth[child]
        node, child = child, 2 * child + 1
    kept[node], worth[node] = task, value


@kernel
def add_best_users(score: Singles, listed: Mask, tasks: Counts, most_per_user: int) -> None:
    """Each task in turn picks its best user who has room, so that unloved tasks get seen too."""
    picks = np.zeros(len(score), np.int64)
    for task in tasks:
        best, highest = -1, RULED_OUT
        for user in range(len(score)):
            if (
                score[user, task] > highest
                and picks[user] < most_per_user
                and not listed[user, task]
            ):
                best, highest = user, score[user, task]
        if best >= 0:
            listed[best, task] = True
            picks[best] += 1


@kernel
def add_best_by_category(score: Singles, listed: Mask, sought: Counts, bounds: Counts) -> None:
    """For user i, the best `sought[i, c]` tasks of `bounds[c]:bounds[c + 1]` not yet listed."""
    for user, category in np.ndindex(sought.shape):
        row, marks = score[user], listed[user]
        for _ in range(sought[user, category]):
            best, highest = -1, RULED_OUT
            for task in range(bounds[category], bounds[category + 1]):
                if row[task] > highest and not marks[task]:
                    best, highest = task, row[task]
            if best < 0:
                break
            marks[best] = True
