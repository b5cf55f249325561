"""What gold and reviews teach about the models themselves.

The views of a checked task were formed without its expert's label, so they can be marked against
it. A small regression then corrects the blend: how far to trust each view, which labels the crowd
under-calls, and whose word to take for what. Checked tasks need not be a fair sample, as long
as they were picked by their answers alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.labels.crowd import Opinion
from crowdmatch.models.labels.logistic import Entries, Examples, fit_softmax
from crowdmatch.models.problem import LabelProblem

# Prior standard deviations, in log odds: of the power of a view, of a label's bias, of the
# weight of a user's answers, and of that weight when the user gives one label.
VIEW_SD, LABEL_SD, USER_SD, PAIR_SD = 0.09, 0.35, 0.2, 0.4
# A view that rules a label out is heard as giving it this chance.
VIEW_FLOOR = 0.01
# Users get a weight per label while that makes no more weights than this, or than answers.
FREE_PAIRS = 2**18
# On a task with more answers than this each counts for less, or one surprise would move too much.
FULL_SAY = 8


def correct(
    problem: LabelProblem,
    candidates: Candidates,
    views: Sequence[Opinion],
    blended: Opinion,
    evidence: Floats,
) -> Opinion:
    """The blended opinion after the regression."""
    of_slots, of_answers = _slot_terms(candidates, views), _answer_terms(problem, blended.push)
    is_checked = np.repeat(candidates.has_expert, candidates.sizes)
    place = np.cumsum(is_checked) - 1
    slots, answers = np.flatnonzero(is_checked), np.flatnonzero(is_checked[candidates.chosen])
    parts = [term.entries(slots, place[slots]) for term in of_slots]
    parts += [term.entries(answers, place[candidates.chosen[answers]]) for term in of_answers]
    offset, checked = np.log(blended.chance), candidates.has_expert
    starts = np.concatenate([[0], np.cumsum(candidates.sizes[checked])])
    examples = Examples(starts, offset[slots], evidence[slots], _freshness(problem)[checked])
    fitted = fit_softmax(examples, parts)

    by_slot = _effect(of_slots, fitted[: len(of_slots)])
    by_answer = _effect(of_answers, fitted[len(of_slots) :])
    chance = candidates.softmax(offset + by_slot + candidates.weighted_votes(by_answer))
    return Opinion(chance, blended.push + by_answer)


def _freshness(problem: LabelProblem) -> Floats:
    """Per task, the mean of its answers'. A task without answers says nothing of the crowd."""
    total = np.bincount(problem.task, problem.freshness, problem.n_tasks)
    return total / np.maximum(np.diff(problem.starts), 1)


@dataclass(frozen=True)
class _Term:
    """Adds `value` times the coefficient of its `code` to the score of each slot or answer."""

    code: Codes
    n_codes: int
    value: Floats

    def entries(self, items: Counts, slots: Counts) -> Entries:
        return Entries(slots, self.code[items], self.value[items], self.n_codes)


def _effect(terms: Sequence[_Term], fitted: Sequence[Floats]) -> Floats:
    total = np.zeros(len(terms[0].code))
    for term, coefficients in zip(terms, fitted, strict=True):
        total += coefficients[term.code] * term.value
    return total


def _slot_terms(candidates: Candidates, views: Sequence[Opinion]) -> list[_Term]:
    one_code = np.zeros_like(candidates.label)
    powers = [_Term(one_code, 1, VIEW_SD * np.log(view.chance + VIEW_FLOOR)) for view in views]
    return [
        *powers,
        _Term(candidates.label, candidates.unnamed + 1, np.full(len(one_code), LABEL_SD)),
    ]


def _answer_terms(problem: LabelProblem, push: Floats) -> list[_Term]:
    # In a crowd whose answers weigh little, there is as little to correct.
    strength = min(np.abs(push).sum() / max(len(push), 1), 1.0)
    crowding = FULL_SAY / np.maximum(np.diff(problem.starts), FULL_SAY)
    scale = np.sqrt(strength * crowding)[problem.task]
    terms = [_Term(problem.user, problem.n_users, USER_SD * scale)]
    n_pairs = problem.n_users * problem.n_labels
    if n_pairs <= max(FREE_PAIRS, len(problem.user)):
        terms.append(
            _Term(problem.user * problem.n_labels + problem.label, n_pairs, PAIR_SD * scale)
        )
    return terms
