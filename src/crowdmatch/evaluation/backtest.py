"""How well each past night's ranking foresaw the tasks that users took the next day.

A case is a returning user who, in the day after a night, took a task that was open at it.
Rankings see only the rows before that night, and go by preference alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.models.arrays import Codes
from crowdmatch.recommending import fit_snapshot
from crowdmatch.recommending.preference_matrix import UNDATED, preference_matrix
from crowdmatch.recommending.recommender import Recommender
from crowdmatch.recommending.scoring import score_block
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot, clock

CUTOFF = 10
NIGHTS = 5
USERS_PER_NIGHT = 2000
# A plain ranking is the same for everybody, so only its head is matched with users.
TASKS_CONSIDERED = 1000
A_DAY = timedelta(days=1)
BY_PREFERENCE_ALONE = {
    "preference": "auto",
    "score": "linear",
    "gamma": 1.0,
    "spread": False,
    "top": CUTOFF,
    "min_reliability": None,
    "max_distance_km": None,
}
_DISCOUNT = 1 / np.log2(np.arange(CUTOFF) + 2)


@dataclass(frozen=True, eq=False)
class PastNight:
    snapshot: Snapshot
    settings: Settings
    takes: pl.DataFrame
    """Before and after the night: user_id, task_id, time."""
    ahead: timedelta

    @cached_property
    def fitted(self) -> Recommender:
        return fit_snapshot(self.snapshot, None, None, self.settings)

    @cached_property
    def earlier(self) -> pl.DataFrame:
        return self.takes.filter((pl.col("time") < self.snapshot.at).fill_null(True))

    @cached_property
    def later(self) -> pl.DataFrame:
        """What a sample of returning users went on to take: user, task."""
        at, everyone = self.snapshot.at, self.fitted.users
        users = everyone.ids.to_frame().with_row_index("user").filter(~everyone.barred)
        takes = (
            self.takes.filter(pl.col("time").is_between(at, at + self.ahead, closed="left"))
            .join(self.earlier, on="user_id", how="semi")
            .join(users, on="user_id")
            .join(self.fitted.tasks.with_row_index("task").filter("open"), on="task_id")
            .select(pl.col("user", "task").cast(pl.Int32))
        )
        shuffled = takes["user"].unique().sort().shuffle(self.settings.seed)
        return takes.filter(pl.col("user").is_in(shuffled.head(USERS_PER_NIGHT).implode()))

    @cached_property
    def users(self) -> Codes:
        return self.later["user"].unique().sort().to_numpy()

    def allowed(self, tasks: Codes, preference: np.ndarray) -> pl.DataFrame:
        """A ranking from a preference for each of `tasks`, or for each of `users` and `tasks`."""
        allowed = self.fitted.allowed(self.fitted.habits(self.users), tasks, self.settings)
        allowed &= self.fitted.tasks["open"].to_numpy()[tasks]
        row, column = np.nonzero(allowed)
        values = np.broadcast_to(preference, allowed.shape)[row, column]
        return pl.DataFrame({"user": self.users[row], "task": tasks[column], "preference": values})


Ranking = Callable[[PastNight], pl.DataFrame]
"""Gives rows of user, task and preference for a night's `users`."""


def _default(night: PastNight) -> pl.DataFrame:
    return score_block(night.fitted, night.users.tolist(), night.settings).candidates


def _hybrid(night: PastNight) -> pl.DataFrame:
    settings = night.settings.model_copy(update={"preference": "hybrid"})
    fitted = fit_snapshot(night.snapshot, None, None, settings)
    return score_block(fitted, night.users.tolist(), settings).candidates


def _by_task(night: PastNight, value: pl.Series) -> pl.DataFrame:
    shuffled = night.fitted.random(night.settings, "baseline").permutation(len(value))
    rank = value.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    tasks = shuffled[np.argsort(-rank[shuffled], kind="stable")[:TASKS_CONSIDERED]]
    return night.allowed(tasks.astype(np.int32), rank[tasks])


def _most_taken(night: PastNight, takes: pl.DataFrame) -> pl.DataFrame:
    counts = takes.group_by("task_id").len()
    tasks = night.fitted.tasks.join(counts, on="task_id", how="left", maintain_order="left")
    return _by_task(night, tasks["len"])


RANKINGS: dict[str, Ranking] = {
    "default": _default,
    "hybrid": _hybrid,
    "busiest yesterday": lambda night: _most_taken(
        night, night.earlier.filter(pl.col("time") >= night.snapshot.at - A_DAY)
    ),
    "most popular": lambda night: _most_taken(night, night.earlier),
    "newest": lambda night: _by_task(night, night.fitted.tasks["opens_at"]),
    "random": lambda night: _by_task(night, pl.zeros(night.fitted.tasks.height, eager=True)),
}


def backtest(
    snapshot_at: Callable[[datetime | None], Snapshot],
    settings: Settings,
    nights: int | Sequence[datetime] = NIGHTS,
    rankings: Mapping[str, Ranking] = RANKINGS,
) -> pl.DataFrame:
    """A row per ranking: ranking, ndcg_at_10, hit_rate, recall, cases.

    `snapshot_at(None)` holds every row. `nights` gives UTC instants, or else how many midnights
    to spread over the later half of the logs.
    """
    cases = [
        measure(night, ranking(night)).select(pl.lit(name).alias("ranking"), pl.all())
        for night in past_nights(snapshot_at, settings, nights)
        for name, ranking in rankings.items()
    ]
    if not cases:
        raise InputError(
            "There is nothing to backtest: on the nights tried, no returning user took a task "
            "that had been open since the night before."
        )
    by_ranking = pl.concat(cases).partition_by("ranking", as_dict=True)
    return pl.concat(
        rows.select(pl.first("ranking"), pl.exclude("ranking").mean(), cases=pl.len())
        for rows in by_ranking.values()
    )


def past_nights(
    snapshot_at: Callable[[datetime | None], Snapshot],
    settings: Settings,
    nights: int | Sequence[datetime],
    ahead: timedelta = A_DAY,
) -> Iterator[PastNight]:
    """Those that have a case. `ahead` is how long after each a take still counts."""
    settings = settings.model_copy(update=BY_PREFERENCE_ALONE)
    takes = _takes(snapshot_at(None), settings)
    if takes["time"].is_null().all():
        raise InputError("A backtest needs answers or selections with times, and there are none.")
    for at in _midnights(takes, nights, settings) if isinstance(nights, int) else nights:
        night = PastNight(snapshot_at(at), settings, takes, ahead)
        if len(night.users):
            yield night


def _takes(snapshot: Snapshot, settings: Settings) -> pl.DataFrame:
    """When each user first took each task."""
    rows = preference_matrix(snapshot, settings)["preference_matrix"].drop_nulls("taken")
    return rows.select(
        user_id=snapshot.users["user_id"].gather(rows["user"]),
        task_id=snapshot.tasks["task_id"].gather(rows["task"]),
        time=pl.when(pl.col("taken") > UNDATED).then("taken"),
    )


def _midnights(takes: pl.DataFrame, count: int, settings: Settings) -> list[datetime]:
    local = takes["time"].dt.replace_time_zone("UTC").dt.convert_time_zone(settings.timezone)
    days = local.dt.date().drop_nulls().unique().sort()
    chosen = np.unique(np.linspace(len(days) - 1, len(days) // 2, count).round().astype(int))
    return [clock.start_of(day, settings.timezone) for day in days[chosen]]


def measure(night: PastNight, ranking: pl.DataFrame) -> pl.DataFrame:
    """A row for each case. Ties are broken at random."""
    ranking = ranking.with_columns(
        luck=night.fitted.random(night.settings, "ties").random(len(ranking))
    )
    ranked = ranking.sort("user", -pl.col("preference"), "luck").select(
        "user", "task", place=pl.int_range(pl.len()).over("user")
    )
    found = night.later.join(ranked.filter(pl.col("place") < CUTOFF), ["user", "task"], "left")
    found = found.sort("user", "task")
    case = found["user"].rle_id().to_numpy()
    place = found["place"].fill_null(CUTOFF).to_numpy()
    wanted, hits = np.bincount(case), np.bincount(case, place < CUTOFF)
    gain = np.bincount(case, np.append(_DISCOUNT, 0)[place])
    best = _DISCOUNT.cumsum()[np.minimum(wanted, CUTOFF) - 1]
    return pl.DataFrame({"ndcg_at_10": gain / best, "hit_rate": hits > 0, "recall": hits / wanted})
