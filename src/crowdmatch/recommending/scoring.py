"""For a block of users, retrieve a few dozen open tasks each, and score each of those pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.preference import retrieval
from crowdmatch.models.preference.dataset import Singles, starts_of
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.settings import Settings

USERS_AT_ONCE = 128
REFUSALS_THAT_END_EXPLORING = 3

# What a night spends on ranking and on retrieval. A small platform has all pairs ranked,
# and a large one gets the fewest that still make good lists.
PAIRS_RANKED = 2_000_000
PAIRS_RETRIEVED = 100_000_000
SPARE_CANDIDATES = 20
POOL_SIZES = (12_000, 100_000)
POPULAR_SHARE_OF_POOL = 0.25
TASKS_PER_EXPLORED_CATEGORY = 2


@dataclass(frozen=True, eq=False)
class ScoredBlock:
    candidates: pl.DataFrame
    """In order of user and task: user, task, explores, preference, take_chance, in_time, cause."""
    by_category: Singles
    """Preference, with a row per user and a column per code of `TaskFeatures.category`."""


def score_block(fitted: Recommender, block: Sequence[int], settings: Settings) -> ScoredBlock:
    """`block` holds user codes in order, and at least one."""
    users, retriever = np.asarray(block, dtype=np.int32), Retriever.of(fitted, settings)
    candidates, by_category = [], []
    for group in np.split(users, range(USERS_AT_ONCE, len(users), USERS_AT_ONCE)):
        habits = fitted.habits(group)
        pairs, explores = retriever.candidates(habits)
        scores = vars(fitted.model.score(pairs))
        explores &= scores.pop("refusals") < REFUSALS_THAT_END_EXPLORING
        columns = {"user": group[pairs.visit], "task": pairs.task, "explores": explores}
        candidates.append(pl.DataFrame(columns | scores))
        by_category.append(fitted.model.by_category(habits))
    return ScoredBlock(pl.concat(candidates, rechunk=True), np.concatenate(by_category))


@dataclass(frozen=True, eq=False)
class Retriever:
    """A group of users gets a rough score for a pool of tasks: all, unless there are too many."""

    fitted: Recommender
    settings: Settings
    deck: Codes
    """The open tasks, shuffled. Groups are dealt them in turn, so each task comes up."""
    popular: Codes
    """The tasks that are in every pool."""
    pool_size: int

    @classmethod
    def of(cls, fitted: Recommender, settings: Settings) -> Self:
        tasks = np.flatnonzero(fitted.tasks["open"].to_numpy()).astype(np.int32)
        popular = deck = fitted.random(settings, "deck").permutation(tasks)
        size = int(np.clip(PAIRS_RETRIEVED // len(fitted.users.ids), *POOL_SIZES))
        size = min(max(size, 2 * settings.top), len(deck))
        if size < len(deck):
            count = int(size * POPULAR_SHARE_OF_POOL)
            popular = deck[np.argpartition(-fitted.model.popularity()[deck], count)[:count]]
        return cls(fitted, settings, deck, np.sort(popular), size)

    def candidates(self, habits: Habits) -> tuple[Pairs, Mask]:
        """Each user's best tasks, the tasks that picked them, and some from other categories.

        Also which pairs explore a category.
        """
        users = habits.visits.user
        fitted, top = self.fitted, min(self.settings.top, len(self.deck))
        hand = self._deal(users[0] * top, len(users) * top)
        pool = self._pool(users[0] * top, len(hand))
        category = fitted.tasks["category"].to_numpy()[pool]
        bounds = starts_of(category, len(fitted.categories))
        score = self._rough_scores(habits, pool, bounds)
        sought, explored = self._other_categories(users, on_offer=np.diff(bounds) > 0)
        count = max(top + SPARE_CANDIDATES, PAIRS_RANKED // len(fitted.users.ids))
        if count >= len(pool):
            listed = score > retrieval.RULED_OUT
        else:
            listed = retrieval.top_tasks(score, count)
            retrieval.add_best_by_category(score, listed, sought, bounds)
            if self.settings.spread:
                retrieval.add_best_users(score, listed, np.searchsorted(pool, hand), top)
        row, column = np.unravel_index(np.flatnonzero(listed), listed.shape)
        return Pairs(habits, row.astype(np.int32), pool[column]), explored[row, category[column]]

    def _deal(self, first: int, count: int) -> Codes:
        return self.deck.take(int(first) + np.arange(count), mode="wrap")

    def _pool(self, first: int, dealt: int) -> Codes:
        """In order of task, and so of category."""
        if len(self.popular) == len(self.deck):
            return self.popular
        others = self._deal(first, max(self.pool_size - len(self.popular), dealt))
        return np.unique(np.concatenate([self.popular, others]))

    def _rough_scores(self, habits: Habits, pool: Codes, bounds: Counts) -> Singles:
        fitted, users = self.fitted, habits.visits.user
        reliability = fitted.users.reliability[users].astype(np.float32).repeat(np.diff(bounds), 1)
        score = combine(fitted.model.rough_scores(habits, pool), reliability, self.settings)
        score[~fitted.allowed(habits, pool, self.settings)] = retrieval.RULED_OUT
        return score

    def _other_categories(self, users: Codes, on_offer: Mask) -> tuple[Counts, Mask]:
        """Per user and category: how many tasks to seek there, and whether it is explored."""
        known, settings = self.fitted.users, self.settings
        rng = self.fitted.random(settings, "categories", users[0])
        luck = rng.random((len(users), len(on_offer)))
        untried = known.imputed[users] & ~known.tried[users] & on_offer
        explored = _luckiest(untried, luck, settings.explored_categories)
        varied = _luckiest(known.stranger[users, None] & on_offer, luck, settings.top)
        each = -(-settings.top // max(int(on_offer.sum()), 1))
        return np.maximum(each * varied, TASKS_PER_EXPLORED_CATEGORY * explored), explored


def _luckiest(eligible: Mask, luck: Floats, count: int) -> Mask:
    """Up to `count` of each row's eligible cells."""
    if count >= eligible.shape[1]:
        return eligible
    ticket = np.where(eligible, luck, np.inf)
    chosen: Mask = ticket < np.partition(ticket, count, axis=1)[:, count, None]
    return chosen
