"""The default for labels.

Several variants of one crowd model are fitted from the vote, and averaged by how well they predict
held-out tasks. Confidence is then held back for errors that users share, gold and reviews correct
what is left, and a result that strays from the vote without support gives way to it.
"""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.categorical.models.auto.averaging import average_variants
from crowdmatch.kinds.categorical.models.auto.cvb import CrowdModel, LabelPosterior
from crowdmatch.kinds.categorical.models.auto.stacking import correct
from crowdmatch.kinds.categorical.models.auto.start import (
    checked_vote,
    first_vote,
    is_better_on_checks,
)
from crowdmatch.kinds.categorical.models.auto.tempering import error_correlation, hedge, temper
from crowdmatch.kinds.categorical.models.auto.vote_fallback import (
    check_against_vote,
    favour_given,
    without_foreign_checks,
)
from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.decode import decode
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.categorical.models.similarity import LabelSimilarity
from crowdmatch.models.arrays import Floats
from crowdmatch.models.dependence.merge import fit_by_source
from crowdmatch.settings import Settings


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    return fit_by_source(_fit, LabelSimilarity(problem), settings)


def _fit(similarity: LabelSimilarity, settings: Settings) -> LabelFit:
    problem, as_given = similarity.problem, similarity.candidates
    candidates, misspelt = without_foreign_checks(problem, as_given)
    evidence = candidates.expert_evidence(settings.expert_accuracy)
    is_checked = candidates.has_expert.any()
    varies = ~similarity.is_constant[problem.user]
    model = CrowdModel(problem, candidates, varies, evidence, settings.thread_count)
    posterior = average_variants(problem, candidates, model, first_vote(candidates, varies))
    if is_checked:
        posterior = _side_with_experts(problem, candidates, evidence, model, posterior)
    correlation = error_correlation(problem, candidates, posterior.chance)
    posterior = temper(problem, candidates, posterior, correlation)
    if is_checked:
        posterior = correct(problem, candidates, posterior, evidence)
    posterior = hedge(candidates, posterior, correlation)
    posterior, warnings = check_against_vote(candidates, posterior, model)
    chance = favour_given(candidates, posterior.chance)
    chance = candidates.normalised(chance * as_given.expert_evidence(settings.expert_accuracy))
    fitted = decode(problem, as_given, chance, np.abs(posterior.log_odds), settings)
    return replace(fitted, converged=posterior.converged, warnings=misspelt + warnings)


def _side_with_experts(
    problem: LabelProblem,
    candidates: Candidates,
    evidence: Floats,
    model: CrowdModel,
    posterior: LabelPosterior,
) -> LabelPosterior:
    """EM keeps to the side that it starts on, so experts who favour another get their own start."""
    start, log_odds = checked_vote(problem, candidates, evidence)
    if not is_better_on_checks(candidates, start, posterior.chance):
        return posterior
    other = average_variants(problem, candidates, model, start)
    # Many users who are wrong together can draw EM back, and then the start itself is better.
    if is_better_on_checks(candidates, start, other.chance):
        return replace(other, chance=start, log_odds=log_odds)
    return other if is_better_on_checks(candidates, other.chance, posterior.chance) else posterior
