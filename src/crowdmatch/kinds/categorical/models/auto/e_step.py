"""The E step of the crowd model: infer each task from counts that leave that task out."""

import math
from typing import NamedTuple

import numpy as np

from crowdmatch.kinds.categorical.models.m_step import NO_MATRIX, Layout
from crowdmatch.kinds.categorical.models.prefetch import ANSWERS_AHEAD, prefetch
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.compiled import kernel

# The strength, in answers, of the prior that draws a row of a confusion matrix toward the habits.
ROW_PRIOR = 10.0
LEAST_CHANCE = 0.01
# Among many labels, one that a user gives wrongly in a smaller share of answers is no habit.
LEAST_HABIT = 0.1
# Products of many chances are rescaled before they overflow, and never reach 0.
RESCALE_EVERY, HUGE, TINY = 16, 1e100, 1e-100

Ease = tuple[float, ...]
"""Per level, the factor on the odds of a right answer. A tuple, so that its loops unroll."""


class UserCounts(NamedTuple):
    """Expected counts, from the M step."""

    right: Floats
    answered: Floats
    """With `right`, per user and including the prior."""
    cells: Floats
    margins: Floats
    """As `MStep.margins` gives them."""
    repeats: Floats
    """On tasks without a matrix, by user and label: the times that it was given wrongly."""
    n_menus: int
    habit_prior: float


class TaskPriors(NamedTuple):
    wins: Floats
    """By label and level, and including the prior, as are the next two."""
    level_wins: Floats
    even_wins: Floats
    has_prior: Mask
    is_open: Mask
    rivals: Floats
    evidence: Floats


@kernel
def expect(
    layout: Layout,
    users: UserCounts,
    tasks: TaskPriors,
    ease: Ease,
    belief: Floats,
    chance: Floats,
    low: int,
    high: int,
) -> tuple[float, float]:
    """Update `belief`, which counts the experts, and `chance`, which does not.

    Gives how far the chances moved, and the log likelihood of the answers. It is one long loop
    because passing arrays to a helper for each task costs as much as the arithmetic.
    """
    starts, label_starts, label, matrix, user, chosen, row, counted = layout
    right, answered, cells, margins, repeats, n_menus, habit_prior = users
    wins, level_wins, even_wins, has_prior, is_open, rivals, evidence = tasks
    levels, moved, likelihood = np.uint32(len(ease)), 0.0, 0.0
    room, width = (label_starts[high] - label_starts[low]) * levels, cells.shape[1] // levels
    # A state's weight is `joint` over `below`, times its level's `shared`.
    joint, below, shared = np.empty(room), np.empty(room), np.empty(levels)
    believed, habits = np.empty(room), np.empty(width)
    for task in range(low, high):
        first, size = label_starts[task], label_starts[task + 1] - label_starts[task]
        own, each, total = first * levels, 1 / rivals[task], 0.0

        for option in range(size):
            code, believed[option] = label[first + option], 0.0
            # The last candidate of an open task stands for all the labels that nobody named.
            is_unnamed = is_open[task] and option + 1 == size
            copies = max(rivals[task] + 2 - size, 1.0) if is_unnamed else 1.0
            for level in range(len(ease)):
                state = option * levels + np.uint32(level)
                believed[option] += belief[own + state]
                if has_prior[task]:
                    joint[state] = (wins[code, level] - belief[own + state]) / even_wins[code]
                else:
                    joint[state] = copies * level_wins[level]
                below[state], shared[level] = 1.0, 1.0
                total += joint[state]

        for answer in range(starts[task], starts[task + 1]):
            who, amount, given = user[answer], counted[answer], chosen[answer] - first
            error = 1 - (right[who] - amount * believed[given]) / (answered[who] - amount)
            is_due = False
            if matrix[task] == NO_MATRIX:
                # All labels but the given one share a factor, so a task takes linear time.
                habit = 0.0
                if len(repeats):
                    habit = (repeats[row[answer]] - amount * (1 - believed[given])) / answered[who]
                    habit *= habit > LEAST_HABIT
                for level in range(len(ease)):
                    state = given * levels + np.uint32(level)
                    hit = _eased(1 - error, error * each, ease[level])
                    miss = max(error * each / (hit + error), habit)
                    joint[state] *= hit / ((hit + error) * miss)
                    shared[level] *= miss
                    is_due |= joint[state] > HUGE
                if shared[0] < TINY:
                    likelihood += math.log(shared.max())
                    shared /= shared.max()
            else:
                soon = min(answer + ANSWERS_AHEAD, len(row) - 1)
                prefetch(cells, row[soon])
                prefetch(margins, user[soon] * n_menus)
                said, sheet, errors = row[answer], np.uint32(who * n_menus + matrix[task]), 0.0
                for option in range(size):
                    mine = amount * (1 - believed[option])
                    wrong = margins[sheet, width * levels + option] - mine * (option == given)
                    could = margins[sheet, width * (levels + 1) + option] - mine
                    habits[option] = (wrong + habit_prior * error * each) / (could + habit_prior)
                    errors += habits[option]
                for option in range(size):
                    miss = errors - habits[option]
                    for level in range(len(ease)):
                        state = option * levels + np.uint32(level)
                        hit = _eased(max(1 - miss, LEAST_CHANCE), miss * each, ease[level])
                        prior = ROW_PRIOR * (hit if option == given else habits[given])
                        mine = amount * belief[own + state]
                        joint[state] *= (cells[said, state] - mine) * (hit + miss) + prior
                        below[state] *= (margins[sheet, state] - mine + ROW_PRIOR) * (hit + miss)
                is_due = (answer - starts[task] + 1) % RESCALE_EVERY == 0
            if is_due:
                likelihood += math.log(_normalise(joint, below, shared, size, ease))
        likelihood += math.log(_normalise(joint, below, shared, size, ease) / total)

        total = 0.0
        for option in range(size):
            summed = 0.0
            for level in range(len(ease)):
                summed += joint[option * levels + np.uint32(level)]
            moved += abs(summed - chance[first + option])
            chance[first + option] = summed
            total += summed * evidence[first + option]
        for option in range(size):
            scale = evidence[first + option] / total
            for level in range(len(ease)):
                state = option * levels + np.uint32(level)
                belief[own + state] = joint[state] * scale
    return moved, likelihood


@kernel
def _eased(hit: float, each_miss: float, ease: float) -> float:
    """Scale the odds of a right answer. No task is so hard that it takes a user below guessing."""
    return max(hit * ease, min(hit, each_miss))


@kernel
def _normalise(joint: Floats, below: Floats, shared: Floats, size: int, ease: Ease) -> float:
    """Leave each state's chance in `joint` alone, and give what their weights added up to."""
    levels, total = np.uint32(len(ease)), 0.0
    for level in range(len(ease)):
        for option in range(size):
            state = option * levels + np.uint32(level)
            joint[state] *= shared[level] / below[state]
            total += joint[state]
        shared[level] = 1.0
    scale = 1 / total
    for index in range(size * levels):
        joint[index], below[index] = max(joint[index] * scale, TINY), 1.0
    return total
