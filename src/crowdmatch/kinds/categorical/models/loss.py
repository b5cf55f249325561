"""CRH and URP for labels: the loss is 0 or 1."""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import find_candidates
from crowdmatch.kinds.categorical.models.decode import decode
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.models import crh, urp
from crowdmatch.models.arrays import Floats
from crowdmatch.models.coordinate_descent import Descent, Loss
from crowdmatch.models.problem import Fit
from crowdmatch.settings import Settings


class LabelLoss(Loss[LabelProblem]):
    """Truths are weighted votes, and a tie goes to the first candidate."""

    def __init__(self, problem: LabelProblem) -> None:
        super().__init__(problem)
        self.candidates = find_candidates(problem)

    def per_answer(self, weights: Floats, keep_gold: bool) -> Floats:
        candidates = self.candidates
        votes = candidates.weighted_votes(weights[self.problem.user])
        truth = np.minimum.reduceat(
            np.where(candidates.leads(votes), np.arange(len(votes)), len(votes)),
            candidates.starts[:-1],
        )
        if keep_gold:
            truth = np.where(self.problem.has_gold, candidates.gold, truth)
        return np.not_equal(candidates.chosen, truth[self.problem.task]).astype(np.float64)

    def result(self, descent: Descent, expertise: Floats, settings: Settings) -> LabelFit:
        """Confidence is the share of the vote, with one more user of mean weight split evenly."""
        weights = descent.weights
        candidates, weight = self.candidates, weights[self.problem.user]
        usual = weights.mean() if len(weights) else 1.0
        votes = candidates.weighted_votes(weight) + candidates.spread(usual / candidates.sizes)
        chance = candidates.overruled(candidates.normalised(votes), settings.expert_accuracy)
        fit = decode(self.problem, candidates, chance, weight, settings)
        return replace(fit, expertise=expertise, converged=descent.converged)


def fit_crh(problem: LabelProblem, settings: Settings) -> Fit:
    return crh.fit(LabelLoss(problem), settings)


def fit_urp(problem: LabelProblem, settings: Settings) -> Fit:
    return urp.fit(LabelLoss(problem), settings)
