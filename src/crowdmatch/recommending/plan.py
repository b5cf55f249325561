"""The first step: all that scoring needs, with preference learnt from the snapshot."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.preference.dataset import Catalogue, Singles, Visits
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.hybrid import HybridPreference
from crowdmatch.models.preference.interface import PreferenceModel
from crowdmatch.models.preference.pair_features import base_of, task_features
from crowdmatch.models.preference.places import ground_km
from crowdmatch.models.preference.ranker import LearntPreference
from crowdmatch.recommending.interactions import Past, uptake
from crowdmatch.recommending.open_tasks import offerable_tasks
from crowdmatch.recommending.task_features import catalogue_of
from crowdmatch.recommending.training_set import Replay
from crowdmatch.recommending.user_features import Crowd
from crowdmatch.settings import Settings
from crowdmatch.staging.snapshot import Snapshot

USERS_PER_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Plan:
    at: datetime
    categories: pl.Series
    crowd: Crowd
    visits: Visits
    """Every user, tonight."""
    tasks: pl.DataFrame
    """See `offerable_tasks`."""
    places: Singles
    """Per slot."""
    origins: Singles
    """Per user, where `max_distance_km` is measured from."""
    done: csr_array
    """Users by slots."""
    model: PreferenceModel

    @property
    def blocks(self) -> list[range]:
        """The user codes of each call to `score_block`."""
        users = range(len(self.crowd.ids))
        return [users[first : first + USERS_PER_BLOCK] for first in users[::USERS_PER_BLOCK]]

    def allowed(self, user: Codes, slot: Codes, settings: Settings) -> Mask:
        """Which of these users, by row, may be offered which of these tasks, by column."""
        allowed: Mask = ~self.done[user][:, slot].toarray()
        allowed[self.crowd.barred[user]] = False
        if settings.required_reliability:
            reliable = self.crowd.reliability[user] >= settings.required_reliability
            allowed &= reliable[:, self.tasks["category"].to_numpy()[slot]]
        if settings.max_distance_km:
            km = ground_km(self.origins[:, user, None], self.places[:, None, slot])
            allowed &= ~(km > settings.max_distance_km)
        return allowed

    def random(self, settings: Settings, purpose: str, part: int = 0) -> np.random.Generator:
        """A stream of its own for each purpose, and other draws each night."""
        return np.random.default_rng([settings.seed, self.at.toordinal(), part, *purpose.encode()])


def plan_offers(
    snapshot: Snapshot,
    reliability: pl.DataFrame | None,
    truths: pl.DataFrame | None,
    settings: Settings,
) -> Plan:
    """`reliability` may lack pairs, and every column but user_id, category and reliability."""
    past, catalogue = Past.of(snapshot, settings), catalogue_of(snapshot)
    offerable = offerable_tasks(snapshot, past, truths)
    tasks, n_users = offerable["task"].to_numpy(writable=True), snapshot.users.height
    visits = past.visits(np.arange(n_users, dtype=np.int32), np.zeros(n_users, np.float32))
    return Plan(
        at=snapshot.at,
        categories=snapshot.categories,
        crowd=Crowd.of(snapshot, past.history, reliability),
        visits=visits,
        tasks=offerable,
        places=catalogue.place.take(tasks, axis=1),
        origins=_origins(visits, past, catalogue) if settings.max_distance_km else visits.home,
        done=_done(past, tasks),
        model=_learn(past, catalogue, visits, offerable, settings),
    )


def _learn(
    past: Past, catalogue: Catalogue, visits: Visits, offerable: pl.DataFrame, settings: Settings
) -> PreferenceModel:
    tasks = offerable["task"].to_numpy(writable=True)
    if settings.preference == "hybrid":
        return HybridPreference.fit(
            past.history, catalogue, _origins(visits, past, catalogue), tasks, settings
        )
    tonight = np.zeros(len(tasks), np.float32)
    of_task = task_features(
        catalogue, tasks, tonight, uptake(past.matrix, tasks, tonight, settings)
    )
    examples = Replay(past, catalogue, settings).examples()
    model = LearntPreference.fit(
        past.history, catalogue, tasks, of_task, examples.columns, examples.taken, settings.seed
    )
    open_slots = np.flatnonzero(offerable["open"].to_numpy()).astype(np.int32)
    return model.centred_on(visits, open_slots, settings.seed)


def _origins(visits: Visits, past: Past, catalogue: Catalogue) -> Singles:
    return base_of(Habits.at(visits, past.history).takes, catalogue)


def _done(past: Past, tasks: Codes) -> csr_array:
    slot_of = np.full(past.progress.height, -1, np.int32)
    slot_of[tasks] = np.arange(len(tasks))
    slot = slot_of[past.history.task]
    rows = np.flatnonzero((slot >= 0) & past.matrix["finished"].is_not_null().to_numpy())
    cells = (past.matrix["user"].to_numpy()[rows], slot[rows])
    return csr_array((np.ones(len(rows), dtype=bool), cells), (past.history.n_users, len(tasks)))
