"""Dawid and Skene (1979): each user has a confusion matrix, fitted by EM from the vote.

    P(task j is z | answers) is proportional to p[z] * product over its users of pi_u[answer | z]

Gold fixes a task's label, and a review is evidence that is right `expert_accuracy` of the time.
On tasks outside the category's common menus a user has one accuracy in place of a matrix.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import LEAST_SCORE, find_candidates
from crowdmatch.kinds.categorical.models.decode import decode
from crowdmatch.kinds.categorical.models.m_step import NO_MATRIX, Layout, MStep, tolerance
from crowdmatch.kinds.categorical.models.prefetch import ANSWERS_AHEAD, prefetch
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.models.arrays import Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.settings import Settings

MAX_STEPS, TOLERANCE = 100, 1e-4
# Each true label starts with a fraction of an answer, so that no cell is 0 or 1.
PRIOR_ACCURACY, PRIOR_ANSWERS = 0.7, 0.5


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    m_step = MStep(problem, candidates, problem.freshness, settings.thread_count)
    evidence = candidates.expert_evidence(settings.expert_accuracy) * candidates.copies()
    enough = tolerance(problem, TOLERANCE)
    # With nothing counted all users are alike, so the first E step is a vote.
    counts, chance = m_step.nothing(), np.zeros(len(evidence))
    accuracy, class_prior = np.full(problem.n_users, PRIOR_ACCURACY), np.ones(problem.n_labels + 1)
    for _ in range(MAX_STEPS):
        confusion = m_step.confusion(counts, PRIOR_ACCURACY, PRIOR_ANSWERS)
        with np.errstate(divide="ignore"):  # Rows that only pad are not read.
            logs = np.log(confusion), np.log(accuracy / (1 - accuracy))
        priors = (candidates.rivals, evidence, class_prior)
        expect = partial(_expect, m_step.layout, *priors, *logs, chance)
        if converged := sum(m_step.chunks.sweep(expect)) <= enough:
            break
        counts = m_step.count(chance)
        accuracy = counts.right + PRIOR_ANSWERS * PRIOR_ACCURACY
        accuracy /= m_step.answered + PRIOR_ANSWERS
        class_prior = (counts.wins[:, 0] + 1) / (m_step.even_wins + 1)
    weight = np.abs(m_step.log_odds(confusion, accuracy, candidates.rivals))
    return replace(decode(problem, candidates, chance, weight, settings), converged=converged)


@kernel
def _expect(
    layout: Layout,
    rivals: Floats,
    evidence: Floats,
    class_prior: Floats,
    log_confusion: Floats,
    log_odds: Floats,
    chance: Floats,
    low: int,
    high: int,
) -> float:
    """The E step, into `chance`. Gives how far the chances moved."""
    starts, label_starts, label, matrix, user, chosen, row, _ = layout
    score, moved = np.empty(label_starts[high] - label_starts[low]), 0.0
    for task in range(low, high):
        first, size = label_starts[task], label_starts[task + 1] - label_starts[task]
        if matrix[task] == NO_MATRIX:
            score[:size], log_rivals = 0.0, math.log(rivals[task])
            for answer in range(starts[task], starts[task + 1]):
                score[chosen[answer] - first] += log_odds[user[answer]] + log_rivals
        else:
            for answer in range(starts[task], starts[task + 1]):
                prefetch(log_confusion, row[min(answer + ANSWERS_AHEAD, len(row) - 1)])
            for option in range(size):
                total = 0.0
                for answer in range(starts[task], starts[task + 1]):
                    total += log_confusion[row[answer], option]
                score[option] = total
        highest, total = -np.inf, 0.0
        for option in range(size):
            highest = max(highest, score[option])
        for option in range(size):
            prior = class_prior[label[first + option]] * evidence[first + option]
            score[option] = prior * math.exp(max(score[option] - highest, LEAST_SCORE))
            total += score[option]
        for option in range(size):
            moved += abs(score[option] / total - chance[first + option])
            chance[first + option] = score[option] / total
    return moved
