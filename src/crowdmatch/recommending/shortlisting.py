"""Narrow the open tasks down to a few dozen per user, without holding every pair."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.preference import shortlist
from crowdmatch.models.preference.dataset import Singles, starts_of
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.models.preference.score_rules import combine
from crowdmatch.recommending.plan import Plan
from crowdmatch.settings import Settings

# What a night spends on close looks and on rough ones. A small platform gets close looks at all
# pairs, and a large one gets the fewest that still make good lists.
PAIRS_RANKED = 2_000_000
PAIRS_RETRIEVED = 100_000_000
SPARE_FAVOURITES = 20
SHELF_SIZES = (12_000, 100_000)
SHARE_OF_SHELF_FOR_HITS = 0.25
TASKS_PER_EXPLORED_CATEGORY = 2


@dataclass(frozen=True, eq=False)
class Shortlister:
    """A group of users gets a rough score for a shelf of tasks: all, unless there are too many."""

    plan: Plan
    settings: Settings
    deck: Codes
    """The open tasks, shuffled. Groups are dealt them in turn, so each task comes up."""
    hits: Codes
    """The tasks that are on every shelf, for their wide appeal."""
    shelf_size: int

    @classmethod
    def of(cls, plan: Plan, settings: Settings) -> Self:
        tasks = np.flatnonzero(plan.tasks["open"].to_numpy()).astype(np.int32)
        hits = deck = plan.random(settings, "deck").permutation(tasks)
        size = int(np.clip(PAIRS_RETRIEVED // len(plan.users.ids), *SHELF_SIZES))
        size = min(max(size, 2 * settings.top), len(deck))
        if size < len(deck):
            count = int(size * SHARE_OF_SHELF_FOR_HITS)
            hits = deck[np.argpartition(-plan.model.popularity()[deck], count)[:count]]
        return cls(plan, settings, deck, np.sort(hits), size)

    def candidates(self, habits: Habits) -> tuple[Pairs, Mask]:
        """Each user's favourites, the tasks that picked them, and some from other categories.

        Also which pairs explore a category.
        """
        users = habits.visits.user
        plan, top = self.plan, min(self.settings.top, len(self.deck))
        hand = self._deal(users[0] * top, len(users) * top)
        shelf = self._shelf(users[0] * top, len(hand))
        category = plan.tasks["category"].to_numpy()[shelf]
        bounds = starts_of(category, len(plan.categories))
        score = self._rough_scores(habits, shelf, bounds)
        sought, explored = self._other_categories(users, on_offer=np.diff(bounds) > 0)
        favourites = max(top + SPARE_FAVOURITES, PAIRS_RANKED // len(plan.users.ids))
        if favourites >= len(shelf):
            listed = score > shortlist.RULED_OUT
        else:
            listed = shortlist.favourites(score, favourites)
            shortlist.add_best_by_category(score, listed, sought, bounds)
            if self.settings.spread:
                shortlist.add_suitors(score, listed, np.searchsorted(shelf, hand), top)
        row, column = np.unravel_index(np.flatnonzero(listed), listed.shape)
        return Pairs(habits, row.astype(np.int32), shelf[column]), explored[row, category[column]]

    def _deal(self, first: int, count: int) -> Codes:
        return self.deck.take(int(first) + np.arange(count), mode="wrap")

    def _shelf(self, first: int, dealt: int) -> Codes:
        """In order of task, and so of category."""
        if len(self.hits) == len(self.deck):
            return self.hits
        others = self._deal(first, max(self.shelf_size - len(self.hits), dealt))
        return np.unique(np.concatenate([self.hits, others]))

    def _rough_scores(self, habits: Habits, shelf: Codes, bounds: Counts) -> Singles:
        plan, users = self.plan, habits.visits.user
        reliability = plan.users.reliability[users].astype(np.float32).repeat(np.diff(bounds), 1)
        score = combine(plan.model.rough_scores(habits, shelf), reliability, self.settings)
        score[~plan.allowed(habits, shelf, self.settings)] = shortlist.RULED_OUT
        return score

    def _other_categories(self, users: Codes, on_offer: Mask) -> tuple[Counts, Mask]:
        """Per user and category: how many tasks to seek there, and whether it is explored."""
        crowd, settings = self.plan.users, self.settings
        rng = self.plan.random(settings, "categories", users[0])
        luck = rng.random((len(users), len(on_offer)))
        untried = crowd.imputed[users] & ~crowd.tried[users] & on_offer
        explored = _luckiest(untried, luck, settings.explored_categories)
        varied = _luckiest(crowd.stranger[users, None] & on_offer, luck, settings.top)
        each = -(-settings.top // max(int(on_offer.sum()), 1))
        return np.maximum(each * varied, TASKS_PER_EXPLORED_CATEGORY * explored), explored


def _luckiest(eligible: Mask, luck: Floats, count: int) -> Mask:
    """Up to `count` of each row's eligible cells."""
    if count >= eligible.shape[1]:
        return eligible
    ticket = np.where(eligible, luck, np.inf)
    chosen: Mask = ticket < np.partition(ticket, count, axis=1)[:, count, None]
    return chosen
