"""What gold and reviews teach about the model itself.

A checked task's posterior was formed without its expert's label, so it can be marked against it.
A softmax regression on those tasks adds to each label's log chance

    a log(posterior) + b log(vote share) + c [it leads] + d[label] + sum of e[user, label given]

which mends confidence, labels that the crowd under-calls, and whose word to take for what. Checked
tasks need not be a fair sample, as long as they were picked by their answers alone.
"""

from dataclasses import replace
from threading import Lock

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from crowdmatch.kinds.categorical.models.auto.cvb import LabelPosterior
from crowdmatch.kinds.categorical.models.candidates import Candidates, TaskLabels
from crowdmatch.kinds.categorical.models.majority import vote_shares
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Codes, Floats
from crowdmatch.models.sums import totals

# Prior standard deviations, in log odds: of a and b, of c, of d and of e.
POWER_SD, WINNER_SD, LABEL_SD, USER_SD = 0.25, 0.3, 0.35, 0.4
# A label that is ruled out counts as having this chance.
LEAST_CHANCE = 0.01
# Users get a weight per label while that makes no more weights than this, or than answers.
FREE_PAIRS = 2**18
# On a task with more answers than this each counts for less, or one surprise would move too much.
FULL_WEIGHT = 8
# Features are numbered in the order of the equation, so the labels' follow a, b and c.
FIRST_LABEL = 3
# The search stops when no coefficient's slope is above this.
TOLERANCE = 1e-2
# L-BFGS takes dot products from BLAS, whose last bits depend on its threads. The limit on those is
# the whole process's, so only one fit at a time may hold it.
_LIBRARIES, _LIMITING = ThreadpoolController(), Lock()


def correct(
    problem: LabelProblem, candidates: Candidates, posterior: LabelPosterior, evidence: Floats
) -> LabelPosterior:
    """The posterior after the regression. A term adds its value times its feature's coefficient."""
    terms = _label_terms(candidates, posterior.chance)
    pair, pair_value = _answer_term(problem, posterior.log_odds)
    pair = pair + (FIRST_LABEL + candidates.unnamed + 1)
    scores, checked = np.log(posterior.chance), candidates.has_expert
    is_checked = np.repeat(checked, candidates.sizes)
    place = np.cumsum(is_checked) - 1
    rows, answers = np.flatnonzero(is_checked), np.flatnonzero(is_checked[candidates.chosen])
    entries = [(place[rows], feature[rows], value[rows]) for feature, value in terms]
    entries.append((place[candidates.chosen[answers]], pair[answers], pair_value[answers]))
    row, feature, value = map(np.concatenate, zip(*entries, strict=True))
    seen, feature = np.unique(feature, return_inverse=True)
    tasks = TaskLabels(np.concatenate([[0], np.cumsum(candidates.sizes[checked])]))
    offset, evidence, weight = scores[rows], evidence[rows], _freshness(problem)[checked]

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        """Minus the log posterior under a standard normal prior, and its gradient."""
        chance = tasks.softmax(offset + totals(row, value * coefficients[feature], len(rows)))
        likelihood = tasks.totals(chance * evidence)
        residual = chance * (evidence / tasks.spread(likelihood) - 1) * tasks.spread(weight)
        total = (coefficients**2).sum() / 2 - (weight * np.log(likelihood)).sum()
        return total, np.subtract(coefficients, totals(feature, value * residual[row], len(seen)))

    with _LIMITING, _LIBRARIES.limit(limits=1, user_api="blas"):
        best = minimize(
            loss, np.zeros(len(seen)), jac=True, method="L-BFGS-B", options={"gtol": TOLERANCE}
        )
    coefficients = np.zeros(pair.max(initial=FIRST_LABEL + candidates.unnamed) + 1)
    coefficients[seen] = best.x
    for its_feature, its_value in terms:
        scores += coefficients[its_feature] * its_value
    by_answer = coefficients[pair] * pair_value
    chance = candidates.softmax(scores + candidates.weighted_votes(by_answer))
    return replace(posterior, chance=chance, log_odds=posterior.log_odds + by_answer)


def _freshness(problem: LabelProblem) -> Floats:
    """Per task, the mean of its answers'. A task without answers says nothing of the crowd."""
    total = np.bincount(problem.task, problem.freshness, problem.n_tasks)
    return total / np.maximum(np.diff(problem.starts), 1)


def _label_terms(candidates: Candidates, chance: Floats) -> list[tuple[Codes, Floats]]:
    """Per candidate, the feature and value of the terms in a, b, c and d."""
    zeros = np.zeros_like(candidates.label)
    return [
        (zeros, POWER_SD * np.log(chance + LEAST_CHANCE)),
        (zeros + 1, POWER_SD * np.log(vote_shares(candidates) + LEAST_CHANCE)),
        (zeros + 2, np.where(candidates.leads(chance.round(9)), WINNER_SD, 0.0)),
        (candidates.label + FIRST_LABEL, np.full(len(zeros), LABEL_SD)),
    ]


def _answer_term(problem: LabelProblem, log_odds: Floats) -> tuple[Codes, Floats]:
    # In a crowd whose answers weigh little, there is as little to correct.
    strength = min(np.abs(log_odds).sum() / max(len(log_odds), 1), 1.0)
    crowding = FULL_WEIGHT / np.maximum(np.diff(problem.starts), FULL_WEIGHT)
    value = USER_SD * np.sqrt(strength * crowding)[problem.task]
    if problem.n_users * problem.n_labels > max(FREE_PAIRS, len(problem.user)):
        return problem.user, value
    return problem.user * problem.n_labels + problem.label, value
