"""The model of a crowd behind `auto`, in a simple form and a detailed one.

In the simple form each user has one accuracy, drawn toward the crowd's. The detailed form adds
class priors, a hidden level of difficulty per task, and per user a confusion matrix for each level,
drawn toward that user's accuracy. Levels let it see users who go wrong together, whose agreement is
worth less than it seems.

Updates are collapsed: a task is judged by counts that leave its own answers out. So no answer
vouches for itself, and the result for a task with gold is a fair test of the model.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.labels.tally import NO_COLUMN, Counter, exposure
from crowdmatch.models.problem import LabelProblem

MAX_STEPS = 20
TOLERANCE = 1e-3
# What is assumed of a crowd before any evidence, and how many answers that is worth.
PRIOR_ACCURACY, PRIOR_ANSWERS = 0.75, 4.0
# However badly others did, a newcomer is taken to know the answer this often.
LEAST_KNOWLEDGE = 0.1
# The answers that it takes to move a user halfway from the crowd, and a row from its user.
USER_PULL, ROW_PULL = 10.0, 10.0
RESCALE_EVERY = 16
TINY = 1e-100


@dataclass(frozen=True)
class Form:
    ease: tuple[float, ...]
    """Per level, the factor on a user's odds of being right."""
    typical_share: tuple[float, ...]
    """Per level, the share of the vote that the true label has. It only sets the start."""
    detailed: bool


SIMPLE = Form(ease=(1.0,), typical_share=(1.0,), detailed=False)
DETAILED = Form(ease=(1 / np.e, 1.0, np.e), typical_share=(0.4, 0.7, 1.0), detailed=True)


@dataclass(frozen=True)
class Opinion:
    chance: Floats
    """Per slot, from the crowd's answers alone."""
    push: Floats
    """Per answer, the log odds that it adds to its own label."""


def fit_crowd(
    problem: LabelProblem,
    candidates: Candidates,
    form: Form,
    start: Floats,
    evidence: Floats,
    threads: int,
) -> Opinion:
    """`start` is a first guess at each slot's chance, and `evidence` what experts say of it."""
    counted = _counted(problem, candidates)
    counter = Counter(problem, candidates, counted, threads, len(form.ease), form.detailed)
    answered = np.bincount(problem.user, counted, problem.n_users).astype(np.float64)
    belief = _split_into_levels(candidates, form, candidates.normalised(start * evidence))
    # A prior must not overrule a task's only answer, and says nothing of labels on no menu.
    has_prior = form.detailed & ~candidates.is_open & (np.diff(problem.starts) > 1)
    even_wins, collisions = exposure(candidates), _Collisions(problem, candidates)
    record = 0.0 if problem.record is None else problem.record
    guessing = float(np.mean(1 / np.maximum(candidates.sizes, 2)))
    least = guessing + LEAST_KNOWLEDGE * (1 - guessing)
    chance, odds = np.empty(len(start)), np.empty(len(counted))
    for _ in range(MAX_STEPS):
        tally = counter.count(belief)
        mean = (tally.right.sum() + PRIOR_ANSWERS * PRIOR_ACCURACY) / (answered.sum() + PRIOR_ANSWERS)
        right = tally.right + USER_PULL * expit(logit(max(mean, least)) + record)
        expect = partial(
            _expect, problem.starts, problem.user, counted, candidates.chosen, candidates.starts,
            candidates.label, counter.column, candidates.is_open, has_prior, evidence,
            np.array(form.ease), collisions.rivals(belief), right, answered + USER_PULL,
            tally.cells, np.einsum("ugs->us", tally.cells), tally.wins, tally.wins.sum(axis=0),
            even_wins, belief, chance, odds,
        )  # fmt: skip
        if sum(counter.sweep(expect)) <= TOLERANCE * problem.n_tasks:
            break
    return Opinion(chance, np.log(odds))


def _counted(problem: LabelProblem, candidates: Candidates) -> Floats:
    """An answer says something about its user only when there is another to hold it against."""
    sizes = np.diff(problem.starts)
    checked = np.repeat((sizes > 1) | candidates.has_expert, sizes).astype(np.float64)
    return checked if problem.freshness is None else checked * problem.freshness


def _split_into_levels(candidates: Candidates, form: Form, chance: Floats) -> Floats:
    if len(form.ease) == 1:
        return chance
    votes = candidates.votes()
    share = (votes + 0.5) / candidates.spread(candidates.totals(votes) + 1)
    nearness = np.exp(-10 * (share[:, None] - form.typical_share) ** 2)
    nearness *= (chance / np.einsum("sl->s", nearness))[:, None]
    return np.ravel(nearness)


class _Collisions:
    """Among how many wrong labels users seem to choose, on tasks that have no menu.

    That is one over the chance that two wrong answers to a task are the same.
    """

    def __init__(self, problem: LabelProblem, candidates: Candidates) -> None:
        self._slots = np.flatnonzero(np.repeat(candidates.is_open, candidates.sizes))
        self._n_slots = len(candidates.label)
        if len(self._slots):
            votes = candidates.votes()
            wrong = candidates.spread(candidates.totals(votes)) - votes
            alike = votes * (votes - 1) / 2
            self._pairs = (wrong * (wrong - 1) / 2)[self._slots]
            self._alike = (candidates.spread(candidates.totals(alike)) - alike)[self._slots]

    def rivals(self, belief: Floats) -> float:
        if not len(self._slots):
            return 1.0
        chance = np.einsum("sl->s", belief.reshape(self._n_slots, -1))[self._slots]
        return float(((chance * self._pairs).sum() + 1) / ((chance * self._alike).sum() + 1))


@kernel
def _expect(
    starts: Counts,
    user: Codes,
    counted: Floats,
    chosen: Codes,
    slot_starts: Counts,
    label: Codes,
    column: Codes,
    is_open: Mask,
    has_prior: Mask,
    evidence: Floats,
    ease: Floats,
    open_rivals: float,
    right: Floats,
    answered: Floats,
    cells: Floats,
    row_totals: Floats,
    wins: Floats,
    level_wins: Floats,
    even_wins: Floats,
    belief: Floats,
    chance: Floats,
    odds: Floats,
    low: int,
    high: int,
) -> float:
    """Update `belief`, `chance` and each answer's `odds`. Gives how far beliefs moved."""
    levels, moved = len(ease), 0.0
    room = (slot_starts[high] - slot_starts[low]) * levels
    joint, fits = np.empty(room), np.empty(room)
    for task in range(low, high):
        first, size = slot_starts[task], slot_starts[task + 1] - slot_starts[task]
        own, offset = belief[first * levels : (first + size) * levels], column[task] * levels
        rivals = open_rivals if is_open[task] else max(size - 1.0, 1.0)
        for option in range(size):
            code = label[first + option]
            for level in range(levels):
                state = option * levels + level
                if has_prior[task]:
                    joint[state] = (wins[code, level] - own[state] + 1) / (even_wins[code] + levels)
                else:
                    joint[state] = level_wins[level] + 1
                if is_open[task] and option == size - 1:
                    joint[state] *= max(rivals + 2 - size, 1.0)

        for answer in range(starts[task], starts[task + 1]):
            who, given, amount = user[answer], chosen[answer] - first, counted[answer]
            hits = right[who]
            for level in range(levels):
                hits -= amount * own[given * levels + level]
            misses = max(answered[who] - amount - hits, TINY)
            for level in range(levels):
                # No task is so hard that it takes a user below guessing.
                level_hits = max(hits * ease[level], min(hits, misses / rivals))
                each_miss = misses / ((level_hits + misses) * rivals)
                for option in range(size):
                    fits[option * levels + level] = each_miss
                fits[given * levels + level] = 1 - each_miss * rivals
            if column[task] != NO_COLUMN:
                row, totals = cells[who, column[task] + given, offset:], row_totals[who, offset:]
                for state in range(len(own)):
                    mine = amount * own[state]
                    fits[state] = (max(row[state] - mine, 0.0) + ROW_PULL * fits[state]) / (
                        totals[state] - mine + ROW_PULL
                    )
            if_true = if_any = 0.0
            for state in range(len(own)):
                joint[state] *= fits[state]
                if_any += fits[state]
            for level in range(levels):
                if_true += fits[given * levels + level]
            odds[answer] = (if_true * (size - 1) + TINY) / (if_any - if_true + TINY)
            if (answer - starts[task] + 1) % RESCALE_EVERY == 0:
                _normalise(joint, len(own))

        _normalise(joint, len(own))
        for option in range(size):
            chance[first + option] = 0.0
            for state in range(option * levels, (option + 1) * levels):
                chance[first + option] += joint[state]
                joint[state] *= evidence[first + option]
        total = joint[: len(own)].sum()
        for state in range(len(own)):
            moved += abs(joint[state] / total - own[state])
            own[state] = joint[state] / total
    return moved


@kernel
def _normalise(values: Floats, size: int) -> None:
    """No value falls to 0, so later answers or gold can still revive it."""
    total = 0.0
    for index in range(size):
        total += values[index]
    for index in range(size):
        values[index] = max(values[index] / total, TINY)
