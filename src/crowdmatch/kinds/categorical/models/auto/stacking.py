"""What gold and reviews teach about the model itself.

A checked task's posterior was formed without its expert's label, so it can be marked against it.
A softmax regression on those tasks adds to each label's log chance

    a log(posterior) + b log(vote share) + c [it leads] + d[label] + sum of e[user, label given]

which mends confidence, labels that the crowd under-calls, and whose word to take for what. Checked
tasks need not be a fair sample, as long as they were picked by their answers alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdmatch.kinds.categorical.models.auto.cvb import LabelPosterior
from crowdmatch.kinds.categorical.models.auto.logistic import Entries, Examples, fit_softmax
from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.majority import vote_shares
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Codes, Counts, Floats

# Prior standard deviations, in log odds: of a and b, of c, of d and of e.
POWER_SD, WINNER_SD, LABEL_SD, USER_SD = 0.25, 0.3, 0.35, 0.4
# A label that is ruled out counts as having this chance.
LEAST_CHANCE = 0.01
# Users get a weight per label while that makes no more weights than this, or than answers.
FREE_PAIRS = 2**18
# On a task with more answers than this each counts for less, or one surprise would move too much.
FULL_WEIGHT = 8


def correct(
    problem: LabelProblem, candidates: Candidates, posterior: LabelPosterior, evidence: Floats
) -> LabelPosterior:
    """The posterior after the regression."""
    of_labels = _label_terms(candidates, posterior.chance)
    of_answers = _answer_term(problem, posterior.log_odds)
    is_checked = np.repeat(candidates.has_expert, candidates.sizes)
    place = np.cumsum(is_checked) - 1
    rows, answers = np.flatnonzero(is_checked), np.flatnonzero(is_checked[candidates.chosen])
    parts = [term.entries(rows, place[rows]) for term in of_labels]
    parts.append(of_answers.entries(answers, place[candidates.chosen[answers]]))
    scores, checked = np.log(posterior.chance), candidates.has_expert
    starts = np.concatenate([[0], np.cumsum(candidates.sizes[checked])])
    examples = Examples(starts, scores[rows], evidence[rows], _freshness(problem)[checked])
    *for_labels, for_answers = fit_softmax(examples, parts)

    for term, coefficients in zip(of_labels, for_labels, strict=True):
        scores += term.effect(coefficients)
    by_answer = of_answers.effect(for_answers)
    chance = candidates.softmax(scores + candidates.weighted_votes(by_answer))
    return replace(posterior, chance=chance, log_odds=posterior.log_odds + by_answer)


def _freshness(problem: LabelProblem) -> Floats:
    """Per task, the mean of its answers'. A task without answers says nothing of the crowd."""
    total = np.bincount(problem.task, problem.freshness, problem.n_tasks)
    return total / np.maximum(np.diff(problem.starts), 1)


@dataclass(frozen=True)
class _Term:
    """Adds `value` times the coefficient of its `code` to the score of each candidate or answer."""

    code: Codes
    n_codes: int
    value: Floats

    def entries(self, items: Counts, rows: Counts) -> Entries:
        return Entries(rows, self.code[items], self.value[items], self.n_codes)

    def effect(self, coefficients: Floats) -> Floats:
        return coefficients[self.code] * self.value


def _label_terms(candidates: Candidates, chance: Floats) -> list[_Term]:
    one_code = np.zeros_like(candidates.label)
    return [
        _Term(one_code, 1, POWER_SD * np.log(chance + LEAST_CHANCE)),
        _Term(one_code, 1, POWER_SD * np.log(vote_shares(candidates) + LEAST_CHANCE)),
        _Term(one_code, 1, np.where(candidates.leads(chance.round(9)), WINNER_SD, 0.0)),
        _Term(candidates.label, candidates.unnamed + 1, np.full(len(one_code), LABEL_SD)),
    ]


def _answer_term(problem: LabelProblem, log_odds: Floats) -> _Term:
    # In a crowd whose answers weigh little, there is as little to correct.
    strength = min(np.abs(log_odds).sum() / max(len(log_odds), 1), 1.0)
    crowding = FULL_WEIGHT / np.maximum(np.diff(problem.starts), FULL_WEIGHT)
    value = USER_SD * np.sqrt(strength * crowding)[problem.task]
    n_pairs = problem.n_users * problem.n_labels
    if n_pairs > max(FREE_PAIRS, len(problem.user)):
        return _Term(problem.user, problem.n_users, value)
    return _Term(problem.user * problem.n_labels + problem.label, n_pairs, value)
