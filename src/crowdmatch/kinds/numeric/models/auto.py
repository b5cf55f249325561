"""The default method for numbers.

The crowd's answers are combined by a robust model of each user. Where answers are exact, a vote
has the last word. Elsewhere gold and reviews correct what the whole crowd gets wrong.
"""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.numeric.models import exact_vote, shared_error
from crowdmatch.kinds.numeric.models.bounds import (
    among_answers,
    onto_steps,
    plausible_centres,
    within_ends,
)
from crowdmatch.kinds.numeric.models.default_answers import prior_weights
from crowdmatch.kinds.numeric.models.posterior import Posterior, conclude
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.kinds.numeric.models.scales import differs, in_scales, task_scales
from crowdmatch.kinds.numeric.models.similarity import NumberSimilarity
from crowdmatch.kinds.numeric.models.student_t import fit_student_t
from crowdmatch.kinds.numeric.models.ties import Ties
from crowdmatch.kinds.numeric.models.transform import choose_transform
from crowdmatch.models.arrays import Mask
from crowdmatch.models.dependence.merge import fit_by_source
from crowdmatch.models.problem import rows_of
from crowdmatch.settings import Settings

CHEAP_AGREEMENT = 1.5
"""The least noise, over the chance that answers to different tasks are equal."""


def fit(problem: NumberProblem, settings: Settings) -> NumberFit:
    return fit_by_source(_fit, NumberSimilarity(problem), settings)


def _fit(similarity: NumberSimilarity, settings: Settings) -> NumberFit:
    problem, ties, known = similarity.problem, similarity.ties, similarity.problem.expert
    prior = prior_weights(problem, ties)
    ties = ties.weighted(prior)
    # A habit says nothing about how far answers disagree, or how often they coincide.
    earnest = _only(problem, prior > 0.5)
    chance = exact_vote.chance_agreement(problem, ties, prior > 0.5)

    middle = ties.middles()
    transform = choose_transform(earnest, middle[0] / 2 + middle[1] / 2, known)
    earnest = replace(earnest, number=transform.forward(earnest.number))
    centre = plausible_centres(transform.forward(middle), earnest.number)
    scale = task_scales(earnest, centre)
    score = in_scales(transform.forward(problem.number) - centre[problem.task], scale[problem.task])
    # Agreeing on a number that fits most tasks, such as 0, is no sign of precision.
    crowd = fit_student_t(problem, score, prior, least_noise=CHEAP_AGREEMENT * chance)
    crowd = replace(crowd, value=among_answers(problem, crowd.value, score, centre, scale))
    posterior = shared_error.assume(crowd, centre, scale, transform)

    if exact_vote.is_exact(ties, chance, known):
        number, exactness = exact_vote.vote(problem, ties, prior, known)
        rounded = exact_vote.is_rounded(ties, known)
        # An even split between two steps of a grid puts the truth between them.
        wins = ~np.isnan(number) & ~(rounded & (middle[0] != middle[1]))
        posterior = _in_units(posterior, ties)
        estimate = np.where(wins, number, posterior.estimate)
        posterior = replace(posterior, estimate=estimate, exactness=exactness, rounded=rounded)
        return within_ends(ties, conclude(problem, posterior, settings), known)
    trust = shared_error.expert_trust(problem, settings)
    # One task cannot tell a bias from a blunder.
    if round(trust.sum()) > 1:
        truth = np.nan_to_num(in_scales(transform.forward(known) - centre, scale))
        posterior = shared_error.correct(problem, posterior, crowd, score, prior, truth, trust)
    result = conclude(problem, _in_units(posterior, ties), settings)
    return onto_steps(problem, within_ends(ties, result, known), known)


def _only(problem: NumberProblem, kept: Mask) -> NumberProblem:
    if kept.all():
        return problem
    rows = rows_of(problem, np.flatnonzero(kept), np.arange(problem.n_users))
    return replace(problem, **rows, starts=np.concatenate([[0], np.cumsum(kept)])[problem.starts])


def _in_units(posterior: Posterior, ties: Ties) -> Posterior:
    transform = posterior.transform
    estimate = transform.inverse(posterior.estimate).copy()
    # Answers of 500 and 500 must not come back as 499.99999999999994.
    given = ~differs(ties.number, estimate[ties.task])
    estimate[ties.task[given]] = ties.number[given]
    return replace(posterior, estimate=estimate, scale=posterior.scale * transform.unit(estimate))
