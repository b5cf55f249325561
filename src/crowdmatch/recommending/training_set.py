"""Examples to learn from: past choices, each described as things stood before it was made.

Where the logs record browsing, a task that was taken is set against those that were passed over,
and a task never seen is no example. Elsewhere it is set against a sample of what was open.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.preference.dataset import (
    LONG_AGO,
    Catalogue,
    Columns,
    History,
    Singles,
    Slates,
)
from crowdmatch.models.preference.pair_features import TIMING, Pairs, task_features
from crowdmatch.recommending.interactions import Past, singles, uptake
from crowdmatch.settings import Settings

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


@dataclass(frozen=True)
class Examples:
    columns: Columns
    taken: Mask


@dataclass(frozen=True, eq=False)
class Replay:
    past: Past
    catalogue: Catalogue
    settings: Settings

    def examples(self) -> Examples:
        """From past nights. Logs that have too few, or no times, are cut into random folds."""
        rng = np.random.default_rng(self.settings.seed)
        nights = pl.concat([_NO_CHOICES, *self._nights(rng)])
        usable = min(self.past.matrix.height, self._choices_wanted)
        if nights["real"].sum() >= LEAST_SHARE_BY_NIGHT * usable or usable < LEAST_FOR_FOLDS:
            return self._describe(nights, self.past.matrix, self.past.history)
        folds = list(self._folds(rng))
        return Examples(
            {name: np.concatenate([f.columns[name] for f in folds]) for name in folds[0].columns},
            np.concatenate([fold.taken for fold in folds]),
        )

    @property
    def _choices_wanted(self) -> int:
        return EXAMPLES // (1 + self._unseen_per_take)

    @property
    def _unseen_per_take(self) -> int:
        if self.past.history.logs_browsing:
            return 0
        return int(np.clip(EXAMPLES // (1 + self.past.matrix.height) - 1, *UNSEEN_PER_TAKE))

    def _nights(self, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        """Newest first, what users did in the day after a night with the tasks open at it."""
        seen = self.past.history.seen
        night = np.floor(seen).clip(-MOST_NIGHTS - 1, -1).astype(np.int16)
        rows_per_night = np.bincount(-night)[: MOST_NIGHTS + 1]
        opens, ends = self._lives()
        wanted, first_row = self._choices_wanted, seen.min(initial=0)
        for moment in -np.flatnonzero(rows_per_night):
            if wanted <= 0 or moment <= first_row:
                return
            is_open = (opens <= moment) & ~(ends <= moment)
            rows = self.past.matrix[np.flatnonzero(night == moment)]
            choices = self._choices(rows, is_open, self._choices_wanted // LEAST_NIGHTS, rng)
            wanted -= int(choices["real"].sum())
            yield choices.with_columns(moment=pl.lit(moment, pl.Float32))

    def _lives(self) -> tuple[Singles, Singles]:
        """When each task opened, and when it closed or filled up, which may be NaN."""
        progress = self.past.progress
        full = progress["finishers"].to_numpy() >= self.catalogue.needed
        filled = np.where(full, np.fmax(singles(progress["last_finished"]), LONG_AGO), np.nan)
        opens = self.catalogue.opens
        opens = np.where(np.isnan(opens), _known_since(self.past.history), opens)
        return opens, np.fmin(self.catalogue.closes, filled)

    def _folds(self, rng: np.random.Generator) -> Iterator[Examples]:
        """Each fold's choices, described from all the other folds."""
        matrix, wanted = self.past.matrix, self._choices_wanted
        fold = rng.integers(FOLDS, size=matrix.height, dtype=np.int8)
        for number in range(FOLDS):
            held = fold == number
            history = self.past.history.only(~held)
            choices = self._choices(matrix.filter(held), _known_since(history) < 0, wanted, rng)
            choices = choices.with_columns(moment=pl.lit(0, pl.Float32))
            found = self._describe(choices, matrix.filter(~held), history)
            # How things stand tonight says nothing of how they stood when these were chosen.
            unknown = np.full(len(found.taken), np.nan, np.float32)
            yield Examples({**found.columns, **dict.fromkeys(TIMING, unknown)}, found.taken)
            wanted -= int(choices["real"].sum())
            if wanted <= 0:
                return

    def _choices(
        self, rows: pl.DataFrame, is_open: Mask, most: int, rng: np.random.Generator
    ) -> pl.DataFrame:
        """About `most` of the rows on open tasks, by whole users, and unseen tasks if need be."""
        rows = rows.filter(is_open[rows["task"].to_numpy()])
        rows = rows.select("user", "task", taken=pl.col("taken").is_not_null(), real=True)
        user = rows["user"].to_numpy()
        _, visit, size = np.unique(user, return_inverse=True, return_counts=True)
        share = most / max(np.minimum(size, MOST_PER_VISIT).sum(), 1)
        kept = (rng.random(len(size)) < share)[visit]
        rows = rows.filter(kept & (rng.random(len(user)) * size[visit] < MOST_PER_VISIT))
        if not self._unseen_per_take or rows.is_empty():
            return rows
        user = rows["user"].to_numpy().repeat(self._unseen_per_take)
        task = rng.choice(np.flatnonzero(is_open).astype(np.int32), len(user))
        unseen = pl.DataFrame({"user": user, "task": task}).with_columns(taken=False, real=False)
        return pl.concat([rows, unseen])

    def _describe(self, choices: pl.DataFrame, matrix: pl.DataFrame, history: History) -> Examples:
        choices = self._without_known(choices).sort("moment", "user", "task", "real")
        visit = choices.select(pl.struct("moment", "user").rle_id()).to_series()
        firsts = choices.filter(visit.is_first_distinct())
        visits = self.past.visits(_codes(firsts["user"]), singles(firsts["moment"]))
        task, moment = _codes(choices["task"]), singles(choices["moment"])
        interest = uptake(matrix, task, moment, self.settings)
        pairs = Pairs(Slates(visits, _codes(visit), task), history, self.catalogue)
        columns = pairs.features(task_features(self.catalogue, task, moment, interest))
        return Examples(columns, choices["taken"].to_numpy())

    def _without_known(self, choices: pl.DataFrame) -> pl.DataFrame:
        """Drop the tasks drawn as unseen that the user had in fact met by the end of that day."""
        if choices["real"].all():
            return choices
        met = self.past.matrix.select("user", "task", met="seen")
        met = met.filter(pl.col("user").is_in(choices["user"].unique().implode()))
        choices = choices.join(met, on=["user", "task"], how="left")
        known = (pl.col("met") < pl.col("moment") + 1).fill_null(False)
        return choices.filter(pl.col("real") | ~known)


def _known_since(history: History) -> Singles:
    """From when a task counts as on show, if the logs do not say when it opened.

    One that nobody had taken yet may not have existed, so it must not be drawn as unseen. Nor may
    its first take count, or every new task would look like a sure thing.
    """
    first = history.first_takes()
    return np.full_like(first, LONG_AGO) if history.logs_browsing else first


def _codes(column: pl.Series) -> Codes:
    return column.cast(pl.Int32).to_numpy(writable=True)
