"""Why each task is offered, in words for its user. The first one that is true of a row is used."""

from datetime import timedelta

import numpy as np
import polars as pl

from crowdmatch.models.preference.dataset import ground_km
from crowdmatch.models.preference.interface import Cause
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.staging.dimensions import UNCATEGORISED

GOOD_RELIABILITY = 0.7
NEARBY_KM = 2
A_DAY = timedelta(days=1)


def reasons(fitted: Recommender, offers: pl.DataFrame) -> pl.Series:
    """`offers` needs user, task and cause."""
    facts = _facts(fitted, offers)
    rules = _rules(fitted)
    number = pl.coalesce(pl.when(holds).then(number) for number, (holds, _) in enumerate(rules))
    facts = facts.with_columns(rule=number).with_row_index("row")
    worded = [
        facts.lazy().filter(rule=number).select("row", reason=words)
        for number, (_, words) in enumerate(rules)
    ]
    return pl.concat(worded).sort("row").collect()["reason"]


def _rules(fitted: Recommender) -> list[tuple[pl.Expr, pl.Expr]]:
    cause, km, needed = pl.col("cause"), pl.col("km"), pl.col("needed")
    tried, nearby = pl.col("tried"), km <= NEARBY_KM
    away = pl.format("{} km from you", km.round(1))
    try_it = pl.format("A chance to try {}", "such_tasks")
    taken_before = pl.format("You have taken {} before", "such_tasks")
    return [
        # A new user's reasons rest on place and category alone, so that gold reads like the rest.
        (pl.col("new") & nearby, away),
        (pl.col("new") & tried, taken_before),
        (pl.col("new"), try_it),
        (cause == Cause.CATEGORY, taken_before),
        (cause == Cause.ATTRIBUTE, pl.lit("Similar to tasks that you have taken")),
        ((cause == Cause.DISTANCE) & km.is_not_null(), away),
        (cause == Cause.SIMILAR_USERS, pl.lit("Taken by people who chose the same tasks as you")),
        (cause == Cause.UPTAKE, pl.lit("Taken by several people in the last day")),
        ((cause == Cause.PAY) & pl.col("well_paid"), pl.lit("Pays more than most open tasks")),
        (~tried, try_it),
        (pl.col("proven"), pl.format("Your record in {} is good", "such_tasks")),
        (nearby, away),
        (pl.col("closes_at") <= fitted.at + A_DAY, pl.lit("Closes within a day")),
        (pl.col("opens_at") >= fitted.at - A_DAY, pl.lit("Opened in the last day")),
        (pl.col("limited") & (needed == 1), pl.lit("Needs one more answer")),
        (pl.col("limited"), pl.format("Needs {} more answers", needed)),
        (pl.lit(True), taken_before),
    ]


def _facts(fitted: Recommender, offers: pl.DataFrame) -> pl.DataFrame:
    users, user, task = fitted.users, offers["user"].to_numpy(), offers["task"].to_numpy()
    payment = pl.col("payment")
    tasks = fitted.tasks.select(
        "category",
        "needed",
        "opens_at",
        "closes_at",
        limited=pl.col("answers_needed").is_not_null(),
        well_paid=payment > payment.filter("open").quantile(0.5, "higher"),
    )[task]
    cell = user, tasks["category"].to_numpy()
    km = ground_km(fitted.visits.home.take(user, axis=1), fitted.features.place.take(task, axis=1))
    return tasks.with_columns(
        such_tasks=_named(fitted.categories).gather(tasks["category"]),
        cause=offers["cause"],
        km=pl.Series(km.astype(np.float64), nan_to_null=True),
        new=users.new[user],
        tried=users.tried[cell],
        proven=~users.imputed[cell] & (users.reliability[cell] >= GOOD_RELIABILITY),
    )


def _named(categories: pl.Series) -> pl.Series:
    """A bare code gets more words, or "23 tasks" would read as a count."""
    is_code = categories.str.contains(r"^[\d.\s]+$")
    named = ("tasks in category " + categories).zip_with(is_code, categories + " tasks")
    return named.replace(f"{UNCATEGORISED} tasks", "tasks like this")
