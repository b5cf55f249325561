"""URP's hybrid preference (Yang, Zheng, Tang, Wu and Chen).

    p_ij = eta * P_i(j) + (1 - eta) * u_ij

P_i is user i's own logistic classifier on time, place, distance, payment and category. u_ij is 1
for a task that was selected and 0.5 for one passed over; a biased matrix factorisation fills in
the rest. The paper assumes that browsing is logged. Where it is not, random tasks stand in for
those passed over, or both halves would be constant.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.preference.dataset import (
    Interactions,
    Singles,
    TaskFeatures,
    chord_km,
    owners_of,
    stable_order,
    starts_of,
)
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.interface import Cause, PairScores
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.settings import Settings

SELECTED, PASSED_OVER = 1.0, 0.5
FACTORS = 8
PASSES = 12
STEP = 0.05
SHRINKAGE = 0.02
# A category's preference is the mean over at most this many of its tasks.
TASKS_PER_CATEGORY = 32


@dataclass(frozen=True)
class HybridPreference:
    tasks: TaskFeatures
    origins: Singles
    content: Singles
    """Per task: 1, time of day as two numbers, place as three, and pay."""
    weights: Singles
    """Per user: for `content`, then for distance, then for each category."""
    user_factors: Singles
    task_factors: Singles
    """A rating is the product of two rows. The first two columns carry the biases."""
    ratings: csr_array
    samples: list[Codes]
    """Per category, some of its tasks."""
    eta: float

    @classmethod
    def fit(
        cls,
        interactions: Interactions,
        tasks: TaskFeatures,
        origins: Singles,
        settings: Settings,
    ) -> Self:
        rng = np.random.default_rng(settings.seed)
        n_users, n_tasks = interactions.n_users, interactions.n_tasks
        user, task = owners_of(interactions.starts), interactions.task
        taken = np.isfinite(interactions.taken)
        rating = np.where(taken, np.float32(SELECTED), np.float32(PASSED_OVER))
        ratings = csr_array((rating, (user, task)), (n_users, n_tasks))
        if not interactions.logs_browsing:
            task = np.concatenate(
                [task, rng.integers(n_tasks or 1, size=len(user), dtype=np.int32)]
            )
            user, taken = np.tile(user, 2), np.concatenate([taken, np.zeros_like(taken)])
        order = rng.permutation(len(user))
        user, task, taken = user[order], task[order], taken[order]

        content, category = _content(tasks), tasks.category
        weights = np.zeros((n_users, content.shape[1] + 1 + len(category.share)), np.float32)
        distance = _distance(origins.take(user, axis=1), tasks.place.take(task, axis=1))
        _fit_classifiers(weights, content, category.code, user, task, distance, taken)

        user_factors = 0.05 * rng.standard_normal((n_users, 2 + FACTORS), np.float32)
        task_factors = 0.05 * rng.standard_normal((n_tasks, 2 + FACTORS), np.float32)
        usual = PASSED_OVER + (SELECTED - PASSED_OVER) * interactions.take_rate / 2
        user_factors[:, :2] = (1, usual)
        task_factors[:, :2] = (0, 1)
        task_factors[np.bincount(task, minlength=n_tasks) == 0, 2:] = 0
        _fit_factors(user_factors, task_factors, user, task, taken)
        factors = user_factors, task_factors
        members = stable_order(category.code)
        ends = starts_of(category.code[members], len(category.share))[1:]
        samples = [
            task[:: -(-len(task) // TASKS_PER_CATEGORY)] for task in np.split(members, ends)[:-2]
        ]
        return cls(tasks, origins, content, weights, *factors, ratings, samples, settings.eta)

    def popularity(self) -> Singles:
        return self.task_factors[:, 0]

    def rough_scores(self, habits: Habits, task: Codes) -> Singles:
        return self._for_all(habits.visits.user, task)

    def score(self, pairs: Pairs) -> PairScores:
        user, task = pairs.habits.visits.user[pairs.visit], pairs.task
        chance = self._classify(user, task)
        known = self.ratings[user, task] if len(user) else chance
        causes = np.full(len(user), Cause.NONE, np.int8)
        preference = self._blend(chance, known, user, task)
        return PairScores(preference, chance, np.ones_like(chance), np.zeros_like(chance), causes)

    def by_category(self, habits: Habits) -> Singles:
        """A category without tasks gets what the users' biases alone give."""
        user = habits.visits.user
        rating = self.user_factors[user, 1].clip(PASSED_OVER, SELECTED)
        unknown = self.eta * expit(self.weights[user, 0]) + (1 - self.eta) * rating
        means = [self._for_all(user, task).mean(axis=1) for task in self.samples]
        return np.stack([*means, unknown], axis=1)

    def _for_all(self, user: Codes, task: Codes) -> Singles:
        known = self.ratings[user][:, task].toarray()
        return self._blend(
            self._classify(user[:, None], task[None]), known, user[:, None], task[None]
        )

    def _classify(self, user: Codes, task: Codes) -> Singles:
        n = self.content.shape[1]
        distance = _distance(self.origins[:, user], self.tasks.place[:, task])
        chance: Singles = expit(
            np.einsum("...k,...k->...", self.weights[user, :n], self.content[task])
            + self.weights[user, n] * distance
            + self.weights[user, n + 1 + self.tasks.category.code[task]]
        )
        return chance

    def _blend(self, chance: Singles, known: Singles, user: Codes, task: Codes) -> Singles:
        filled = np.einsum("...k,...k->...", self.user_factors[user], self.task_factors[task])
        rating = np.where(known > 0, known, filled.clip(PASSED_OVER, SELECTED))
        preference: Singles = self.eta * chance + (1 - self.eta) * rating
        return preference


def _content(tasks: TaskFeatures) -> Singles:
    angle = 2 * np.pi * tasks.opens
    place = np.ma.masked_invalid(tasks.place)
    centred = place - place.mean(axis=1, keepdims=True)
    scaled = (centred / (centred.std() + 1)).filled(0)
    columns = [np.ones_like(angle), np.sin(angle), np.cos(angle), *scaled, tasks.pay]
    return np.nan_to_num(np.stack(columns, axis=1, dtype=np.float32))


def _distance(here: Singles, there: Singles) -> Singles:
    return np.nan_to_num(np.log1p(chord_km(here, there)))


@kernel
def _fit_classifiers(
    weights: Singles,
    content: Singles,
    category: Codes,
    user: Codes,
    task: Codes,
    distance: Singles,
    taken: Mask,
) -> None:
    """Stochastic gradient descent on each user's log loss, with a ridge penalty."""
    n = content.shape[1]
    for done in range(PASSES):
        step = 4 * STEP / (1 + done)
        for row in range(len(user)):
            own, about, column = weights[user[row]], content[task[row]], n + 1 + category[task[row]]
            log_odds = own[n] * distance[row] + own[column]
            for k in range(n):
                log_odds += own[k] * about[k]
            error = taken[row] - 1 / (1 + np.exp(-log_odds))
            for k in range(n):
                own[k] += step * (error * about[k] - SHRINKAGE * own[k])
            own[n] += step * (error * distance[row] - SHRINKAGE * own[n])
            own[column] += step * (error - SHRINKAGE * own[column])


@kernel
def _fit_factors(users: Singles, tasks: Singles, user: Codes, task: Codes, taken: Mask) -> None:
    """Stochastic gradient descent on the squared error of the ratings, with a ridge penalty."""
    for _ in range(PASSES):
        for row in range(len(user)):
            who, what = users[user[row]], tasks[task[row]]
            error = SELECTED if taken[row] else PASSED_OVER
            for k in range(len(who)):
                error -= who[k] * what[k]
            who[1] += STEP * error
            what[0] += STEP * (error - SHRINKAGE * what[0])
            for k in range(2, len(who)):
                before = who[k]
                who[k] += STEP * (error * what[k] - SHRINKAGE * before)
                what[k] += STEP * (error * before - SHRINKAGE * what[k])
