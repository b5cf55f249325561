"""Share offers out. Users take turns to pick a task, and every pick raises that task's price."""

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.records import Singles

# Prices are in units of score. A task with fewer offers than it needs answers cannot be filled at
# all, so the jump when it has enough outweighs any difference in score.
PRICE_OF_ENOUGH_OFFERS = 2.0
PRICE_OF_LOAD = 0.3


@kernel
def draft(
    turns: Codes,
    starts: Counts,
    task: Codes,
    merit: Singles,
    novelty: Singles,
    chance: Singles,
    boredom: Singles,
    category: Codes,
    needed: Floats,
    top: int,
    spread: bool,
) -> Codes:
    """For each candidate, the round in which it was picked, from 1, or else 0.

    User i's candidates are `starts[i]:starts[i + 1]`. Each has a `merit`, a `chance` of bringing
    an answer, and a `novelty` that counts until the user has a task of its category. Each further
    one of a category costs the user's `boredom`.
    """
    worth, novelty = merit + novelty, novelty.copy()
    picked = np.zeros(len(task), np.int32)
    offers, expected = np.zeros(len(needed)), np.zeros(len(needed))
    price = np.zeros(len(needed), np.float32)
    for slot in range(len(needed)):
        price[slot] = _price(0.0, 0.0, needed[slot]) if spread else 0
    for round_number in range(1, top + 1):
        for user in turns:
            best, highest = -1, np.float32(-np.inf)
            for pair in range(starts[user], starts[user + 1]):
                gain = worth[pair] - price[task[pair]]
                if gain > highest:
                    best, highest = pair, gain
            if best < 0:
                continue
            picked[best], worth[best], slot = round_number, -np.inf, task[best]
            if boredom[user] > 0 or novelty[best] > 0:
                for pair in range(starts[user], starts[user + 1]):
                    if category[task[pair]] == category[slot]:
                        worth[pair] -= boredom[user] + novelty[pair]
                        novelty[pair] = 0
            if spread:
                offers[slot] += 1
                expected[slot] += chance[best]
                price[slot] = _price(offers[slot], expected[slot], needed[slot])
    return picked


@kernel
def _price(offers: float, expected: float, needed: float) -> float:
    load = (expected + 0.02 * offers) / (needed + 0.5)
    return PRICE_OF_ENOUGH_OFFERS * (offers >= needed) + PRICE_OF_LOAD * load
