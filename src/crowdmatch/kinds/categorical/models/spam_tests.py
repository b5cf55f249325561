"""Whether a user's labels are constant, random or contrary, against what chance would give."""

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.rings.sides import Sides
from crowdmatch.models.arrays import Codes, Counts, Mask
from crowdmatch.models.similarity import Verdict
from crowdmatch.models.sums import totals
from crowdmatch.models.users.spam_detection import (
    LEAST_ANSWERS,
    ONE_TEST,
    RANDOM_SKILL,
    PeerComparison,
    favourites,
)

# Labels other than their favourite have this share of all answers, and so many are expected.
LEAST_RARITY, LEAST_EXPECTED = 0.1, 3
# The most of those that a constant user gives, by that share. It is little where the other labels
# are rare, since careful users also give a rare label less often than careless ones.
RARITY, VARIETY = (0.15, 0.3), (0.02, 0.5)
LEAST_KAPPA, LEAST_MEETINGS, SAMPLE_TASKS = 0.15, 20, 50_000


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


def constant_users(problem: LabelProblem, candidates: Candidates) -> Mask:
    """Per user. One whose rare departures are often seconded has found a rare class instead."""
    user, n_users, total = problem.user, problem.n_users, max(len(problem.user), 1)
    favourite = favourites(user, problem.label, n_users).astype(np.int32)
    departs = problem.label != favourite[user]
    is_seconded = departs & (candidates.votes > 1)[candidates.chosen]
    answers = np.bincount(user, minlength=n_users)
    varied, seconded = (totals(user, rows, n_users) for rows in (departs, is_seconded))
    rarity = 1 - np.bincount(problem.label, minlength=1)[favourite] / total
    expected = rarity * answers
    is_steady = (rarity > LEAST_RARITY) & (expected >= LEAST_EXPECTED)
    is_steady &= varied < np.interp(rarity, RARITY, VARIETY) * expected
    by_chance = varied * rarity * total / np.maximum(total - answers, 1)
    is_steady &= seconded <= by_chance + np.sqrt(varied) / 2
    says_commonest = is_steady & (rarity == rarity.min(initial=1))
    if says_commonest.any() and not _others_make_sense(problem, candidates, is_steady):
        is_steady &= ~says_commonest
    return np.asarray(is_steady)


def _others_make_sense(problem: LabelProblem, candidates: Candidates, is_steady: Mask) -> bool:
    """Whether those who vary agree with each other, or else, if they never meet, are the many.

    If not, the commonest label may really be that common, and their variety is noise.
    """
    sample = np.arange(0, problem.n_tasks, 1 + problem.n_tasks // SAMPLE_TASKS)
    sides = Sides(problem, candidates, sample, is_steady, ~is_steady)
    kappa = sides.kappa(sides.others, None)
    if kappa.tasks < LEAST_MEETINGS:
        return bool(2 * is_steady.sum() <= problem.n_users)
    return kappa.value > LEAST_KAPPA
