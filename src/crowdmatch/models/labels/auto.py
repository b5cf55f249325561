"""The default for labels: three views of the crowd, blended, then corrected by the experts.

The views are the simple and the detailed model of `crowd`, and the share of a weighted vote. Both
models take answers to be independent once the truth is known, so both grow too sure on tasks that
are ambiguous. The share does not, and it counts for more the more users' errors go together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.labels.candidates import Candidates, find_candidates
from crowdmatch.models.labels.correction import correct, reweigh
from crowdmatch.models.labels.crowd import DETAILED, SIMPLE, Opinion, fit_crowd
from crowdmatch.models.labels.survey import survey
from crowdmatch.models.labels.verdict import verdict
from crowdmatch.models.problem import LabelFit, LabelProblem
from crowdmatch.settings import Settings

__all__ = ["fit", "survey"]

# The detailed model's part of what the share leaves to the two models.
DETAILED_PART = 2 / 3
# The share's weight when errors are independent, and when their correlation is the usual or more.
SHARE_WEIGHTS = (0.1, 0.4)
USUAL_CORRELATION = 0.04
# The usual correlation is worth this many pairs of answers. Smaller tasks cannot show another.
CORRELATION_PULL, ENOUGH_ANSWERS = 200.0, 5
# Log odds that are spread over a task's candidates before the weighted vote is counted.
SHARE_SMOOTHING = 0.3
# Checked answers that it takes for half of a user's edge over the others to count at the start.
START_PULL, START_LOG_WEIGHT = 5.0, 3.0


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    start = candidates.normalised(_first_guess(problem, candidates) * evidence)
    simple = fit_crowd(problem, candidates, SIMPLE, start, evidence, settings.thread_count)
    detailed = fit_crowd(problem, candidates, DETAILED, start, evidence, settings.thread_count)
    views = (simple, detailed, _weighted_share(candidates, simple.push))
    blend = _default_blend(_error_correlation(problem, candidates, simple))
    if candidates.has_expert.any():
        blend = reweigh(candidates, views, blend, evidence)
        opinion = correct(problem, candidates, views, _blended(views, blend), evidence)
    else:
        opinion = _blended(views, blend)
    chance = candidates.normalised(opinion.chance * evidence)
    fitted = verdict(problem, candidates, chance, np.abs(opinion.push), settings)
    return replace(fitted, dissent=candidates.totals(np.abs(simple.chance - detailed.chance)) / 2)


def _default_blend(correlation: float) -> Floats:
    share = float(np.interp(correlation, (0, USUAL_CORRELATION), SHARE_WEIGHTS))
    return np.array([(1 - share) * (1 - DETAILED_PART), (1 - share) * DETAILED_PART, share])


def _blended(views: Sequence[Opinion], blend: Floats) -> Opinion:
    chance, push = np.zeros_like(views[0].chance), np.zeros_like(views[0].push)
    for view, part in zip(views, blend, strict=True):
        chance += part * view.chance
        push += part * view.push
    return Opinion(chance, push)


def _first_guess(problem: LabelProblem, candidates: Candidates) -> Floats:
    """A vote that favours users who beat the others on checked tasks or have a good record.

    EM keeps to the side that it starts on, so this is what lets gold overturn a wrong majority.
    """
    edge = np.zeros(problem.n_users)
    if candidates.has_expert.any():
        checked = np.flatnonzero(candidates.has_expert[problem.task])
        task, user = problem.task[checked], problem.user[checked]
        right = candidates.chosen[checked] == candidates.expert[task]
        others = np.bincount(task, right)[task] / np.diff(problem.starts)[task]
        counted = np.ones(len(user)) if problem.freshness is None else problem.freshness[checked]
        edge += np.bincount(user, counted * (right - others), problem.n_users)
        edge *= START_LOG_WEIGHT / (np.bincount(user, counted, problem.n_users) + START_PULL)
    if problem.record is not None:
        edge += problem.record / 2
    return candidates.weighted_votes(np.exp(edge)[problem.user]) + 0.01


def _weighted_share(candidates: Candidates, push: Floats) -> Opinion:
    """Each label's share of the say. A user who is worse than chance backs the other labels."""
    against = candidates.weighted_votes(np.maximum(-push, 0))
    rivals = candidates.spread(candidates.rivals)
    say = candidates.weighted_votes(np.maximum(push, 0))
    say += (candidates.spread(candidates.totals(against)) - against) / rivals
    say += candidates.spread(SHARE_SMOOTHING / candidates.sizes)
    return Opinion(candidates.normalised(say), push)


def _error_correlation(problem: LabelProblem, candidates: Candidates, simple: Opinion) -> float:
    """How far the count of right answers varies between tasks beyond what independence allows."""
    sizes = np.diff(problem.starts)
    credit = simple.chance[candidates.chosen]
    right = np.bincount(problem.user, credit, problem.n_users)
    accuracy = ((right + 1) / (np.bincount(problem.user) + 1 / max(credit.sum() / max(len(credit), 1), 0.1)))[problem.user]
    expected = np.bincount(problem.task, accuracy, problem.n_tasks)
    variance = np.bincount(problem.task, accuracy * (1 - accuracy), problem.n_tasks)
    seen = candidates.totals(simple.chance * (candidates.votes - candidates.spread(expected)) ** 2)
    enough = sizes >= ENOUGH_ANSWERS
    excess, possible = (seen - variance)[enough].sum(), (variance * (sizes - 1))[enough].sum()
    return float((excess + CORRELATION_PULL * USUAL_CORRELATION) / (possible + CORRELATION_PULL))
