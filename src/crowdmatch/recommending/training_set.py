"""The training set: past choices, each described as things stood before it was made.

Where the logs record browsing, a task that was taken is set against those that were passed over,
and a task never seen is no example. Elsewhere it is set against a sample of what was open.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts, Mask
from crowdmatch.models.preference.dataset import (
    LONG_AGO,
    Columns,
    Interactions,
    Singles,
    TaskFeatures,
    ranges,
)
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.kernels import count_before
from crowdmatch.models.preference.pair_features import TIMING, Pairs, task_columns
from crowdmatch.recommending.interactions import Whereabouts
from crowdmatch.recommending.window import singles

EXAMPLES = 70_000
# A busy platform's examples still cover a week, and no one user's day crowds out the others.
LEAST_NIGHTS = 7
MOST_NIGHTS = 365
MOST_PER_VISIT = 30
# The fewer takes there are, the more unseen tasks each can be set against.
UNSEEN_PER_TAKE = (4, 12)
# Nights are replayed when they hold this share of the choices that could be used.
LEAST_SHARE_BY_NIGHT = 0.2
FOLDS = 8
LEAST_FOR_FOLDS = 100
# A choice that is not `real` is a task drawn as unseen.
_NO_CHOICES = pl.DataFrame(
    schema={
        "user": pl.Int32,
        "task": pl.Int32,
        "taken": pl.Boolean,
        "real": pl.Boolean,
        "moment": pl.Float32,
    }
)


@dataclass(frozen=True, eq=False)
class Replay:
    interactions: Interactions
    tasks: TaskFeatures
    ends: Singles
    """Per task, when it closed or filled up."""
    whereabouts: Whereabouts
    since: float
    """The window's start. Earlier nights are not replayed: only some of their rows are here."""

    def training_set(self, seed: int) -> tuple[Columns, Mask]:
        """Features, and whether the task was taken.

        From past nights. Logs that have too few, or no times, are cut into random folds.
        """
        rng = np.random.default_rng(seed)
        nights = pl.concat([_NO_CHOICES, *self._nights(rng)])
        usable = min(len(self.interactions.task), self._choices_wanted)
        if nights["real"].sum() >= LEAST_SHARE_BY_NIGHT * usable or usable < LEAST_FOR_FOLDS:
            return self._describe(nights, self.interactions)
        folds, taken = zip(*self._folds(rng), strict=True)
        columns = {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}
        # How things stand tonight says nothing of how they stood when these were chosen.
        unknown = np.full(sum(map(len, taken)), np.nan, np.float32)
        return columns | dict.fromkeys(TIMING, unknown), np.concatenate(taken)

    @property
    def _choices_wanted(self) -> int:
        return EXAMPLES // (1 + self._unseen_per_take)

    @property
    def _unseen_per_take(self) -> int:
        if self.interactions.logs_browsing:
            return 0
        return int(np.clip(EXAMPLES // (1 + len(self.interactions.task)) - 1, *UNSEEN_PER_TAKE))

    def _nights(self, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        """Newest first, what users did in the day after a night with the tasks open at it."""
        starts, seen = self.interactions.starts, self.interactions.seen
        opens = np.where(
            np.isnan(self.tasks.opens), _known_since(self.interactions), self.tasks.opens
        )
        first = max(seen.min(initial=0), self.since, -MOST_NIGHTS - 1)
        wanted, users = self._choices_wanted, np.arange(len(starts) - 1, dtype=np.int32)
        end = starts[1:]  # Each user's rows from here on are dealt with.
        while wanted > 0 and (left := end > starts[:-1]).any():
            moment = np.floor(seen[end[left] - 1].max())
            if moment <= first:
                return
            start = count_before(starts, seen, users, np.full(len(users), moment))
            is_open = (opens <= moment) & (self.ends > moment)
            most = self._choices_wanted // LEAST_NIGHTS
            choices = self._choices(ranges(start, end)[1], is_open, most, rng)
            wanted, end = wanted - int(choices["real"].sum()), start
            yield choices.with_columns(moment=pl.lit(moment, pl.Float32))

    def _folds(self, rng: np.random.Generator) -> Iterator[tuple[Columns, Mask]]:
        """Each fold's choices, described from all the other folds."""
        wanted = self._choices_wanted
        fold = rng.integers(FOLDS, size=len(self.interactions.task), dtype=np.int8)
        for number in range(FOLDS):
            others = self.interactions.only(fold != number)
            held = np.flatnonzero(fold == number)
            choices = self._choices(held, _known_since(others) < 0, wanted, rng)
            yield self._describe(choices.with_columns(moment=pl.lit(0, pl.Float32)), others)
            wanted -= int(choices["real"].sum())
            if wanted <= 0:
                return

    def _choices(
        self, rows: Counts, is_open: Mask, most: int, rng: np.random.Generator
    ) -> pl.DataFrame:
        """About `most` of the rows on open tasks, by whole users, and unseen tasks if need be."""
        past = self.interactions
        rows = rows[is_open[past.task[rows]]]
        size = np.diff(np.searchsorted(rows, past.starts))
        user = np.arange(len(size), dtype=np.int32).repeat(size)
        share = most / max(np.minimum(size, MOST_PER_VISIT).sum(), 1)
        kept = (rng.random(len(size)) < share)[user]
        kept &= rng.random(len(user)) * size[user] < MOST_PER_VISIT
        user, rows = user[kept], rows[kept]
        real = {"user": user, "task": past.task[rows], "taken": np.isfinite(past.taken[rows])}
        user = user.repeat(self._unseen_per_take)
        task = rng.choice(np.flatnonzero(is_open).astype(np.int32), len(user))
        unseen = pl.DataFrame({"user": user, "task": task}).with_columns(taken=False, real=False)
        return pl.concat([pl.DataFrame(real).with_columns(real=True), unseen])

    def _describe(self, choices: pl.DataFrame, known: Interactions) -> tuple[Columns, Mask]:
        choices = self._without_met(choices).sort("moment", "user", "task", "real")
        visit = choices.select(pl.struct("moment", "user").rle_id()).to_series()
        firsts = choices.filter(visit.is_first_distinct())
        visits = self.whereabouts.visits(_codes(firsts["user"]), singles(firsts["moment"]))
        pairs = Pairs(Habits.at(visits, known, self.tasks), _codes(visit), _codes(choices["task"]))
        of_task = task_columns(known, self.tasks, pairs.task, singles(choices["moment"]))
        return pairs.features(of_task), choices["taken"].to_numpy()

    def _without_met(self, choices: pl.DataFrame) -> pl.DataFrame:
        """Drop the tasks drawn as unseen that the user had in fact met by the end of that day."""
        past, users = self.interactions, _codes(choices.filter(~pl.col("real"))["user"].unique())
        owner, rows = ranges(past.starts[users], past.starts[users + 1])
        met = pl.DataFrame({"user": users[owner], "task": past.task[rows], "met": past.seen[rows]})
        known = (pl.col("met") < pl.col("moment") + 1).fill_null(False)
        return choices.join(met, on=["user", "task"], how="left").filter(pl.col("real") | ~known)


def _known_since(interactions: Interactions) -> Singles:
    """From when a task counts as on show, if the logs do not say when it opened.

    One that nobody had taken yet may not have existed, so it must not be drawn as unseen. Nor may
    its first take count, or every new task would look like a sure thing.
    """
    first = interactions.first_takes()
    return np.full_like(first, LONG_AGO) if interactions.logs_browsing else first


def _codes(column: pl.Series) -> Codes:
    return column.cast(pl.Int32).to_numpy(writable=True)
