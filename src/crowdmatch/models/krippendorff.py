"""Krippendorff's alpha: how far answers to one task agree, beyond what chance would give.

    alpha = 1 - (n - 1) * sum over tasks of D(task) / (m - 1) / D(all n answers)

D sums the kind's distance over all pairs in a set of answers, and a task has m of them. A task's
only answer is left out.
"""

from typing import Any

import numpy as np

from crowdmatch.models.similarity import Similarity


def krippendorff_alpha(similarity: Similarity[Any]) -> float | None:
    """None when no task has two answers, or all answers are the same."""
    sizes = np.diff(similarity.problem.starts)
    paired = sizes > 1
    within, overall = similarity.pair_distances()
    if overall == 0:
        return None
    observed = (within[paired] / (sizes[paired] - 1)).sum()
    return float(1 - (sizes[paired].sum() - 1) * observed / overall)
