"""The reduce step: learn preference from the window, and gather all that scoring needs."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.preference.dataset import Interactions, TaskFeatures, Visits, ground_km
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.hybrid import HybridPreference
from crowdmatch.models.preference.interface import PreferenceModel
from crowdmatch.models.preference.pair_features import Pairs, task_columns
from crowdmatch.models.preference.ranker import Ranker
from crowdmatch.recommending.interactions import Whereabouts, read_interactions
from crowdmatch.recommending.task_features import task_features
from crowdmatch.recommending.training_set import Replay
from crowdmatch.recommending.user_features import UserFeatures
from crowdmatch.recommending.window import Window, singles
from crowdmatch.settings import Settings
from crowdmatch.staging import Platform

USERS_PER_BLOCK = 2048
# Tonight's average pair is that of so many users, with so many tasks each.
USERS_PROBED, TASKS_PROBED = 256, 16


@dataclass(frozen=True, eq=False)
class Recommender:
    """Its bulk is NumPy arrays, which scoring never writes to. Codes are the `Window`'s."""

    at: datetime
    all_categories: pl.Series
    categories: pl.Series
    """Those of the window."""
    users: UserFeatures
    visits: Visits
    """Every user, tonight."""
    tasks: pl.DataFrame
    """`Window.offerable`."""
    features: TaskFeatures
    interactions: Interactions
    done: csr_array
    """Users by offerable tasks."""
    model: PreferenceModel

    @property
    def blocks(self) -> list[range]:
        """The user codes of each call to `score_block`."""
        users = range(len(self.users.ids))
        return [users[first : first + USERS_PER_BLOCK] for first in users[::USERS_PER_BLOCK]]

    def habits(self, users: Codes) -> Habits:
        return Habits.at(self.visits[users], self.interactions, self.features)

    def allowed(self, habits: Habits, task: Codes, settings: Settings) -> Mask:
        """Which of these users, by row, may be offered which of these tasks, by column."""
        user = habits.visits.user
        allowed: Mask = ~self.done[user][:, task].toarray()
        allowed[self.users.barred[user]] = False
        if settings.required_reliability:
            reliable = self.users.reliability[user] >= settings.required_reliability
            allowed &= reliable[:, self.features.category.code[task]]
        if settings.max_distance_km:
            km = ground_km(habits.base[:, :, None], self.features.place[:, None, task])
            allowed &= ~(km > settings.max_distance_km)
        return allowed

    def random(self, settings: Settings, purpose: str, part: int = 0) -> np.random.Generator:
        """A stream of its own for each purpose, and other draws each night."""
        return np.random.default_rng([settings.seed, self.at.toordinal(), part, *purpose.encode()])


def fit_recommender(
    platform: Platform, reliability: pl.LazyFrame | None, settings: Settings
) -> Recommender:
    """The partitions need the tables of `preference_matrix`, and `truths` for a task to be settled.

    `reliability` may lack pairs, and every column but user_id, category and reliability.
    """
    window, n_users = Window.of(platform), platform.users.height
    features, whereabouts = task_features(window), Whereabouts.of(platform, window)
    window = replace(window, tasks=window.tasks["takers", "ends"])  # Frees the other columns.
    interactions, done = read_interactions(window, n_users, settings.thread_count)
    users = UserFeatures.of(platform, window.categories, interactions, reliability)
    visits = whereabouts.visits(np.arange(n_users, dtype=np.int32), np.zeros(n_users, np.float32))
    model: PreferenceModel
    if settings.preference == "hybrid":
        bases = Habits.at(visits, interactions, features).base
        model = HybridPreference.fit(interactions, features, bases, settings)
    else:
        since = (window.start - window.at) / timedelta(days=1)
        replay = Replay(interactions, features, singles(window.tasks["ends"]), whereabouts, since)
        model = _fit_ranker(replay, visits, window.offerable["open"].to_numpy(), settings.seed)
    return Recommender(
        at=platform.at,
        all_categories=platform.categories,
        categories=platform.categories.gather(window.categories),
        users=users,
        visits=visits,
        tasks=window.offerable,
        features=features,
        interactions=interactions,
        done=done,
        model=model,
    )


def _fit_ranker(replay: Replay, visits: Visits, is_open: Mask, seed: int) -> Ranker:
    past, tasks = replay.interactions, replay.tasks
    offerable = np.arange(len(is_open), dtype=np.int32)
    of_task = task_columns(past, tasks, offerable, np.zeros(len(is_open), np.float32))
    model = Ranker.fit(*replay.training_set(seed), past.logs_browsing, tasks, of_task, seed)
    if not (len(visits) and is_open.any()):
        return model
    rng = np.random.default_rng(seed)
    users = rng.integers(len(visits), size=USERS_PROBED, dtype=np.int32)
    visit = np.arange(USERS_PROBED, dtype=np.int32).repeat(TASKS_PROBED)
    task = rng.choice(offerable[is_open], len(visit))
    return model.centred_on(Pairs(Habits.at(visits[users], past, tasks), visit, task))
