"""What is known of a user and a task at the moment of a visit, as named columns.

A column that the logs cannot fill is NaN. Those that the linear model reads are on a log scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.preference.dataset import (
    Columns,
    Interactions,
    Singles,
    TaskFeatures,
    chord_km,
    stable_order,
    starts_of,
    time_key,
)
from crowdmatch.models.preference.habits import PRIOR_TASKS, Habits
from crowdmatch.models.preference.kernels import count_before, likeness_of_takers, nearest_km, tally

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


def task_columns(
    interactions: Interactions, tasks: TaskFeatures, task: Codes, moment: Singles
) -> Columns:
    """The columns that are the same for every user, for each of these tasks and moments."""

    def takes_before(when: Singles) -> Counts:
        return count_before(interactions.taker_starts, interactions.taker_moment, task, when)

    def takes_within(days: int) -> Singles:
        return (end - takes_before(moment - days)).astype(np.float32)

    end = takes_before(moment)
    takes = (end - interactions.taker_starts[task]).astype(np.float32)
    looks, first_look = _looks(interactions, task, moment)
    opens, closes = tasks.opens[task], tasks.closes[task]
    age = np.where(np.isnan(opens), moment - first_look, np.maximum(moment - opens, 0))
    days_left = np.maximum(closes - moment, 0)
    return {
        **{f"code:{name}": each.code[task] for name, each in tasks.attributes.items()},
        "pay": tasks.pay[task],
        "age": np.log1p(age),
        "days_left": np.log1p(days_left),
        "life_spent": age / (age + days_left + 1e-3),
        "still_needed": tasks.needed[task] - takes,
        "takes": np.log1p(takes),
        "looks": looks,
        "takes_in_a_day": np.log1p(takes_within(1)),
        "takes_in_three_days": takes_within(3),
        "takes_per_day": takes / (age + 0.1),
        "idle_days": moment - _where_any(takes, interactions.taker_moment, end - 1),
        "take_odds": np.log((takes + 1) / (looks - takes + 1)),
    }


def _looks(interactions: Interactions, task: Codes, moment: Singles) -> tuple[Singles, Singles]:
    """How many users had come across each task by its moment, and when the first did."""
    is_asked = np.zeros(interactions.n_tasks, bool)
    is_asked[task] = True
    rows = np.flatnonzero(is_asked[interactions.task])
    rows = rows[stable_order(time_key(interactions.seen[rows]))]
    rows = rows[stable_order(interactions.task[rows])]
    starts, seen = starts_of(interactions.task[rows], len(is_asked)), interactions.seen[rows]
    looks = (count_before(starts, seen, task, moment) - starts[task]).astype(np.float32)
    return looks, _where_any(looks, seen, starts[task])


def _where_any(count: Singles, moments: Singles, row: Counts) -> Singles:
    found = np.full(len(count), np.nan, np.float32)
    found[count > 0] = moments[row[count > 0]]
    return found


@dataclass(frozen=True)
class Pairs:
    """The tasks to score at each of the habits' visits: its slate. In order of visit."""

    habits: Habits
    visit: Codes
    task: Codes

    @cached_property
    def starts(self) -> Counts:
        return starts_of(self.visit, len(self.habits.visits))

    def features(self, of_task: Columns) -> Columns:
        """`of_task` has `task_columns` for each pair."""
        tasks = self.habits.tasks
        columns = {**of_task, **self._user(of_task), **self._timing(of_task)}
        columns |= self._similar_users()
        for name, attribute in tasks.attributes.items():
            columns |= self.habits.taste(name, self.starts, attribute.code.take(self.task))
        if tasks.has_places:
            columns |= self._distances()
        return columns

    def seen_before(self) -> Singles:
        """1 where the user has come across this very task, or else 0."""
        looks, n_codes = self.habits.looks, int(self.task.max(initial=0)) + 2
        others_alike, ones = np.minimum(looks.task, n_codes - 1), np.ones_like(looks.weight)
        return tally(looks.starts, others_alike, ones, self.starts, self.task, n_codes)

    def _user(self, of_task: Columns) -> Columns:
        habits, takes = self.habits, self.habits.takes
        days_ago = habits.visits.moment.take(takes.visit) - takes.moment
        usual_pay = takes.usual(habits.tasks.pay.take(takes.task))
        return {
            "user_seen": self._each(habits.tasks_seen),
            "user_takes": self._each(takes.total_weight),
            "user_takes_in_a_week": self._each(takes.total(days_ago <= 7)),
            "user_odds": self._each(logit(habits.take_rate) * habits.interactions.logs_browsing),
            "pay_over_usual": of_task["pay"] - self._each(usual_pay),
        }

    def _timing(self, of_task: Columns) -> Columns:
        """How early in a task's life the user tends to come, and whether this one is news."""
        tasks, takes, last_seen = self.habits.tasks, self.habits.takes, self.habits.last_seen
        age = np.maximum(takes.moment - tasks.opens.take(takes.task), 0)
        days_left = np.maximum(tasks.closes.take(takes.task) - takes.moment, 0)
        usual_age = self._each(takes.usual(np.log1p(age)))
        usual_days_left = self._each(takes.usual(np.log1p(days_left)))
        return {
            "usual_age": usual_age,
            "usual_days_left": usual_days_left,
            "age_over_usual": of_task["age"] - usual_age,
            "days_left_over_usual": of_task["days_left"] - usual_days_left,
            # Adding 0 times a value keeps it unknown where it is.
            "early_share": self._each(takes.usual((age <= 1) + 0 * age)),
            "late_share": self._each(takes.usual((days_left <= 1) + 0 * days_left)),
            "days_away": self._each(self.habits.visits.moment - last_seen),
            "opened_since_visit": tasks.opens.take(self.task) - self._each(last_seen),
            "usual_hours_open": np.log(self.in_time + 0.01),
        }

    @cached_property
    def in_time(self) -> Singles:
        """The share of the user's usual hours in the coming day that the task is open for."""
        looks, visits = self.habits.looks, self.habits.visits
        hour = ((looks.moment - np.floor(looks.moment)) * HOURS).astype(np.int32)
        cell = looks.visit * HOURS + np.minimum(hour, HOURS - 1)
        by_hour = np.bincount(cell, minlength=len(visits) * HOURS)
        until = (by_hour.reshape(-1, HOURS) + PRIOR_TASKS / HOURS).cumsum(axis=1, dtype=np.float32)
        days_left = self.habits.tasks.closes.take(self.task) - self._each(visits.moment)
        last_hour = np.fmax(np.fmin(days_left * HOURS, HOURS - 1), 0).astype(np.int32)
        share: Singles = (until / until[:, -1:]).take(self.visit * HOURS + last_hour)
        return share

    def _similar_users(self) -> Columns:
        takes, interactions = self.habits.takes, self.habits.interactions
        likeness, count = likeness_of_takers(
            (self.habits.visits.user, self.habits.visits.moment),
            (takes.starts, takes.task),
            (self.starts, self.task),
            (interactions.taker_starts, interactions.taker, interactions.taker_moment),
            interactions.n_users,
        )
        return {"similar_takers": np.log1p(likeness), "taker_likeness": likeness / (count + 1)}

    def _distances(self) -> Columns:
        takes, base, places = self.habits.takes, self.habits.base, self.habits.tasks.place
        place, past_place = places.take(self.task, axis=1), places.take(takes.task, axis=1)
        km = np.log1p(chord_km(self._each(base), place))
        usual_km = takes.usual(np.log1p(chord_km(base.take(takes.visit, axis=1), past_place)))
        last_position = self._each(self.habits.visits.last_position)
        return {
            "distance": km,
            "distance_over_usual": km - self._each(usual_km),
            "distance_from_last": np.log1p(chord_km(last_position, place)),
            "detour": np.log1p(nearest_km(takes.starts, past_place, self.starts, place)),
        }

    def _each(self, of_visit: Singles) -> Singles:
        return of_visit.repeat(np.diff(self.starts), axis=-1)
