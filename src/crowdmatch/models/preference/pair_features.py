"""What is known of a user and a task at the moment of a visit, as named columns.

A column that the logs cannot fill is NaN. Those that the linear model reads are on a log scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.preference.dataset import (
    Catalogue,
    Columns,
    History,
    Singles,
    Slates,
    Trait,
)
from crowdmatch.models.preference.habits import Habits, Trail
from crowdmatch.models.preference.kernels import count_before, likeness_of_takers, nearest_km, tally
from crowdmatch.models.preference.places import chord_km

# How many tasks' worth of the platform's habits each user starts with.
PRIOR_TASKS = 3
LEAST_RATE = 1e-3
HOURS = 24
# The columns that mean nothing unless a visit has its true moment.
TIMING = (
    "age",
    "days_left",
    "life_spent",
    "takes_in_a_day",
    "takes_in_three_days",
    "takes_per_day",
    "idle_days",
    "age_over_usual",
    "days_left_over_usual",
    "opened_since_visit",
    "usual_hours_open",
)


def task_features(catalogue: Catalogue, task: Codes, moment: Singles, uptake: Columns) -> Columns:
    """The columns that are the same for every user. `uptake` is `task_uptake.sql`, row by row."""
    opens, closes = catalogue.opens[task], catalogue.closes[task]
    age = np.where(np.isnan(opens), uptake["known_days"], np.maximum(moment - opens, 0))
    days_left = np.maximum(closes - moment, 0)
    takes, looks = uptake["takes"], uptake["looks"]
    return {
        **{f"code:{name}": trait.code[task] for name, trait in catalogue.traits.items()},
        "pay": catalogue.pay[task],
        "age": np.log1p(age),
        "days_left": np.log1p(days_left),
        "life_spent": age / (age + days_left + 1e-3),
        "still_needed": catalogue.needed[task] - takes,
        "takes": np.log1p(takes),
        "looks": looks,
        "takes_in_a_day": np.log1p(uptake["takes_in_a_day"]),
        "takes_in_three_days": uptake["takes_in_three_days"],
        "takes_per_day": takes / (age + 0.1),
        "idle_days": uptake["idle_days"],
        "take_odds": np.log((takes + 1) / (looks - takes + 1)),
    }


@dataclass(frozen=True)
class Pairs:
    """The users and tasks of some slates, beside what came before."""

    slates: Slates
    history: History
    catalogue: Catalogue

    @cached_property
    def habits(self) -> Habits:
        return Habits.at(self.slates.visits, self.history)

    def features(self, of_task: Columns) -> Columns:
        columns = {**of_task, **self._user(), **self._timing(of_task), **self._similar_users()}
        for name in self.catalogue.traits:
            columns |= self.taste(name)
        if self.catalogue.has_places:
            columns |= self._distances()
        return columns

    def taste(self, name: str) -> Columns:
        """How much more than others the user takes tasks like this one, and how readily."""
        trait, looks, takes = self.catalogue.traits[name], self.habits.looks, self.habits.takes
        taken, usual = self._alike(takes, trait), trait.share[trait.code[self.slates.task]]
        share = (taken + PRIOR_TASKS * usual) / self._each(takes.total_weight + PRIOR_TASKS)
        columns = {f"lift:{name}": np.log(share / usual), f"taken:{name}": taken}
        if self.history.passes:
            passed = np.maximum(self._alike(looks, trait) - taken, 0)
            rate = self._each(self._take_rate)
            odds = (taken + PRIOR_TASKS * rate) / (passed + PRIOR_TASKS * (1 - rate))
            columns[f"readiness:{name}"] = np.log(odds * (1 - rate) / rate)
            columns[f"passed:{name}"] = passed
        return columns

    def seen_before(self) -> Singles:
        """1 where the user has come across this very task, or else 0."""
        looks, slates = self.habits.looks, self.slates
        n_tasks, ones = len(self.catalogue.pay), np.ones_like(looks.weight)
        return tally(looks.starts, looks.task, ones, slates.starts, slates.task, n_tasks)

    def _user(self) -> Columns:
        habits, takes, rate = self.habits, self.habits.takes, self._take_rate
        usual_pay = takes.usual(self.catalogue.pay[takes.task])
        return {
            "user_seen": self._each(habits.tasks_seen),
            "user_takes": self._each(takes.total_weight),
            "user_takes_in_a_week": self._each(takes.total(takes.days_ago <= 7)),
            "user_odds": self._each(logit(rate) * self.history.logs_browsing),
            "pay_over_usual": self.catalogue.pay[self.slates.task] - self._each(usual_pay),
        }

    def _timing(self, of_task: Columns) -> Columns:
        """How early in a task's life the user tends to come, and whether this one is news."""
        catalogue, takes, task = self.catalogue, self.habits.takes, self.slates.task
        age = np.maximum(takes.moment - catalogue.opens[takes.task], 0)
        days_left = np.maximum(catalogue.closes[takes.task] - takes.moment, 0)
        usual_age = self._each(takes.usual(np.log1p(age)))
        usual_days_left = self._each(takes.usual(np.log1p(days_left)))
        last_seen = self.habits.last_seen
        return {
            "usual_age": usual_age,
            "usual_days_left": usual_days_left,
            "age_over_usual": of_task["age"] - usual_age,
            "days_left_over_usual": of_task["days_left"] - usual_days_left,
            "early_share": self._each(takes.usual(np.heaviside(1 - age, 1))),
            "late_share": self._each(takes.usual(np.heaviside(1 - days_left, 1))),
            "days_away": self._each(self.slates.visits.moment - last_seen),
            "opened_since_visit": catalogue.opens[task] - self._each(last_seen),
            "usual_hours_open": np.log(self.in_time + 0.01),
        }

    @cached_property
    def in_time(self) -> Singles:
        """The share of the user's usual hours in the coming day that the task is open for."""
        looks, slates = self.habits.looks, self.slates
        hour = (looks.moment % 1 * HOURS).astype(np.int64) % HOURS
        by_hour = np.bincount(looks.visit * HOURS + hour, minlength=len(slates.visits) * HOURS)
        until = (by_hour.reshape(-1, HOURS) + PRIOR_TASKS / HOURS).cumsum(axis=1, dtype=np.float32)
        days_left = self.catalogue.closes[slates.task] - self._each(slates.visits.moment)
        last_hour = np.fmax(np.fmin(days_left * HOURS, HOURS - 1), 0).astype(np.int64)
        share: Singles = (until / until[:, -1:])[slates.visit, last_hour]
        return share

    def _similar_users(self) -> Columns:
        slates, takes, history = self.slates, self.habits.takes, self.history
        takers = self._takers(slates.task, slates.visit)
        likeness = likeness_of_takers(
            slates.visits.user,
            takes.starts,
            self._takers(takes.task, takes.visit),
            slates.starts,
            takers,
            history.taker,
            history.n_users,
        )
        count = (takers[1] - takers[0]).astype(np.float32)
        return {"similar_takers": np.log1p(likeness), "taker_likeness": likeness / (count + 1)}

    def _distances(self) -> Columns:
        slates, takes, visits = self.slates, self.habits.takes, self.slates.visits
        place = self.catalogue.place.take(slates.task, axis=1)
        past_place = self.catalogue.place.take(takes.task, axis=1)
        base = base_of(takes, self.catalogue)
        km = np.log1p(chord_km(base.take(slates.visit, axis=1), place))
        usual_km = takes.usual(np.log1p(chord_km(base.take(takes.visit, axis=1), past_place)))
        last_position = visits.last_position.take(slates.visit, axis=1)
        return {
            "distance": km,
            "distance_over_usual": km - self._each(usual_km),
            "distance_from_last": np.log1p(chord_km(last_position, place)),
            "detour": np.log1p(nearest_km(takes.starts, past_place, slates.starts, place)),
        }

    @cached_property
    def _take_rate(self) -> Singles:
        taken, seen = self.habits.takes.total_weight, self.habits.looks.total_weight
        rate = (taken + PRIOR_TASKS * self.history.take_rate) / (seen + PRIOR_TASKS)
        return rate.clip(LEAST_RATE, 1 - LEAST_RATE)

    def _takers(self, task: Codes, visit: Codes) -> Counts:
        starts, moment = self.history.taker_starts, self.slates.visits.moment[visit]
        ends = count_before(starts, self.history.taker_moment, task, moment)
        return np.stack([starts[task], ends])

    def _alike(self, trail: Trail, trait: Trait) -> Singles:
        past, keys = trait.code[trail.task], trait.code[self.slates.task]
        return tally(trail.starts, past, trail.weight, self.slates.starts, keys, len(trait.share))

    def _each(self, of_visit: Singles) -> Singles:
        return of_visit[self.slates.visit]


def base_of(takes: Trail, catalogue: Catalogue) -> Singles:
    """Where each user sets out from: home, or else the middle of the tasks that they took."""
    home = takes.visits.home
    if not np.isnan(home[0]).any():
        return home
    middle = np.stack([takes.usual(axis[takes.task]) for axis in catalogue.place])
    return np.where(np.isnan(home), middle, home)
