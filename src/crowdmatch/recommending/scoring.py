"""The second step: for a block of users, shortlist the open tasks and judge each pair closely."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts, Mask
from crowdmatch.models.preference.records import Singles, starts_of
from crowdmatch.models.preference.shortlist import list_best_within, list_favourites, list_suitors
from crowdmatch.recommending.plan import Plan
from crowdmatch.settings import Settings

# What a night spends on close looks and on rough ones. A small platform gets close looks at all
# pairs, and a large one gets the least that still makes good lists.
PAIRS_JUDGED = 2_000_000
PAIRS_SKETCHED = 100_000_000
SPARE_FAVOURITES = 20
TASKS_SKETCHED = (12_000, 100_000)
USERS_AT_ONCE = 128
PAIRS_AT_ONCE = 65_536


@dataclass(frozen=True, eq=False)
class ScoredBlock:
    candidates: pl.DataFrame
    """In order of user and slot: user, slot, preference, take_chance, cause and `explores`."""
    by_category: Singles
    """Preference, with a row per user and a column per category."""


def combine(preference: np.ndarray, reliability: np.ndarray, settings: Settings) -> np.ndarray:
    """The score. `constrained` ranks by preference, once the unreliable are ruled out."""
    if settings.score == "linear":
        return settings.gamma * preference + (1 - settings.gamma) * reliability
    return preference * reliability if settings.score == "product" else preference


def score_block(plan: Plan, block: range, settings: Settings) -> ScoredBlock:
    users = np.asarray(block, dtype=np.int32)
    lister = Shortlister.of(plan, settings)
    pairs = pl.concat(
        lister.shortlist(users[first : first + USERS_AT_ONCE])
        for first in range(0, len(users), USERS_AT_ONCE)
    )
    candidates = pl.concat(_judge(plan, part) for part in _parts(pairs))
    return ScoredBlock(candidates, plan.model.by_category(plan.visits[users]))


def _parts(pairs: pl.DataFrame) -> list[pl.DataFrame]:
    return list(pairs.iter_slices(PAIRS_AT_ONCE)) or [pairs]


def _judge(plan: Plan, pairs: pl.DataFrame) -> pl.DataFrame:
    users, visit = np.unique(pairs["user"].to_numpy(), return_inverse=True)
    judged = plan.model.judge(plan.visits[users], visit.astype(np.int32), pairs["slot"].to_numpy())
    return pairs.with_columns(
        preference=judged.preference, take_chance=judged.take_chance, cause=judged.cause
    )


@dataclass(frozen=True, eq=False)
class Shortlister:
    plan: Plan
    settings: Settings
    deck: Codes
    """The open tasks' slots, shuffled. Users are dealt them in turn."""
    hits: Codes
    """The slots with the widest appeal."""
    shelf_size: int

    @classmethod
    def of(cls, plan: Plan, settings: Settings) -> "Shortlister":
        slots = np.flatnonzero(plan.tasks["open"].to_numpy()).astype(np.int32)
        deck = plan.random(settings, "deck").permutation(slots)
        size = int(np.clip(PAIRS_SKETCHED // len(plan.crowd.ids), *TASKS_SKETCHED))
        size = max(size, 2 * settings.top)
        hits = deck
        if len(deck) > size:
            hits = deck[np.argpartition(-plan.model.appeal()[deck], size // 4)[: size // 4]]
        return cls(plan, settings, deck, hits, size)

    def shortlist(self, users: Codes) -> pl.DataFrame:
        """Each user's favourites, the tasks that picked them, and some from other categories."""
        plan, settings = self.plan, self.settings
        hand = self._deal(users, len(users) * settings.top)
        shelf = np.union1d(self.hits, self._deal(users, self.shelf_size - len(self.hits)))
        if len(self.deck) <= self.shelf_size:
            shelf = np.sort(self.deck)
        else:
            shelf = np.union1d(shelf, hand)
        category = plan.tasks["category"].to_numpy()[shelf]
        bounds = starts_of(category, len(plan.categories))
        score = self._rough_scores(users, shelf, bounds)
        favourites = max(settings.top + SPARE_FAVOURITES, PAIRS_JUDGED // len(plan.crowd.ids))
        listed = list_favourites(score, favourites)
        sought, explored = self._other_categories(users, np.diff(bounds) > 0)
        if favourites < len(shelf):
            if settings.spread:
                list_suitors(score, listed, np.searchsorted(shelf, hand), settings.top)
            row, column = np.divmod(
                np.repeat(np.arange(sought.size), sought.ravel()), sought.shape[1]
            )
            list_best_within(score, listed, row, bounds[column], bounds[column + 1])
        row, column = np.divmod(np.flatnonzero(listed), max(len(shelf), 1))
        return pl.DataFrame(
            {"user": users[row], "slot": shelf[column], "explores": explored[row, category[column]]}
        )

    def _deal(self, users: Codes, count: int) -> Codes:
        """The next tasks of the deck, going round, from where the users before left off."""
        if not len(self.deck):
            return self.deck
        turns = int(users[0]) * self.settings.top + np.arange(max(count, 0))
        return self.deck[turns % len(self.deck)]

    def _rough_scores(self, users: Codes, shelf: Codes, bounds: Counts) -> Singles:
        plan = self.plan
        if not len(shelf):
            return np.empty((len(users), 0), np.float32)
        reliability = plan.crowd.reliability[users].astype(np.float32).repeat(np.diff(bounds), 1)
        score = combine(plan.model.sketch(plan.visits[users], shelf), reliability, self.settings)
        score[~plan.allowed(users, shelf, self.settings)] = -1
        return score

    def _other_categories(self, users: Codes, on_offer: Mask) -> tuple[Counts, Mask]:
        """Per user and category: how many tasks to seek there, and whether it is explored."""
        crowd, settings = self.plan.crowd, self.settings
        luck = self.plan.random(settings, "categories", users[0]).random(
            (len(users), len(on_offer))
        )
        untried = crowd.imputed[users] & ~crowd.tried[users] & on_offer
        quota = int(settings.top * settings.exploration / 2) if settings.spread else 0
        explored = _luckiest(untried, luck, quota)
        varied = _luckiest(crowd.new[users, None] & on_offer, luck, settings.top)
        each = -(-settings.top // max(int(on_offer.sum()), 1))
        return np.maximum(each * varied, 2 * explored), explored


def _luckiest(eligible: Mask, luck: np.ndarray, count: int) -> Mask:
    """Up to `count` of each row's eligible cells."""
    if count >= eligible.shape[1]:
        return eligible
    ticket = np.where(eligible, luck, np.inf)
    chosen: Mask = ticket < np.partition(ticket, count, axis=1)[:, count, None]
    return chosen
