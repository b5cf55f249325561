"""Share offers out. Users take turns to pick a task, and every pick raises that task's price.

Users read their lists from the top and stop when they have had enough, so the round of a pick is
its rank, and an early pick loads its task more than a late one.
"""

from typing import NamedTuple

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import Singles

# All in units of score, and the bonuses outweigh any difference in merit.
PRICE_WHEN_FULL = 0.5
PRICE_OF_OVERLOAD = 0.12
PRICE_OF_REPEATING = 0.5
BONUS_WHILE_SHORT = 4.0
BONUS_FOR_EXPLORING = 10.0
# Even an offer that nobody will read loads its task a little, which evens out the ends of lists.
LEAST_LOAD = 0.01
# With this factor the logistic function is close to the normal distribution's.
LOGISTIC_AS_NORMAL = 1.7


class Shortlists(NamedTuple):
    """User i's are `starts[i]:starts[i + 1]`. Without spreading, they must come best first."""

    starts: Counts
    task: Codes
    category: Codes
    merit: Singles
    take_chance: Singles
    explores: Mask


class Pickers(NamedTuple):
    turns: Codes
    """The users, in the order in which they pick."""
    delivery: Singles
    """The chance of coming tomorrow and finishing what is taken."""
    pace: Singles
    """Tasks taken on such a day, at least 1."""
    wants_variety: Mask


class Rounds(NamedTuple):
    """One item for each rank."""

    exploring: Mask
    """A candidate that `explores` comes first."""
    covering: Mask
    """A task with fewer offers than it needs answers comes first, as it could never be filled."""


@kernel
def allocate(
    shortlists: Shortlists, users: Pickers, rounds: Rounds, needed: Floats, pressure: float
) -> tuple[Codes, Singles]:
    """For each candidate: its rank, or 0, and the chance that offering it brings an answer.

    `pressure` scales the prices. At 0 there is no spreading.
    """
    spread = pressure > 0
    task, category = shortlists.task, shortlists.category
    merit, explores = shortlists.merit.copy(), shortlists.explores.copy()
    rank, chance = np.zeros(len(task), np.int32), np.zeros(len(task), np.float32)
    offers, expected = np.zeros(len(needed)), np.zeros(len(needed))
    price, attention = np.zeros(len(needed), np.float32), users.delivery.copy()
    for place in range(len(rounds.covering)):
        covering = rounds.covering[place]
        if spread and (place == 0 or covering != rounds.covering[place - 1]):
            for j in range(len(needed)):
                price[j] = _price(offers[j], expected[j], needed[j], covering, pressure)
        bonus = np.float32(BONUS_FOR_EXPLORING * rounds.exploring[place])
        for user in users.turns:
            first, end = shortlists.starts[user], shortlists.starts[user + 1]
            if first + place >= end:
                continue
            best, highest = first + place, np.float32(-np.inf)
            if spread or users.wants_variety[user]:
                for pair in range(first, end):
                    gain = merit[pair] - price[task[pair]] + bonus * explores[pair]
                    if gain > highest:
                        best, highest = pair, gain
            j, take = task[best], shortlists.take_chance[best]
            rank[best], chance[best], merit[best] = place + 1, attention[user] * take, -np.inf
            attention[user] *= 1 - take / users.pace[user]
            if users.wants_variety[user] or explores[best]:
                for pair in range(first, end):
                    if category[pair] == category[best]:
                        merit[pair] -= PRICE_OF_REPEATING * users.wants_variety[user]
                        explores[pair] = False
            if spread:
                offers[j] += 1
                expected[j] += chance[best]
                price[j] = _price(offers[j], expected[j], needed[j], covering, pressure)
    return rank, chance


@kernel
def _price(offers: float, expected: float, needed: float, covering: bool, pressure: float) -> float:
    """Mostly the chance that the offers so far fill the task, taking their answers as Poisson."""
    surplus = (expected - needed + 0.5) / np.sqrt(expected + 0.1)
    full: float = 1 / (1 + np.exp(-LOGISTIC_AS_NORMAL * surplus))
    overload = (expected + LEAST_LOAD * offers) / (needed + 1)
    short = covering and offers < needed
    price = PRICE_WHEN_FULL * full + PRICE_OF_OVERLOAD * overload
    return pressure * price - BONUS_WHILE_SHORT * short
