"""What became of the input rows, and what was decided about them. Partitions' accounts add up."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.phrases import count
from crowdmatch.schemas import INPUTS, PREDICTIONS, REJECTS
from crowdmatch.settings import Settings
from crowdmatch.staging import clock
from crowdmatch.staging.disputes import describe_disputes
from crowdmatch.staging.kinds import Guess, describe_guesses

# A handful of bad rows never fails a run, however small the table.
ALWAYS_TOLERATED = 100
SECOND = timedelta(seconds=1)

Tally = tuple[str, str]
"""A noun, and a sentence with `{}` for how many of them there are in all."""


@dataclass(eq=False)
class Account:
    """The rules write to one as they go."""

    rows_read: Counter[str] = field(default_factory=Counter)
    rows_used: Counter[str] = field(default_factory=Counter)
    times: list[datetime] = field(default_factory=list)
    """The newest row's is among them."""
    rejects: list[pl.DataFrame] = field(default_factory=list)
    """With the `table_name` that each row was meant for."""
    set_aside: Counter[str] = field(default_factory=Counter)
    """Answers, by the blocked user who gave them."""
    tallies: Counter[Tally] = field(default_factory=Counter)
    disputes: list[pl.DataFrame] = field(default_factory=list)
    guessed_kinds: dict[str, Guess] = field(default_factory=dict)
    """By name, the categories whose kind was told from their answers."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, others: Iterable["Account"]) -> None:
        for other in others:
            for name, entries in vars(other).items():
                own = getattr(self, name)
                own.extend(entries) if isinstance(own, list) else own.update(entries)


@dataclass(frozen=True)
class RowCounts:
    """The rows of every input table. The manifest has fields of the same names."""

    rows_read: dict[str, int]
    rows_used: dict[str, int]
    rows_superseded: dict[str, int]
    """Sound rows that another overrides: a later row, version or download, or a user's block."""
    rows_rejected: dict[str, int]
    answers_set_aside: int
    """Those of blocked users. They are among the superseded rows."""


@dataclass(frozen=True, eq=False)
class Statement:
    """The account of all rows, as users see it."""

    as_of: datetime | None
    """The last second that it covers, in the `timezone`. None if no row is dated."""
    rejects: pl.DataFrame
    """The `rejects` output."""
    counts: RowCounts
    guessed_kinds: dict[str, str]
    """By name, the categories whose kind was told from their answers."""
    decisions: tuple[str, ...]
    """What was decided on the user's behalf, a sentence each."""
    warnings: tuple[str, ...]
    """What a person should look at."""


def draw_up(
    account: Account, cutoff: datetime | None, replaced: Mapping[str, int], settings: Settings
) -> Statement:
    """`replaced` counts further rows, which later versions of their files have superseded."""
    rejects = {table: _rejects(account, table, settings) for table in INPUTS}
    read = {table: account.rows_read[table] + replaced.get(table, 0) for table in INPUTS}
    rejected = {table: rows.height for table, rows in rejects.items()}
    used = {table: account.rows_used[table] for table in INPUTS}
    used[PREDICTIONS.name] = account.rows_read[PREDICTIONS.name] - rejected[PREDICTIONS.name]
    superseded = {table: read[table] - used[table] - rejected[table] for table in INPUTS}
    tallies = sorted(tally for tally in account.tallies.items() if tally[1])
    decisions = [
        *_describe_set_aside(account.set_aside),
        *(sentence.format(count(number, noun)) for (noun, sentence), number in tallies),
        *account.notes,
        *describe_guesses(account.guessed_kinds),
        *describe_disputes(account.disputes, is_warning=False),
    ]
    return Statement(
        as_of=_as_of(max(account.times, default=None), cutoff, settings),
        rejects=pl.concat(rejects.values()).sort("file", "line", maintain_order=True),
        counts=RowCounts(read, used, superseded, rejected, account.set_aside.total()),
        guessed_kinds={name: guess.kind for name, guess in account.guessed_kinds.items()},
        decisions=tuple(dict.fromkeys(decisions)),
        warnings=(*describe_disputes(account.disputes, is_warning=True), *account.warnings),
    )


def _rejects(account: Account, table: str, settings: Settings) -> pl.DataFrame:
    parts = (REJECTS.conform(rows.filter(table_name=table)) for rows in account.rejects)
    rejects = pl.concat([REJECTS.empty(), *parts]).sort("file", "line", "reason", "row")
    read = account.rows_read[table]
    if rejects.height <= max(ALWAYS_TOLERATED, settings.max_reject_share * read):
        return rejects
    worst_file = rejects["file"].mode().min()
    file, line, reason, _ = rejects.filter(pl.col("file") == worst_file).row(0)
    raise InputError(
        f"{rejects.height:,} of {read:,} rows of {table} were rejected, which is over "
        f"max_reject_share ({settings.max_reject_share:g}); most are in {file}, "
        f"such as line {line}: {reason.rstrip('.')}."
    )


def _describe_set_aside(answers: Counter[str]) -> list[str]:
    if not answers:
        return []
    return [
        f"Set aside {count(answers.total(), 'answer')} of {count(len(answers), 'blocked user')}, "
        "as superseded. To keep a user's answers and only stop their offers, mark them paused."
    ]


def _as_of(newest: datetime | None, cutoff: datetime | None, settings: Settings) -> datetime | None:
    """A review with this time overrules all that is known, and yet begins no new night."""
    if newest is None:
        return None
    moment = cutoff - SECOND if cutoff else min(newest + SECOND, clock.now())
    return clock.in_zone(moment.replace(microsecond=0), settings.timezone)
