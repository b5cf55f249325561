"""Dawid and Skene (1979): each user has a confusion matrix, fitted by EM from the vote.

Gold fixes a task's label, and a review is evidence that is right `expert_accuracy` of the time.
On tasks outside the category's common menus a user has one accuracy in place of a matrix.
"""

from functools import partial

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.labels.candidates import find_candidates
from crowdmatch.models.labels.tally import NO_COLUMN, Counter, exposure
from crowdmatch.models.labels.verdict import verdict
from crowdmatch.models.problem import LabelFit, LabelProblem
from crowdmatch.settings import Settings

MAX_STEPS = 100
# EM stops when the mean task's chances move by less than this.
TOLERANCE = 1e-3
# Each row of a matrix starts with half an answer of this accuracy, so that no cell is 0 or 1.
PRIOR_ANSWERS = 0.5
PRIOR_ACCURACY = 0.7
# Products of many chances are rescaled before they underflow.
RESCALE_EVERY = 16


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    counted = np.ones(len(problem.user)) if problem.freshness is None else problem.freshness
    counter = Counter(problem, candidates, counted, settings.thread_count)
    answered = np.bincount(problem.user, counted, problem.n_users)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    chance = candidates.normalised((candidates.votes() + 1e-9) * evidence)
    prior_cells, even_wins = _prior_cells(counter.menu_sizes), exposure(candidates)
    weight = np.empty(len(problem.user))
    for _ in range(MAX_STEPS):
        tally = counter.count(chance)
        confusion = tally.cells + prior_cells
        confusion /= np.einsum("ugt->ut", confusion)[:, None, :]
        accuracy = (tally.right + PRIOR_ANSWERS * PRIOR_ACCURACY) / (answered + PRIOR_ANSWERS)
        class_prior = (tally.wins[:, 0] + 1) / (even_wins + 1)
        expect = partial(
            _expect, problem.starts, problem.user, candidates.chosen, candidates.starts,
            candidates.label, counter.column, evidence, class_prior, confusion, accuracy, chance,
            weight,
        )  # fmt: skip
        if sum(counter.sweep(expect)) <= TOLERANCE * problem.n_tasks:
            break
    return verdict(problem, candidates, chance, np.abs(np.log(weight)), settings)


def _prior_cells(menu_sizes: Counts) -> Floats:
    """By label given and true label."""
    menu = np.repeat(np.arange(len(menu_sizes)), menu_sizes)
    cells = (menu[:, None] == menu) * (1 - PRIOR_ACCURACY) / (menu_sizes[menu] - 1)
    np.fill_diagonal(cells, PRIOR_ACCURACY)
    return np.multiply(cells, PRIOR_ANSWERS, dtype=np.float64)


@kernel
def _expect(
    starts: Counts,
    user: Codes,
    chosen: Codes,
    slot_starts: Counts,
    label: Codes,
    column: Codes,
    evidence: Floats,
    class_prior: Floats,
    confusion: Floats,
    accuracy: Floats,
    chance: Floats,
    odds: Floats,
    low: int,
    high: int,
) -> float:
    """Update `chance`, and each answer's `odds` for its own label. Gives how far chances moved."""
    scratch, moved = np.empty(slot_starts[high] - slot_starts[low]), 0.0
    for task in range(low, high):
        first, size = slot_starts[task], slot_starts[task + 1] - slot_starts[task]
        rivals, offset = max(size - 1, 1), column[task]
        for option in range(size):
            scratch[option] = class_prior[label[first + option]] * evidence[first + option]
        for answer in range(starts[task], starts[task + 1]):
            who, given = user[answer], chosen[answer] - first
            if offset == NO_COLUMN:
                odds[answer] = accuracy[who] / (1 - accuracy[who]) * rivals
                scratch[given] *= odds[answer]
            else:
                row, total = confusion[who, offset + given, offset:], 0.0
                for option in range(size):
                    scratch[option] *= row[option]
                    total += row[option]
                odds[answer] = row[given] * rivals / (total - row[given])
            if (answer - starts[task] + 1) % RESCALE_EVERY == 0:
                _normalise(scratch, size)
        _normalise(scratch, size)
        for option in range(size):
            moved += abs(scratch[option] - chance[first + option])
            chance[first + option] = scratch[option]
    return moved


@kernel
def _normalise(values: Floats, size: int) -> None:
    total = 0.0
    for index in range(size):
        total += values[index]
    for index in range(size):
        values[index] /= total
