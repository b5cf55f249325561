"""Share offers out. Users take turns to pick a task, and every pick raises that task's price.

Users read their lists from the top and stop when they have had enough, so the round of a pick is
its rank, and an early pick loads its task more than a late one. It is a greedy auction, where user
i picks the task j with the highest

    merit[i, j] - pressure * (a * P(the offers so far fill j) + b * load[j]) + bonuses
"""

import heapq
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
# Further down, where few read, a turn lengthens a list by this share. Else work is top squared.
SINGLE_PICKS = 50
GROWTH = 0.25


class Bids(NamedTuple):
    """User i's are `starts[i]:starts[i + 1]`. Without prices, they must come best first."""

    starts: Counts
    task: Codes
    category: Codes
    """Per task."""
    merit: Singles
    take_chance: Singles
    explores: Mask


class Bidders(NamedTuple):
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
    bids: Bids, users: Bidders, rounds: Rounds, needed: Floats, pressure: float
) -> tuple[Codes, Singles]:
    """For each candidate: its rank, or 0, and the chance that offering it brings an answer.

    `pressure` scales the prices. At 0 there are none. `merit` and `explores` are used up.
    """
    spread = pressure > 0
    starts, task, category, merit, take_chance, explores = bids
    rank, chance = np.zeros(len(task), np.int32), np.zeros(len(task), np.float32)
    offers, expected = np.zeros(len(needed)), np.zeros(len(needed))
    price, attention = np.zeros(len(needed), np.float32), users.delivery.copy()
    picked = np.empty(len(rounds.covering), np.int64)
    place, covering = 0, False
    while place < len(rounds.covering):
        if spread and (place == 0 or covering != rounds.covering[place]):
            covering = rounds.covering[place]
            for j in range(len(needed)):
                price[j] = _price(offers[j], expected[j], needed[j], covering, pressure)
        picks = 1 if place < SINGLE_PICKS else int(GROWTH * place)
        bonus = np.float32(BONUS_FOR_EXPLORING * rounds.exploring[place : place + picks].any())
        for user in users.turns:
            first, end = starts[user], starts[user + 1]
            count = min(picks, end - first - place, len(rounds.covering) - place)
            if count <= 0:
                continue
            if not (spread or users.wants_variety[user]):
                for number in range(count):
                    picked[number] = first + place + number
            elif count == 1:
                highest = np.float32(-np.inf)
                for pair in range(first, end):
                    gain = merit[pair] - price[task[pair]] + bonus * explores[pair]
                    if gain > highest:
                        picked[0], highest = pair, gain
            else:
                losses = [
                    (price[task[pair]] - merit[pair] - bonus * explores[pair], pair)
                    for pair in range(first, end)
                ]
                heapq.heapify(losses)
                for number in range(count):
                    picked[number] = heapq.heappop(losses)[1]
            for number in range(count):
                best = picked[number]
                j, take = task[best], take_chance[best]
                rank[best], chance[best] = place + number + 1, attention[user] * take
                merit[best] = -np.inf
                attention[user] *= 1 - take / users.pace[user]
                if explores[best] or (users.wants_variety[user] and number == 0):
                    for pair in range(first, end):
                        if category[task[pair]] == category[j]:
                            merit[pair] -= PRICE_OF_REPEATING * users.wants_variety[user]
                            explores[pair] = False
                if spread:
                    offers[j] += 1
                    expected[j] += chance[best]
                    price[j] = _price(offers[j], expected[j], needed[j], covering, pressure)
        place += picks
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
