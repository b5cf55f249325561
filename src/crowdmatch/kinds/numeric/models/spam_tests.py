"""Whether a user's numbers are random or contrary, by their rank correlation with the results."""

import numpy as np

from crowdmatch.models.arrays import Counts, Floats
from crowdmatch.models.similarity import Verdict
from crowdmatch.models.users.significance import log_ratio_below
from crowdmatch.models.users.spam_detection import (
    ONE_TEST,
    RANDOM_SKILL,
    UNKNOWN_PEERS,
    PeerComparison,
)

TRACKING = 0.6
"""Nobody's numbers are called random unless the others' correlate this much with the results."""


def spam_verdict(peers: PeerComparison, answers: Counts) -> Verdict | None:
    """A biased or noisy sensor still rises and falls with the truth. A guess does not."""
    result = peers.result[peers.problem.task[answers]]
    place, theirs = peers.others_given(answers)
    own = _rank_correlation(peers.given[answers], result)
    usual = _rank_correlation(theirs, result[place]) if len(place) else UNKNOWN_PEERS
    trials = peers.weight[answers].sum()
    # Half of one plus a correlation is a share, which the same test can take.
    log_ratio = float(log_ratio_below((1 + own) / 2, (1 + usual) / 2, trials))
    if usual < TRACKING:
        return None
    evidence = (
        f"{len(answers):,} checked numbers have a rank correlation of {own:.2f} with the results, "
        f"where other users have {usual:.2f}."
    )
    if own < -TRACKING and ONE_TEST.below((1 + own) / 2, 0.5, trials):
        return "contrary", evidence, log_ratio
    return ("random", evidence, log_ratio) if own <= RANDOM_SKILL * usual else None


def _rank_correlation(left: Floats, right: Floats) -> float:
    """Spearman's. SciPy's own takes so long to call that it was a tenth of a large night."""
    x, y = (_centred_ranks(values) for values in (left, right))
    return float((x * y).sum() / max(np.sqrt((x * x).sum() * (y * y).sum()), 1e-300))


def _centred_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    doubled = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return np.asarray(doubled - len(values), np.float64)
