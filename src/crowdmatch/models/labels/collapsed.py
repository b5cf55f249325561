"""The E step of the crowd model: judge each task by counts that leave that task out."""

import math
from typing import NamedTuple

import numpy as np

from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.labels.prefetch import ANSWERS_AHEAD, prefetch
from crowdmatch.models.labels.tally import NO_MATRIX, Layout

# The answers that it takes to move a row of a confusion matrix halfway from its user's accuracy.
ROW_PULL = 10.0
# Products of many chances are rescaled before they underflow, and never reach 0.
RESCALE_EVERY, TINY = 16, 1e-100

Ease = tuple[float, ...]
"""Per level, the factor on a user's odds of being right. A tuple, so that its loops unroll."""


class Users(NamedTuple):
    right: Floats
    answered: Floats
    """With `right`, per user and including the prior."""
    cells: Floats
    state_totals: Floats
    n_menus: int


class Tasks(NamedTuple):
    wins: Floats
    level_wins: Floats
    even_wins: Floats
    has_prior: Mask
    is_open: Mask
    rivals: Floats
    evidence: Floats


@kernel
def expect(
    layout: Layout,
    users: Users,
    tasks: Tasks,
    ease: Ease,
    belief: Floats,
    chance: Floats,
    low: int,
    high: int,
) -> tuple[float, float]:
    """Update `belief`, which counts the experts, and `chance`, which does not.

    Gives how far the beliefs moved, and the log likelihood of the answers.
    """
    starts, slot_starts, _, matrix, user, chosen, row, counted = layout
    right, answered, cells, state_totals, n_menus = users
    levels, moved, likelihood = np.uint32(len(ease)), 0.0, 0.0
    room = (slot_starts[high] - slot_starts[low]) * levels
    joint, fits = np.empty(room), np.empty(room)
    for task in range(low, high):
        first, size = slot_starts[task], slot_starts[task + 1] - slot_starts[task]
        own, n_states = first * levels, size * levels
        _set_prior(joint, layout, tasks, belief, task, ease)
        _normalise(joint, n_states)
        for answer in range(starts[task], starts[task + 1]):
            who, amount = user[answer], counted[answer]
            hits = right[who]
            for level in range(levels):
                hits -= amount * belief[chosen[answer] * levels + np.uint32(level)]
            misses = answered[who] - amount - hits
            _set_fits(fits, size, chosen[answer] - first, hits, misses, tasks.rivals[task], ease)
            if matrix[task] == NO_MATRIX:
                for state in range(n_states):
                    joint[state] *= fits[state]
            else:
                soon = min(answer + ANSWERS_AHEAD, len(row) - 1)
                prefetch(cells, row[soon])
                prefetch(state_totals, user[soon] * n_menus)
                said, sheet = row[answer], np.uint32(who * n_menus + matrix[task])
                for state in range(n_states):
                    mine = amount * belief[own + state]
                    seen = cells[said, state] - mine + ROW_PULL * fits[state]
                    joint[state] *= seen / (state_totals[sheet, state] - mine + ROW_PULL)
            if (answer - starts[task] + 1) % RESCALE_EVERY == 0:
                likelihood += math.log(_normalise(joint, n_states))
        likelihood += math.log(_normalise(joint, n_states))
        moved += _store(joint, tasks.evidence, belief, chance, first, size, ease)
    return moved, likelihood


@kernel
def _set_prior(
    joint: Floats, layout: Layout, tasks: Tasks, belief: Floats, task: int, ease: Ease
) -> None:
    levels, first = np.uint32(len(ease)), layout.slot_starts[task]
    size = layout.slot_starts[task + 1] - first
    for option in range(size):
        code = layout.label[first + option]
        # The last slot of an open task stands for all the labels that nobody named.
        is_unnamed = tasks.is_open[task] and option + 1 == size
        copies = max(tasks.rivals[task] + 2 - size, 1.0) if is_unnamed else 1.0
        for level in range(levels):
            state = option * levels + np.uint32(level)
            if tasks.has_prior[task]:
                others = tasks.wins[code, level] - belief[first * levels + state]
                joint[state] = (others + 1) / (tasks.even_wins[code] + levels)
            else:
                joint[state] = copies * (tasks.level_wins[level] + 1)


@kernel
def _set_fits(
    fits: Floats, size: int, given: int, hits: float, misses: float, rivals: float, ease: Ease
) -> None:
    """Per state, the chance of the answer for a user whose errors are even."""
    levels, each_miss = np.uint32(len(ease)), misses / rivals
    for level in range(len(ease)):
        # No task is so hard that it takes a user below guessing.
        hit = max(hits * ease[level], min(hits, each_miss))
        scale = 1 / (hit + misses)
        for option in range(size):
            fits[option * levels + np.uint32(level)] = scale * each_miss
        fits[given * levels + np.uint32(level)] = scale * hit


@kernel
def _store(
    joint: Floats,
    evidence: Floats,
    belief: Floats,
    chance: Floats,
    first: int,
    size: int,
    ease: Ease,
) -> float:
    levels, total, moved = np.uint32(len(ease)), 0.0, 0.0
    for option in range(size):
        chance[first + option] = 0.0
        for level in range(levels):
            state = option * levels + np.uint32(level)
            chance[first + option] += joint[state]
            joint[state] *= evidence[first + option]
            total += joint[state]
    for index in range(size * levels):
        moved += abs(joint[index] / total - belief[first * levels + index])
        belief[first * levels + index] = joint[index] / total
    return moved


@kernel
def _normalise(values: Floats, size: int) -> float:
    total = 0.0
    for index in range(size):
        total += values[index]
    for index in range(size):
        values[index] = max(values[index] / total, TINY)
    return total
