"""Answers that a user gives out of habit, whatever the task.

A user gives their favourite value with chance `h`, and otherwise answers in earnest. If that value
makes up a share `own` of their answers,

    P(in earnest | favourite) = 1 - h / own

Two things bound `h`. If others give the value to a share `usual` of the same tasks, then
`own = h + (1 - h) usual`. And `h` is at most how often the user gives it where the others are far
from it, which clears a precise user in a category whose truths are mostly one value.
"""

import numpy as np

from crowdmatch.kinds.numeric.models.problem import NumberProblem
from crowdmatch.kinds.numeric.models.scales import sample
from crowdmatch.kinds.numeric.models.ties import Ties
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.sums import ratio, totals

CLEAR = 2.5
"""Standard errors by which a user must give their favourite more often than others do."""
LEAST_TOTAL = 0.01
"""A task that has nothing but habits is still worth this much of an answer."""


def prior_weights(problem: NumberProblem, ties: Ties) -> Floats:
    """Per answer, the chance that it is no habit. It is never quite 0."""
    favourite = _modes(problem.user, problem.number, problem.n_users)
    if np.isnan(favourite).all():
        return np.ones(len(problem.number))
    low, high = np.quantile(sample(problem.number), [0.01, 0.99], method="nearest")
    sums = _compare(
        problem.starts,
        problem.user,
        problem.number,
        favourite,
        ties.starts,
        ties.number,
        ties.size,
        low,
        high,
    )
    answers, favourites, alike, distance, distance_of_favourites = sums.T
    own, usual = ratio(favourites, answers), ratio(alike, answers)
    habit = np.minimum(ratio(own - usual, 1 - usual), ratio(distance_of_favourites, distance))
    pooled = (own + usual) / 2
    clear = answers * (own - usual) > CLEAR * np.sqrt(2 * answers * pooled * (1 - pooled))
    earnest = np.maximum(1 - clear * ratio(habit, own), 1e-6)
    chance = np.where(problem.number == favourite[problem.user], earnest[problem.user], 1)
    total = totals(problem.task, chance, problem.n_tasks)
    return chance * (LEAST_TOTAL / np.clip(total, 1e-6, LEAST_TOTAL))[problem.task]


@kernel
def _modes(user: Codes, number: Floats, n_users: int) -> Floats:
    """Per user, the value that they repeat most, or NaN if no one value leads."""
    ends = np.cumsum(np.bincount(user, minlength=n_users))
    starts, grouped = ends.copy(), np.empty(len(user))
    for answer in range(len(user)):
        starts[user[answer]] -= 1
        grouped[starts[user[answer]]] = number[answer]
    modes = np.full(n_users, np.nan)
    for who in range(n_users):
        given = grouped[starts[who] : ends[who]]
        given.sort()
        run, longest = 1, 1
        for place in range(1, len(given)):
            run = run + 1 if given[place] == given[place - 1] else 1
            if run >= longest:
                modes[who], longest = given[place] if run > longest else np.nan, run
    return modes


@kernel
def _compare(
    starts: Counts,
    user: Codes,
    number: Floats,
    favourite: Floats,
    tie_starts: Counts,
    tie_number: Floats,
    tie_size: Counts,
    low: float,
    high: float,
) -> Floats:
    """Per user, five sums over the tasks that they share with others.

    They are of 1, of whether the user gave their favourite, of the share of others who gave it, of
    the squared distance of the others' mean from it, and of that where the user gave it. For
    distances the numbers are held between `low` and `high`, so that no typo decides.
    """
    extent = high - low if high > low else 1.0
    place = (np.clip(number, low, high) - low) / extent
    favourite_place = (np.clip(favourite, low, high) - low) / extent
    sums = np.zeros((len(favourite), 5))
    for task in range(len(starts) - 1):
        first, end = starts[task], starts[task + 1]
        others, total = end - first - 1, place[first:end].sum()
        given = tie_number[tie_starts[task] : tie_starts[task + 1]]
        for answer in range(first, end):
            who = user[answer]
            if not others or np.isnan(favourite[who]):
                continue
            own = number[answer] == favourite[who]
            tie = min(int(np.searchsorted(given, favourite[who])), len(given) - 1)
            alike = tie_size[tie_starts[task] + tie] * (given[tie] == favourite[who]) - own
            distance = ((total - place[answer]) / others - favourite_place[who]) ** 2
            sums[who, 0] += 1
            sums[who, 1] += own
            sums[who, 2] += alike / others
            sums[who, 3] += distance
            sums[who, 4] += distance * own
    return sums
