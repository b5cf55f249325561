"""The default for labels: several views of the crowd, blended, then corrected by the experts.

Two views are the simple and the detailed model of `crowd`. Both grow too sure on tasks that are
ambiguous, so two more hold them back: each label's share of a weighted vote, and plain ignorance.
Those count for more the more users' errors go together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.labels.candidates import Candidates, find_candidates
from crowdmatch.models.labels.correction import correct
from crowdmatch.models.labels.crowd import Opinion
from crowdmatch.models.labels.rivals import Collisions
from crowdmatch.models.labels.search import fit_models
from crowdmatch.models.labels.survey import survey
from crowdmatch.models.labels.verdict import verdict
from crowdmatch.models.problem import LabelFit, LabelProblem
from crowdmatch.settings import Settings

__all__ = ["fit", "survey"]

# The detailed model's part of the weight that is left to the two models.
DETAILED_PART = 2 / 3
# The weight of the share and of ignorance, by the correlation between errors on one task.
USUAL_CORRELATION = 0.04
CORRELATIONS = (0.0, USUAL_CORRELATION, 0.15)
SHARE_WEIGHTS = (0.1, 0.4, 0.4)
IGNORANCE_WEIGHTS = (0.001, 0.015, 0.05)
# The usual correlation is worth this many pairs of answers. Smaller tasks cannot show another.
CORRELATION_PULL, ENOUGH_ANSWERS = 200.0, 5
# Log odds that are spread over a task's candidates before the weighted vote is counted.
SHARE_SMOOTHING = 0.5
LEAST_SAY = 1e-12
# With no more wrong labels in use than this, a share is taken as it is.
FEW_RIVALS = 3


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    simple, detailed = fit_models(problem, candidates, evidence, settings.thread_count)
    ignorance = Opinion(candidates.spread(1 / candidates.sizes), np.zeros_like(simple.push))
    views = (simple, detailed, _weighted_share(candidates, simple), ignorance)
    opinion = _blended(views, _blend(_error_correlation(problem, candidates, simple)))
    if candidates.has_expert.any():
        opinion = correct(problem, candidates, views[:-1], opinion, evidence)
    chance = candidates.normalised(opinion.chance * evidence)
    fitted = verdict(problem, candidates, chance, np.abs(opinion.push), settings)
    return replace(fitted, dissent=candidates.totals(np.abs(simple.chance - detailed.chance)) / 2)


def _blend(correlation: float) -> Floats:
    """The weight of each view."""
    share = np.interp(correlation, CORRELATIONS, SHARE_WEIGHTS)
    ignorance = np.interp(correlation, CORRELATIONS, IGNORANCE_WEIGHTS)
    informed = np.array([(1 - share) * (1 - DETAILED_PART), (1 - share) * DETAILED_PART, share])
    return np.append((1 - ignorance) * informed, ignorance)


def _blended(views: Sequence[Opinion], blend: Floats) -> Opinion:
    chance, push = np.zeros_like(views[0].chance), np.zeros_like(views[0].push)
    for view, part in zip(views, blend, strict=True):
        chance += part * view.chance
        push += part * view.push
    return Opinion(chance, push)


def _weighted_share(candidates: Candidates, simple: Opinion) -> Opinion:
    """Each label's share of the say. A user who is worse than chance backs the other labels."""
    against = candidates.weighted_votes(np.maximum(-simple.push, 0))
    for_others = candidates.spread(candidates.totals(against)) - against
    say = candidates.weighted_votes(np.maximum(simple.push, 0))
    say += for_others / candidates.spread(candidates.rivals)
    say = _sharpened(candidates, say, simple.chance)
    say += candidates.spread(SHARE_SMOOTHING / candidates.sizes)
    return Opinion(candidates.normalised(say), simple.push)


def _sharpened(candidates: Candidates, say: Floats, chance: Floats) -> Floats:
    """Where wrong answers scatter over many labels, even a small plurality is no accident."""
    may_scatter = candidates.is_open | (candidates.rivals > FEW_RIVALS)
    if not may_scatter.any():
        return say
    scatter = np.log(max(Collisions(candidates, may_scatter).rivals(chance) / FEW_RIVALS, 1))
    power = candidates.spread(1 + may_scatter * scatter)
    shares = candidates.softmax(power * np.log(np.maximum(say, LEAST_SAY)))
    return candidates.spread(candidates.totals(say)) * shares


def _error_correlation(problem: LabelProblem, candidates: Candidates, simple: Opinion) -> float:
    """How far the count of right answers varies between tasks beyond what independence allows."""
    sizes = np.diff(problem.starts)
    enough = sizes >= ENOUGH_ANSWERS
    if not enough.any():
        return USUAL_CORRELATION
    credit = simple.chance[candidates.chosen]
    right = np.bincount(problem.user, credit) + credit.mean()
    accuracy = (right / (np.bincount(problem.user) + 1))[problem.user]
    expected = np.bincount(problem.task, accuracy, problem.n_tasks).astype(np.float64)
    variance = np.bincount(problem.task, accuracy * (1 - accuracy), problem.n_tasks)
    surplus = candidates.votes - candidates.spread(expected)
    excess = (candidates.totals(simple.chance * surplus**2) - variance)[enough].sum()
    possible = (variance * (sizes - 1))[enough].sum()
    return float((excess + CORRELATION_PULL * USUAL_CORRELATION) / (possible + CORRELATION_PULL))
