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
        ends[row] = _end(moments, starts[owner[row]], starts[owner[row] + 1], moment[row])
    return ends


@kernel
def _end(moments: Singles, low: int, high: int, moment: float) -> int:
    if moment >= 0:  # Tonight, which is after every row.
        return high
    return low + int(np.searchsorted(moments[low:high], moment))


@kernel
def weighted_means(starts: Counts, weight: Singles, values: Singles) -> Singles:
    """For each owner, over the values that are finite. NaN if none is."""
    means = np.empty(len(starts) - 1, np.float32)
    for owner in range(len(means)):
        total = weights = 0.0
        for row in range(starts[owner], starts[owner + 1]):
            if np.isfinite(values[row]):
                total, weights = total + weight[row] * values[row], weights + weight[row]
        means[owner] = total / weights
    return means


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
    visits: tuple[Codes, Singles],
    takes: tuple[Counts, Codes],
    slates: tuple[Counts, Codes],
    takers: tuple[Counts, Codes, Singles],
    n_users: int,
) -> tuple[Singles, Singles]:
    """For each task on a slate, how like the user its latest takers are, summed, and their number.

    This is user-based nearest neighbours. Over the tasks j that both u and v took,

        likeness(u, v) = sum_j 1 / sqrt(takers of j * tasks of u)
    """
    (user, moment), (past_starts, past_task), (starts, task) = visits, takes, slates
    taker_starts, taker, taker_moment = takers
    shared, touched = (
        np.zeros(n_users, np.float32),
        np.empty(TASKS_WALKED * TAKERS_WALKED, np.int32),
    )
    found, count = np.zeros(len(task), np.float32), np.empty(len(task), np.float32)
    for visit in range(len(user)):
        end, n_touched = past_starts[visit + 1], 0
        first = max(past_starts[visit], end - TASKS_WALKED)
        for past in past_task[first:end]:
            low = taker_starts[past]
            high = _end(taker_moment, low, taker_starts[past + 1], moment[visit])
            weight = np.float32(1 / np.sqrt((high - low) * (end - first)))
            for other in range(max(low, high - TAKERS_WALKED), high):
                shared[taker[other]] += weight
                touched[n_touched] = taker[other]
                n_touched += 1
        shared[user[visit]] = 0
        for pair in range(starts[visit], starts[visit + 1]):
            low = taker_starts[task[pair]]
            high = _end(taker_moment, low, taker_starts[task[pair] + 1], moment[visit])
            count[pair] = high - low
            for other in range(max(low, high - TAKERS_WALKED), high):
                found[pair] += shared[taker[other]]
        for other in touched[:n_touched]:
            shared[other] = 0
    return found, count
