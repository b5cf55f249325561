"""The plain vote. Gold and reviews overrule it, and a tie goes to the first candidate.

P(label) = (its votes + 1 / candidates) / (answers + 1)
"""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates, find_candidates
from crowdmatch.kinds.categorical.models.decode import decode
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.models.arrays import Floats
from crowdmatch.settings import Settings


def fit(problem: LabelProblem, settings: Settings) -> LabelFit:
    candidates = find_candidates(problem)
    chance = candidates.overruled(vote_shares(candidates), settings.expert_accuracy)
    return decode(problem, candidates, chance, np.ones(len(problem.user)), settings)


def vote_shares(candidates: Candidates) -> Floats:
    """One more vote is split among a task's candidates, so that no share is 0 or 1."""
    return candidates.normalised(candidates.votes + candidates.normalised(candidates.copies()))
