"""Users whose answers have nothing to do with their tasks: constant, random or contrary.

Each is compared with the other users on the same tasks, so that hard tasks accuse nobody.
"""

from collections.abc import Iterator

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelFit, LabelProblem
from crowdmatch.kinds.numeric.models.problem import NumberFit, NumberProblem
from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.problem import Finding, Fit, Problem
from crowdmatch.models.sums import freshness, ratio, totals
from crowdmatch.models.users.evidence import has_expert
from crowdmatch.models.users.favourites import favourites
from crowdmatch.models.users.proof import Proof, evidence_below

LEAST_ANSWERS = 10
LEAST_OTHERS = 2
"""Without an expert, it takes this many others on a task to say that a user is wrong."""
CONSTANT_SHARE = 0.95
ONE_TEST = Proof(tested=1)
"""Tells contrary from random, in a user who is already proven worse than the others."""
RANDOM_SKILL = 0.2
"""Random means no more than this much of the way from chance to the other users."""
TRACKING = 0.6
"""Nobody's numbers are called random unless the others' correlate this much with the results."""
UNKNOWN_PEERS = 0.75
"""How often others are taken to be right on an expert's task that nobody else answered."""


def find_misconduct(problem: Problem, fit: Fit, proof: Proof) -> Iterator[Finding]:
    """A user may be both `constant` and something else, since either may prove too weak."""
    if np.bincount(problem.user).max(initial=0) < LEAST_ANSWERS:
        return
    record = _Record(problem, fit)
    yield from _constant(record, proof)

    share, peers = record.per_user(fit.credit), record.per_user(record.peer_credit)
    regular = record.trials >= LEAST_ANSWERS
    if not regular.any():
        return
    expected = np.minimum(peers, max(np.median(share[regular]), np.mean(peers[regular]) - 0.1))
    worse = evidence_below(share, expected, record.trials)
    suspect = regular & (worse > proof.threshold)
    judge = _judge_labels if isinstance(problem, LabelProblem) else _judge_numbers
    for user, answers in _answers_of(problem, suspect[problem.user] & (record.weight > 0)):
        if verdict := judge(record, answers, float(expected[user])):
            flag, evidence, log_ratio = verdict
            yield Finding(user, flag, evidence, log_ratio=min(log_ratio, worse[user]))


class _Record:
    """Each answer beside its task's result and the other answers to that task."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self.problem, self.fit = problem, fit
        if isinstance(problem, LabelProblem) and isinstance(fit, LabelFit):
            self.given, self.result = problem.label.astype(np.float64), fit.label.astype(np.float64)
        elif isinstance(problem, NumberProblem) and isinstance(fit, NumberFit):
            self.given, self.result = problem.number, fit.estimate
        others = np.diff(problem.starts) - 1
        self.others = others[problem.task]
        self.weight = (
            freshness(problem) * (has_expert(problem) | (others >= LEAST_OTHERS))[problem.task]
        )
        self.trials = totals(problem.user, self.weight, problem.n_users)
        theirs = totals(problem.task, fit.credit, problem.n_tasks)[problem.task] - fit.credit
        self.peer_credit = np.where(
            self.others > 0, theirs / np.maximum(self.others, 1), UNKNOWN_PEERS
        )

    def per_user(self, values: Floats) -> Floats:
        return ratio(totals(self.problem.user, self.weight * values, len(self.trials)), self.trials)

    def shown(self, value: float) -> str:
        if isinstance(self.problem, LabelProblem):
            return f"'{self.problem.label_names[int(value)]}'"
        return f"{value:g}"

    def others_given(self, answers: Counts) -> tuple[Counts, Floats]:
        """All other answers to the same tasks: the place in `answers` of each, and its value."""
        counts = self.others[answers] + 1
        place = np.repeat(np.arange(len(answers)), counts)
        shift = self.problem.starts[self.problem.task[answers]] - (np.cumsum(counts) - counts)
        rows = shift[place] + np.arange(len(place))
        other = rows != answers[place]
        return place[other], self.given[rows[other]]


def _answers_of(problem: Problem, chosen: np.ndarray) -> Iterator[tuple[int, Counts]]:
    """The chosen answers, user by user."""
    answers = np.flatnonzero(chosen)
    answers = answers[np.argsort(problem.user[answers], kind="stable")]
    users, firsts = np.unique(problem.user[answers], return_index=True)
    return zip(users.tolist(), np.split(answers, firsts[1:]), strict=False)


def _constant(record: _Record, proof: Proof) -> Iterator[Finding]:
    """Judged where the result was something else, so that a common label accuses nobody."""
    problem = record.problem
    favourite = favourites(problem.user, record.given, problem.n_users)
    repeats = record.given == favourite[problem.user]
    # That somebody varies where this user does not takes only one other user to show.
    weight = np.maximum(record.weight, freshness(problem) * (record.others > 0))
    trials, repeated = (
        totals(problem.user, x, problem.n_users) for x in (weight, weight * repeats)
    )
    suspect = (trials >= LEAST_ANSWERS) & (repeated >= CONSTANT_SHARE * trials)
    for user, answers in _answers_of(problem, suspect[problem.user] & (weight > 0)):
        tests = answers[record.result[problem.task[answers]] != favourite[user]]
        if len(tests) < LEAST_ANSWERS / 2 or repeats[tests].mean() < CONSTANT_SHARE:
            continue
        theirs = record.others_given(tests)[1] == favourite[user]
        usual = (theirs.sum() + 1 - UNKNOWN_PEERS) / (len(theirs) + 1)
        varying = min(1 - usual, UNKNOWN_PEERS)
        log_ratio = float(evidence_below(1 - repeats[tests].mean(), varying, weight[tests].sum()))
        if log_ratio > proof.threshold:
            yield Finding(
                user,
                "constant",
                f"Gave {record.shown(favourite[user])} in {repeats[answers].sum():,} of "
                f"{len(answers):,} checked answers, including {repeats[tests].sum():,} of the "
                f"{len(tests):,} whose result was something else.",
                log_ratio=log_ratio,
            )


def _judge_labels(
    record: _Record, answers: Counts, expected: float
) -> tuple[str, str, float] | None:
    problem, weight = record.problem, record.weight[answers]
    assert isinstance(problem, LabelProblem)
    tasks = problem.task[answers]
    right = float(np.average(record.fit.credit[answers], weights=weight))
    chance = _chance_level(problem, record.given[answers], record.result[tasks], tasks)
    evidence = (
        f"Right on {right:.0%} of {len(answers):,} checked answers, where guessing gets "
        f"{chance:.0%} and other users get {expected:.0%}."
    )
    if right < chance / 2 and ONE_TEST.below(right, chance, weight.sum()):
        return "contrary", evidence, np.inf
    if _is_guessing(right, chance, expected) and _shows_no_skill(record, answers, expected):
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


def _shows_no_skill(record: _Record, answers: Counts, expected: float) -> bool:
    """Where one label is nearly always true, dealing out any user's answers scores as they do.

    So the user must be no better than a blind guess, or be proven to miss the other labels.
    """
    given, credit = record.given[answers], record.fit.credit[answers]
    result = record.result[record.problem.task[answers]]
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


def _chance_level(problem: LabelProblem, given: Floats, result: Floats, tasks: Codes) -> float:
    """How often the user would be right if their own answers were dealt out at random."""
    _, code = np.unique(np.concatenate([given, result]), return_inverse=True)
    own, true = (np.bincount(half, minlength=code.max() + 1) for half in np.split(code, 2))
    dealt = float((own * true).sum()) / len(given) ** 2
    # Where every task has options of its own, dealing out says too little.
    options = np.diff(problem.option_starts)[tasks]
    if options.all() and code.max() + 1 > options.max():
        return max(dealt, float(np.mean(1 / options)))
    return dealt


def _judge_numbers(
    record: _Record, answers: Counts, expected: float
) -> tuple[str, str, float] | None:
    """A biased or noisy sensor still rises and falls with the truth. A guess does not."""
    result = record.result[record.problem.task[answers]]
    place, theirs = record.others_given(answers)
    own = _rank_correlation(record.given[answers], result)
    usual = _rank_correlation(theirs, result[place]) if len(place) else UNKNOWN_PEERS
    trials = record.weight[answers].sum()
    # Half of one plus a correlation is a share, which the same test can take.
    log_ratio = float(evidence_below((1 + own) / 2, (1 + usual) / 2, trials))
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
    x, y = _centred_ranks(left), _centred_ranks(right)
    return float((x * y).sum() / max(np.sqrt((x * x).sum() * (y * y).sum()), 1e-12))


def _centred_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[place] - len(values) / 2)
