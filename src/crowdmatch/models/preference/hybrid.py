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
from crowdmatch.models.preference.dataset import Catalogue, History, Singles, Visits, owners_of
from crowdmatch.models.preference.interface import Cause, Judgement
from crowdmatch.models.preference.places import chord_km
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
    catalogue: Catalogue
    tasks: Codes
    origins: Singles
    content: Singles
    """Per task: 1, time of day as two numbers, place as three, and pay."""
    weights: Singles
    """Per user: for `content`, then for distance, then for each category."""
    user_factors: Singles
    task_factors: Singles
    """A rating is the product of two rows. The first two columns carry the biases."""
    ratings: csr_array
    eta: float

    @classmethod
    def fit(
        cls,
        history: History,
        catalogue: Catalogue,
        origins: Singles,
        tasks: Codes,
        settings: Settings,
    ) -> Self:
        rng = np.random.default_rng(settings.seed)
        n_users, n_tasks = history.n_users, len(catalogue.pay)
        user, task, taken = owners_of(history.starts), history.task, np.isfinite(history.taken)
        rating = np.where(taken, np.float32(SELECTED), np.float32(PASSED_OVER))
        ratings = csr_array((rating, (user, task)), (n_users, n_tasks))
        if not history.logs_browsing:
            task = np.concatenate(
                [task, rng.integers(n_tasks or 1, size=len(user), dtype=np.int32)]
            )
            user, taken = np.tile(user, 2), np.concatenate([taken, np.zeros_like(taken)])
        order = rng.permutation(len(user))
        user, task, taken = user[order], task[order], taken[order]

        content, category = _content(catalogue), catalogue.category
        weights = np.zeros((n_users, content.shape[1] + 1 + len(category.share)), np.float32)
        distance = _distance(origins.take(user, axis=1), catalogue.place.take(task, axis=1))
        _fit_classifiers(weights, content, category.code, user, task, distance, taken)

        user_factors = 0.05 * rng.standard_normal((n_users, 2 + FACTORS), np.float32)
        task_factors = 0.05 * rng.standard_normal((n_tasks, 2 + FACTORS), np.float32)
        user_factors[:, :2] = (1, PASSED_OVER + (SELECTED - PASSED_OVER) * history.take_rate / 2)
        task_factors[:, :2] = (0, 1)
        task_factors[np.bincount(task, minlength=n_tasks) == 0, 2:] = 0
        _fit_factors(user_factors, task_factors, user, task, taken)
        factors = user_factors, task_factors
        return cls(catalogue, tasks, origins, content, weights, *factors, ratings, settings.eta)

    def appeal(self) -> Singles:
        return self.task_factors[:, 0].take(self.tasks)

    def sketch(self, visits: Visits, slot: Codes) -> Singles:
        return self._for_all(visits.user, self.tasks[slot])

    def judge(self, visits: Visits, visit: Codes, slot: Codes) -> Judgement:
        user, task = visits.user[visit], self.tasks[slot]
        chance = self._classify(user, task)
        known = self.ratings[user, task] if len(user) else chance
        causes = np.full(len(user), Cause.NONE, np.int8)
        preference = self._blend(chance, known, user, task)
        return Judgement(preference, chance, np.ones_like(chance), np.zeros_like(chance), causes)

    def by_category(self, visits: Visits) -> Singles:
        starts = self.catalogue.category_starts
        means = []
        for first, count in zip(starts[:-1], np.diff(starts), strict=True):
            task = np.arange(first, first + count, -(-count // TASKS_PER_CATEGORY), dtype=np.int32)
            means.append(self._for_all(visits.user, task).mean(axis=1))
        return np.array(means, np.float32).reshape(len(means), len(visits)).T

    def _for_all(self, user: Codes, task: Codes) -> Singles:
        known = self.ratings[user][:, task].toarray()
        return self._blend(
            self._classify(user[:, None], task[None]), known, user[:, None], task[None]
        )

    def _classify(self, user: Codes, task: Codes) -> Singles:
        n = self.content.shape[1]
        distance = _distance(self.origins[:, user], self.catalogue.place[:, task])
        chance: Singles = expit(
            np.einsum("...k,...k->...", self.weights[user, :n], self.content[task])
            + self.weights[user, n] * distance
            + self.weights[user, n + 1 + self.catalogue.category.code[task]]
        )
        return chance

    def _blend(self, chance: Singles, known: Singles, user: Codes, task: Codes) -> Singles:
        filled = np.einsum("...k,...k->...", self.user_factors[user], self.task_factors[task])
        rating = np.where(known > 0, known, filled.clip(PASSED_OVER, SELECTED))
        preference: Singles = self.eta * chance + (1 - self.eta) * rating
        return preference


def _content(catalogue: Catalogue) -> Singles:
    angle = 2 * np.pi * catalogue.opens
    place = np.ma.masked_invalid(catalogue.place)
    centred = place - place.mean(axis=1, keepdims=True)
    scaled = (centred / (centred.std() + 1)).filled(0)
    columns = [np.ones_like(angle), np.sin(angle), np.cos(angle), *scaled, catalogue.pay]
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
            own, about, kind = weights[user[row]], content[task[row]], n + 1 + category[task[row]]
            log_odds = own[n] * distance[row] + own[kind]
            for k in range(n):
                log_odds += own[k] * about[k]
            error = taken[row] - 1 / (1 + np.exp(-log_odds))
            for k in range(n):
                own[k] += step * (error * about[k] - SHRINKAGE * own[k])
            own[n] += step * (error * distance[row] - SHRINKAGE * own[n])
            own[kind] += step * (error - SHRINKAGE * own[kind])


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
