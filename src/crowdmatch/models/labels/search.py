"""Where the crowd models start. EM keeps to the side that it starts on, so this decides much."""

from dataclasses import replace

import numpy as np

from crowdmatch.models.arrays import Floats
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.labels.crowd import DETAILED, EVEN, SIMPLE, CrowdFit, Form, fit_crowd
from crowdmatch.models.problem import LabelProblem

# Checked answers that it takes for half of a user's edge over the others to count.
EDGE_PULL = 5.0
# The log of a vote's weight, per unit of that edge and of the record from other categories.
LOG_WEIGHT_PER_EDGE, LOG_WEIGHT_PER_RECORD = 3.0, 0.5
LEAST_VOTE = 0.01
# The vote is turned upside down when, over enough checked tasks, the experts' labels got less than
# this part of a guess's share.
ENOUGH_CHECKS, REFUTED_SHARE = 20, 0.65
# The share of the other labels' tasks that one label may take before a second start is tried.
MOST_SWALLOWED = 1 / 3
FEW_TASKS, NEAR_TIE = 5.0, 1e-9
# Detail that improves the prediction of an answer by fewer nats than this only fits noise.
WORTH_DETAIL = 0.005


def fit_models(
    problem: LabelProblem, candidates: Candidates, evidence: Floats, threads: int
) -> tuple[CrowdFit, CrowdFit]:
    """The simple and the detailed model. Where detail is no help, both are the simple one."""

    def fit_from(guess: Floats, form: Form) -> CrowdFit:
        start = candidates.normalised(guess * evidence)
        return fit_crowd(problem, candidates, form, start, evidence, threads)

    vote = _informed_vote(problem, candidates)
    if _is_refuted(problem, candidates, vote):
        vote = 1 / (candidates.votes + LEAST_VOTE)
    detailed = fit_from(vote, DETAILED)
    # When many users lean toward one label, the detailed form can mistake that for the label being
    # common, and let it swallow the others. The even form cannot, so it makes a better start.
    if _swallowed(candidates, vote * evidence, detailed.chance * evidence) > MOST_SWALLOWED:
        detailed = fit_from(fit_from(vote, EVEN).chance, DETAILED)
    # Left to run, the simple form would come to trust users who always give the commonest label.
    simple = fit_from(detailed.chance, replace(SIMPLE, steps=2))
    if detailed.likelihood - simple.likelihood < WORTH_DETAIL * len(problem.user):
        simple = detailed = fit_from(vote, SIMPLE)
    return simple, detailed


def _informed_vote(problem: LabelProblem, candidates: Candidates) -> Floats:
    """A vote that favours users who beat the others on checked tasks or have a good record.

    This lets gold overturn a wrong majority. Users are compared within a task, because checked
    tasks are often the hard ones, and to fail them along with everyone else says little.
    """
    checked = np.flatnonzero(np.repeat(candidates.has_expert, np.diff(problem.starts)))
    task, user = problem.task[checked], problem.user[checked]
    right = candidates.chosen[checked] == candidates.expert[task]
    par = np.bincount(task, right)[task] / np.diff(problem.starts)[task]
    counted = np.ones(len(user)) if problem.freshness is None else problem.freshness[checked]
    edge = np.bincount(user, counted * (right - par), problem.n_users)
    edge = edge / (np.bincount(user, counted, problem.n_users) + EDGE_PULL)
    record = 0.0 if problem.record is None else problem.record
    weight = np.exp(LOG_WEIGHT_PER_EDGE * edge + LOG_WEIGHT_PER_RECORD * record)
    return candidates.weighted_votes(weight[problem.user]) + LEAST_VOTE


def _is_refuted(problem: LabelProblem, candidates: Candidates, informed: Floats) -> bool:
    """Whether the crowd does far worse than guessing, and favouring its best users does not help.

    Close calls that went the wrong way do not show this, however many were reviewed.
    """
    checked = candidates.has_expert & (np.diff(problem.starts) > 0)
    if checked.sum() < ENOUGH_CHECKS:
        return False
    plain, weighted = (
        (vote[candidates.expert[checked]] / candidates.totals(vote)[checked]).sum()
        for vote in (candidates.votes, informed)
    )
    guessing = (1 / candidates.sizes[checked]).sum()
    return bool(plain < REFUTED_SHARE * guessing and weighted < guessing)


def _swallowed(candidates: Candidates, before: Floats, after: Floats) -> float:
    """The largest share of the other labels' tasks that any one label has taken over."""

    def wins(scores: Floats) -> Floats:
        is_best = scores >= candidates.spread(candidates.highest(scores) * (1 - NEAR_TIE))
        won = candidates.normalised(is_best.astype(np.float64))
        return np.bincount(candidates.label, won).astype(np.float64)

    had = wins(before)
    return float(((wins(after) - had) / (had.sum() - had + FEW_TASKS)).max())
