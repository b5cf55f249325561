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
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.labels.prefetch import ANSWERS_AHEAD, prefetch
from crowdmatch.models.labels.tally import NO_MATRIX, Counter, Layout, Tally
from crowdmatch.models.problem import LabelProblem

# Very large categories take fewer steps: their users have more answers, and settle sooner.
ANSWERS, MAX_STEPS = (1e6, 5e6), (20, 10)
TOLERANCE = 1e-3
# What is assumed of a crowd before any evidence, and how many answers that is worth.
PRIOR_ACCURACY, PRIOR_ANSWERS = 0.75, 4.0
# However badly others did, a newcomer is taken to know the answer this often.
LEAST_KNOWLEDGE = 0.1
# The answers that it takes to move a user halfway from the crowd, and a row from its user.
USER_PULL, ROW_PULL = 10.0, 10.0
SHARE_SHARPNESS = 10.0
# Products of many chances are rescaled before they underflow.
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


class _Beliefs(NamedTuple):
    """What the last M step found. `right` and `answered` include each user's prior."""

    right: Floats
    answered: Floats
    cells: Floats
    state_totals: Floats
    wins: Floats
    even_wins: Floats
    rivals: Floats


def fit_crowd(
    problem: LabelProblem,
    candidates: Candidates,
    form: Form,
    start: Floats,
    evidence: Floats,
    threads: int,
) -> Opinion:
    """`start` is a first guess at each slot's chance, and `evidence` what experts say of it."""
    levels = len(form.ease)
    counter = Counter(
        problem, candidates, _counted(problem, candidates), threads, levels, form.detailed
    )
    belief = _split_into_levels(candidates, form, start)
    # A prior must not overrule a task's only answer, and says nothing of labels on no menu.
    has_prior = form.detailed & ~candidates.is_open & (np.diff(problem.starts) > 1)
    guessing = float(np.mean(1 / (candidates.rivals + 1)))
    rivals, chance = _Rivals(candidates), np.empty(len(start))
    answered = counter.answered + USER_PULL
    for _ in range(int(np.interp(len(problem.user), ANSWERS, MAX_STEPS))):
        tally = counter.count(belief)
        right = tally.right + USER_PULL * _expected_accuracy(problem, counter, tally, guessing)
        beliefs = _Beliefs(
            right, answered, tally.cells, counter.state_totals(tally.cells), tally.wins,
            counter.even_wins, rivals.given(belief),
        )  # fmt: skip
        expect = partial(
            _expect, counter.layout, beliefs, np.array(form.ease), counter.n_menus,
            candidates.is_open, has_prior, evidence, belief, chance,
        )  # fmt: skip
        if sum(counter.sweep(expect)) <= TOLERANCE * problem.n_tasks:
            break
    accuracy = right / answered
    confusion = counter.confusion(tally, accuracy, levels * ROW_PULL)
    return Opinion(chance, counter.push(confusion, accuracy, beliefs.rivals))


def _expected_accuracy(
    problem: LabelProblem, counter: Counter, tally: Tally, guessing: float
) -> Floats | float:
    """What to expect of a user before any answer here: the crowd's mean, moved by the record."""
    right = float(tally.right.sum()) + PRIOR_ANSWERS * PRIOR_ACCURACY
    mean = right / (float(counter.answered.sum()) + PRIOR_ANSWERS)
    mean = max(mean, guessing + LEAST_KNOWLEDGE * (1 - guessing))
    return mean if problem.record is None else np.asarray(expit(logit(mean) + problem.record))


def _counted(problem: LabelProblem, candidates: Candidates) -> Floats:
    """An answer says something about its user only when there is another to hold it against."""
    sizes = np.diff(problem.starts)
    checked = np.repeat((sizes > 1) | candidates.has_expert, sizes).astype(np.float64)
    return checked if problem.freshness is None else checked * problem.freshness


def _split_into_levels(candidates: Candidates, form: Form, chance: Floats) -> Floats:
    if len(form.ease) == 1:
        return chance.copy()
    votes = candidates.votes
    share = (votes + 0.5) / candidates.spread(candidates.totals(votes) + 1)
    nearness = [np.exp(-SHARE_SHARPNESS * (share - typical) ** 2) for typical in form.typical_share]
    scale = chance / sum(nearness)
    return np.column_stack([level * scale for level in nearness]).ravel()


class _Rivals:
    """Among how many wrong labels users choose.

    For tasks that have no menu, that is one over the chance that two wrong answers are the same.
    """

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._slots = np.flatnonzero(np.repeat(candidates.is_open, candidates.sizes))
        if len(self._slots):
            votes = candidates.votes
            wrong = candidates.spread(candidates.totals(votes)) - votes
            alike = votes * (votes - 1) / 2
            self._pairs = (wrong * (wrong - 1) / 2)[self._slots]
            self._alike = (candidates.spread(candidates.totals(alike)) - alike)[self._slots]

    def given(self, belief: Floats) -> Floats:
        candidates = self._candidates
        if not len(self._slots):
            return candidates.rivals
        chance = np.einsum("sl->s", belief.reshape(len(candidates.label), -1))[self._slots]
        seeming = ((chance * self._pairs).sum() + 1) / ((chance * self._alike).sum() + 1)
        return np.where(candidates.is_open, seeming, candidates.rivals)


@kernel
def _expect(
    layout: Layout,
    beliefs: _Beliefs,
    ease: Floats,
    n_menus: int,
    is_open: Mask,
    has_prior: Mask,
    evidence: Floats,
    belief: Floats,
    chance: Floats,
    low: int,
    high: int,
) -> float:
    """The E step, into `belief` and `chance`. Gives how far beliefs moved."""
    starts, slot_starts, label, matrix, user, chosen, row, counted = layout
    right, answered, cells, state_totals, wins, even_wins, all_rivals = beliefs
    levels, moved = np.uint32(len(ease)), 0.0
    level_wins = np.zeros(levels)
    for code in range(len(wins)):
        for level in range(levels):
            level_wins[level] += wins[code, level]
    joint = np.empty((slot_starts[high] - slot_starts[low]) * levels)
    for task in range(low, high):
        first, size = slot_starts[task], slot_starts[task + 1] - slot_starts[task]
        own, n_states, rivals = first * levels, size * levels, all_rivals[task]

        # The prior. The last slot of an open task stands for all the labels that nobody named.
        for option in range(size):
            code = label[first + option]
            copies = max(rivals + 2 - size, 1.0) if is_open[task] and option + 1 == size else 1.0
            for level in range(levels):
                state = option * levels + np.uint32(level)
                joint[state] = copies * (level_wins[level] + 1)
                if has_prior[task]:
                    others = wins[code, level] - belief[own + state]
                    joint[state] = (others + 1) / (even_wins[code] + levels)

        # The answers.
        for answer in range(starts[task], starts[task + 1]):
            who, given, amount = user[answer], chosen[answer] - first, counted[answer]
            prefetch(cells, row[min(answer + ANSWERS_AHEAD, len(row) - 1)])
            prefetch(state_totals, user[min(answer + ANSWERS_AHEAD, len(row) - 1)] * n_menus)
            said, sheet = row[answer], np.uint32(who * n_menus + matrix[task])
            hits = right[who]
            for level in range(levels):
                hits -= amount * belief[own + given * levels + np.uint32(level)]
            each_miss = (answered[who] - amount - hits) / rivals
            for level in range(levels):
                # No task is so hard that it takes a user below guessing.
                hit = max(hits * ease[level], min(hits, each_miss))
                scale = ROW_PULL / (hit + each_miss * rivals)
                for option in range(size):
                    state = option * levels + np.uint32(level)
                    fit = scale * (hit if option == given else each_miss)
                    if matrix[task] != NO_MATRIX:
                        mine = amount * belief[own + state]
                        fit += cells[said, state] - mine
                        fit /= state_totals[sheet, state] - mine + ROW_PULL
                    joint[state] *= fit
            if (answer - starts[task] + 1) % RESCALE_EVERY == 0:
                _normalise(joint, n_states)

        # The crowd's word alone, then with the expert's.
        _normalise(joint, n_states)
        total = 0.0
        for option in range(size):
            chance[first + option] = 0.0
            for state in range(option * levels, option * levels + levels):
                chance[first + option] += joint[state]
                joint[state] *= evidence[first + option]
                total += joint[state]
        for state in range(n_states):
            moved += abs(joint[state] / total - belief[own + state])
            belief[own + state] = joint[state] / total
    return moved


@kernel
def _normalise(values: Floats, size: int) -> None:
    """No value falls to 0, so later answers or gold can still revive it."""
    total = 0.0
    for index in range(size):
        total += values[index]
    for index in range(size):
        values[index] = max(values[index] / total, TINY)
