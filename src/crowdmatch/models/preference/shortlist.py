"""Which pairs of users and tasks deserve a close look, given a rough score for all of them.

The score has a row per user and a column per task, and is negative where a pair is ruled out.
Each function marks its choices in `listed`, which has the same shape.
"""

import numpy as np

from crowdmatch.models.arrays import Counts, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.records import Singles


def list_favourites(score: Singles, count: int) -> Mask:
    """Each user's best tasks."""
    if count >= score.shape[1]:
        return score >= 0
    least = np.partition(score, -count, axis=1)[:, -count].clip(min=0)
    return _list_from(score, least, count)


@kernel
def _list_from(score: Singles, least: Singles, count: int) -> Mask:
    listed = np.zeros(score.shape, np.bool_)
    for user in range(len(score)):
        row, marks, room = score[user], listed[user], count
        for task in range(len(row)):
            marks[task] = row[task] > least[user]
            room -= marks[task]
        # Users with ties start at different places, so that they do not all get the same tasks.
        task = user * len(row) // len(score)
        for _ in range(len(row)):
            if room == 0:
                break
            if row[task] == least[user]:
                marks[task] = True
                room -= 1
            task = task + 1 if task + 1 < len(row) else 0
    return listed


@kernel
def list_suitors(score: Singles, listed: Mask, tasks: Counts, most_per_user: int) -> None:
    """Each task in turn picks its best user who has room, so that unloved tasks get seen too."""
    picks = np.zeros(len(score), np.int64)
    for task in tasks:
        best, highest = -1, np.float32(-0.5)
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
def list_best_within(score: Singles, listed: Mask, user: Counts, low: Counts, high: Counts) -> None:
    """For each request, the user's best task in `low:high` that is not yet listed."""
    for request in range(len(user)):
        row, marks = score[user[request]], listed[user[request]]
        best, highest = -1, np.float32(-0.5)
        for task in range(low[request], high[request]):
            if row[task] > highest and not marks[task]:
                best, highest = task, row[task]
        if best >= 0:
            marks[best] = True
