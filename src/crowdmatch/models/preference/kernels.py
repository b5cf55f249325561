"""The loops over users' and tasks' pasts that array operations cannot express."""

import numpy as np

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import Singles

# A walk looks at this many of a user's latest tasks, and of each task's latest takers.
TASKS_WALKED = 40
TAKERS_WALKED = 40


@kernel
def count_before(starts: Counts, moments: Singles, owner: Codes, moment: Singles) -> Counts:
    """For each owner, where its rows from the given moment on begin."""
    ends = np.empty(len(owner), np.int64)
    for row in range(len(owner)):
        low, high = starts[owner[row]], starts[owner[row] + 1]
        if low < high and moments[high - 1] < moment[row]:
            low = high
        while low < high:
            middle = (low + high) // 2
            if moments[middle] < moment[row]:
                low = middle + 1
            else:
                high = middle
        ends[row] = low
    return ends


@kernel
def tally(
    past_starts: Counts, past_key: Codes, weight: Singles, starts: Counts, key: Codes, n_keys: int
) -> Singles:
    """For each task on a slate, the weight of the visit's past rows that share its key."""
    totals = np.zeros(n_keys, np.float32)
    found = np.empty(len(key), np.float32)
    for visit in range(len(starts) - 1):
        for row in range(past_starts[visit], past_starts[visit + 1]):
            totals[past_key[row]] += weight[row]
        for pair in range(starts[visit], starts[visit + 1]):
            found[pair] = totals[key[pair]]
        for row in range(past_starts[visit], past_starts[visit + 1]):
            totals[past_key[row]] = 0
    return found


@kernel
def nearest_km(past_starts: Counts, past_place: Singles, starts: Counts, place: Singles) -> Singles:
    """For each task on a slate, how far it is from the nearest of the user's latest tasks."""
    nearest = np.empty(place.shape[1], np.float32)
    for visit in range(len(starts) - 1):
        end = past_starts[visit + 1]
        for pair in range(starts[visit], starts[visit + 1]):
            x, y, z = place[0, pair], place[1, pair], place[2, pair]
            least = np.float32(np.inf)
            for row in range(max(past_starts[visit], end - TASKS_WALKED), end):
                dx, dy, dz = past_place[0, row] - x, past_place[1, row] - y, past_place[2, row] - z
                squared = dx * dx + dy * dy + dz * dz
                least = squared if squared < least else least
            nearest[pair] = np.sqrt(least) if least < np.inf else np.nan
    return nearest


@kernel
def likeness_of_takers(
    user: Codes,
    past_starts: Counts,
    past_takers: Counts,
    starts: Counts,
    takers: Counts,
    taker: Codes,
    n_users: int,
) -> Singles:
    """For each task on a slate, how like the user its latest takers are, summed.

    Two users are alike by the tasks that both took, where a crowded task counts for less.
    `past_takers` and `takers` hold ranges within `taker`.
    """
    shared = np.zeros(n_users, np.float32)
    found = np.zeros(takers.shape[1], np.float32)
    for visit in range(len(user)):
        end = past_starts[visit + 1]
        first = max(past_starts[visit], end - TASKS_WALKED)
        for row in range(first, end):
            low, high = past_takers[0, row], past_takers[1, row]
            weight = np.float32(1 / np.sqrt((high - low) * (end - first)))
            for other in range(max(low, high - TAKERS_WALKED), high):
                shared[taker[other]] += weight
        shared[user[visit]] = 0
        for pair in range(starts[visit], starts[visit + 1]):
            low, high = takers[0, pair], takers[1, pair]
            for other in range(max(low, high - TAKERS_WALKED), high):
                found[pair] += shared[taker[other]]
        for row in range(first, end):
            low, high = past_takers[0, row], past_takers[1, row]
            for other in range(max(low, high - TAKERS_WALKED), high):
                shared[taker[other]] = 0
    return found
