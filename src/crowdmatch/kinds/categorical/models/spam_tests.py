"""Whether a user's labels are random or contrary, against what chance would give."""

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.models.similarity import Verdict
from crowdmatch.models.users.spam_detection import (
    LEAST_ANSWERS,
    ONE_TEST,
    RANDOM_SKILL,
    PeerComparison,
)


def spam_verdict(
    problem: LabelProblem, peers: PeerComparison, answers: Counts, expected: float
) -> Verdict | None:
    weight = peers.weight[answers]
    tasks = problem.task[answers]
    right = float(np.average(peers.fit.credit[answers], weights=weight))
    chance = _chance_level(problem, peers.given[answers], peers.result[tasks], tasks)
    evidence = (
        f"Right on {right:.0%} of {len(answers):,} checked answers, where guessing gets "
        f"{chance:.0%} and other users get {expected:.0%}."
    )
    if right < chance / 2 and ONE_TEST.below(right, chance, weight.sum()):
        return "contrary", evidence, np.inf
    if _is_guessing(right, chance, expected) and _shows_no_skill(peers, answers, expected):
        return "random", evidence, np.inf
    return None


def _is_guessing(right: float, chance: float, expected: float) -> bool:
    return right - chance <= RANDOM_SKILL * (expected - chance)


def _follows(said: Counts, true: Counts) -> bool:
    """Whether the answers hold much information on the results, as a harsh rater's do."""
    counts = [
        np.unique(x, return_counts=True)[1] for x in (said, true, said * (true.max() + 1) + true)
    ]
    of_said, of_true, of_both = (-(x * np.log(x / len(said))).sum() for x in counts)
    by_luck = (len(counts[0]) - 1) * (len(counts[1]) - 1)
    return bool(of_said + of_true - of_both - by_luck > RANDOM_SKILL * of_true)


def _shows_no_skill(peers: PeerComparison, answers: Counts, expected: float) -> bool:
    """Where one label is nearly always true, dealing out any user's answers scores as they do.

    So the user must be no better than a blind guess, or be proven to miss the other labels.
    """
    given, credit = peers.given[answers], peers.fit.credit[answers]
    result = peers.result[peers.problem.task[answers]]
    labels, code = np.unique(np.concatenate([given, result]), return_inverse=True)
    said, true = np.split(code, 2)
    if _follows(said, true):
        return False
    if _is_guessing(credit.mean(), 1 / max(len(labels), 2), expected):
        return True
    is_rarer = true != np.bincount(true).argmax()
    if not is_rarer.any():
        return False
    right = credit[is_rarer].mean()
    chance = np.bincount(said, minlength=len(labels))[true[is_rarer]].mean() / len(said)
    is_worse = ONE_TEST.below(right, expected, is_rarer.sum())
    return bool(
        is_worse and is_rarer.sum() >= LEAST_ANSWERS and _is_guessing(right, chance, expected)
    )


def _chance_level(problem: LabelProblem, given: Codes, result: Codes, tasks: Codes) -> float:
    """How often the user would be right if their own answers were dealt out at random."""
    _, code = np.unique(np.concatenate([given, result]), return_inverse=True)
    own, true = (np.bincount(half, minlength=code.max() + 1) for half in np.split(code, 2))
    dealt = float((own * true).sum()) / len(given) ** 2
    # Where every task has options of its own, dealing out says too little.
    options = np.diff(problem.option_starts)[tasks]
    if options.all() and code.max() + 1 > options.max():
        return max(dealt, float(np.mean(1 / options)))
    return dealt
