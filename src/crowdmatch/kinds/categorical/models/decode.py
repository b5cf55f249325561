"""From the chance of each candidate label to what every label method returns."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.settings import Settings

# Only gold is certain, however far rounding carries a long run of agreeing answers.
LEAST_DOUBT = 1e-6


def decode(
    problem: LabelProblem,
    candidates: Candidates,
    chance: Floats,
    weight: Floats,
    settings: Settings,
) -> LabelFit:
    """Each task's likeliest named label. Its difficulty is the share of answers that are wrong."""
    winner, credit, difficulty = _winners(
        problem.starts, candidates.chosen, candidates.starts, candidates.label, candidates.unnamed,
        chance,
    )  # fmt: skip
    confidence = np.where(problem.has_gold, 1.0, np.minimum(chance[winner], 1 - LEAST_DOUBT))
    return LabelFit(
        label=candidates.label[winner],
        confidence=confidence,
        doubt=1 - confidence,
        settled=confidence >= settings.settled_confidence,
        difficulty=difficulty,
        weight=weight,
        credit=credit,
    )


@kernel
def _winners(
    starts: Counts, chosen: Codes, label_starts: Counts, label: Codes, unnamed: int, chance: Floats
) -> tuple[Counts, Floats, Floats]:
    n_tasks = len(starts) - 1
    winner, difficulty = np.empty(n_tasks, np.int64), np.empty(n_tasks, np.float64)
    credit = np.empty(len(chosen), np.float64)
    for task in range(n_tasks):
        best = label_starts[task]
        for item in range(best + 1, label_starts[task + 1]):
            if chance[item] > chance[best] and label[item] != unnamed:
                best = item
        wrong = 0.0
        for answer in range(starts[task], starts[task + 1]):
            credit[answer] = min(chance[chosen[answer]], 1.0)
            wrong += 1 - credit[answer]
        winner[task] = best
        difficulty[task] = wrong / max(starts[task + 1] - starts[task], 1)
    return winner, credit, difficulty
