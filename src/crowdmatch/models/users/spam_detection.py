"""Users whose answers have nothing to do with their tasks: constant, random or contrary.

Each is compared with the other users on the same tasks, so that hard tasks accuse nobody.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import Finding, Fit, Problem
from crowdmatch.models.similarity import Similarity
from crowdmatch.models.sums import freshness, ratio, spans, totals
from crowdmatch.models.users.significance import Bonferroni, log_ratio_below

LEAST_ANSWERS = 10
LEAST_OTHERS = 2
"""Without an expert, it takes this many others on a task to say that a user is wrong."""
CONSTANT_SHARE = 0.95
ONE_TEST = Bonferroni(tests=1)
"""Tells contrary from random, in a user who is already proven worse than the others."""
RANDOM_SKILL = 0.2
"""Random means no more than this much of the way from chance to the other users."""
UNKNOWN_PEERS = 0.75
"""How often others are taken to be right on an expert's task that nobody else answered."""


def find_misconduct(
    similarity: Similarity[Any], fit: Fit, significance: Bonferroni
) -> Iterator[Finding]:
    """A user may be both `constant` and something else, since either may prove too weak."""
    problem = similarity.problem
    if np.bincount(problem.user).max(initial=0) < LEAST_ANSWERS:
        return
    peers = PeerComparison(similarity, fit)
    yield from _constant(similarity, peers, significance)

    share, theirs = peers.per_user(fit.credit), peers.per_user(peers.peer_credit)
    regular = peers.trials >= LEAST_ANSWERS
    if not regular.any():
        return
    expected = np.minimum(theirs, max(np.median(share[regular]), np.mean(theirs[regular]) - 0.1))
    worse = log_ratio_below(share, expected, peers.trials)
    suspect = regular & (worse > significance.threshold)
    for user, answers in _answers_of(problem, suspect[problem.user] & (peers.weight > 0)):
        if verdict := similarity.spam_verdict(peers, answers, float(expected[user])):
            flag, evidence, log_ratio = verdict
            yield Finding(user, flag, evidence, log_ratio=min(log_ratio, worse[user]))


class PeerComparison:
    """Each answer beside its task's result and the other answers to that task."""

    def __init__(self, similarity: Similarity[Any], fit: Fit) -> None:
        problem = similarity.problem
        self.problem: Problem = problem
        self.fit, self.given, self.result = fit, similarity.given, fit.result
        others = np.diff(problem.starts) - 1
        self.others = others[problem.task]
        self.weight = (
            freshness(problem) * (problem.has_expert | (others >= LEAST_OTHERS))[problem.task]
        )
        self.trials = totals(problem.user, self.weight, problem.n_users)
        theirs = totals(problem.task, fit.credit, problem.n_tasks)[problem.task] - fit.credit
        self.peer_credit = np.where(
            self.others > 0, theirs / np.maximum(self.others, 1), UNKNOWN_PEERS
        )

    def per_user(self, values: Floats) -> Floats:
        return ratio(totals(self.problem.user, self.weight * values, len(self.trials)), self.trials)

    def others_given(self, answers: Counts) -> tuple[Counts, Floats]:
        """All other answers to the same tasks: the place in `answers` of each, and its value."""
        counts = self.others[answers] + 1
        place = np.repeat(np.arange(len(answers)), counts)
        _, rows = spans(self.problem.starts[self.problem.task[answers]], counts)
        other = rows != answers[place]
        return place[other], self.given[rows[other]]


def _answers_of(problem: Problem, chosen: np.ndarray) -> Iterator[tuple[int, Counts]]:
    """The chosen answers, user by user."""
    answers = np.flatnonzero(chosen)
    answers = answers[np.argsort(problem.user[answers], kind="stable")]
    users, firsts = np.unique(problem.user[answers], return_index=True)
    return zip(users.tolist(), np.split(answers, firsts[1:]), strict=False)


def _constant(
    similarity: Similarity[Any], peers: PeerComparison, significance: Bonferroni
) -> Iterator[Finding]:
    """Tested where the result was something else, so that a common label accuses nobody."""
    problem = peers.problem
    favourite = favourites(problem.user, peers.given, problem.n_users)
    repeats = peers.given == favourite[problem.user]
    # That somebody varies where this user does not takes only one other user to show.
    weight = np.maximum(peers.weight, freshness(problem) * (peers.others > 0))
    trials, repeated = (
        totals(problem.user, x, problem.n_users) for x in (weight, weight * repeats)
    )
    suspect = (trials >= LEAST_ANSWERS) & (repeated >= CONSTANT_SHARE * trials)
    for user, answers in _answers_of(problem, suspect[problem.user] & (weight > 0)):
        tests = answers[peers.result[problem.task[answers]] != favourite[user]]
        if len(tests) < LEAST_ANSWERS / 2 or repeats[tests].mean() < CONSTANT_SHARE:
            continue
        theirs = peers.others_given(tests)[1] == favourite[user]
        usual = (theirs.sum() + 1 - UNKNOWN_PEERS) / (len(theirs) + 1)
        varying = min(1 - usual, UNKNOWN_PEERS)
        log_ratio = float(log_ratio_below(1 - repeats[tests].mean(), varying, weight[tests].sum()))
        if log_ratio > significance.threshold:
            yield Finding(
                user,
                "constant",
                f"Gave {similarity.shown(favourite[user])} in {repeats[answers].sum():,} of "
                f"{len(answers):,} checked answers, including {repeats[tests].sum():,} of the "
                f"{len(tests):,} whose result was something else.",
                log_ratio=log_ratio,
            )


@kernel
def favourites(user: Codes, given: Codes | Floats, n_users: int) -> Floats:
    """Per user, the value of over half their answers, if there is one (Boyer and Moore's vote)."""
    favourite, lead = np.zeros(n_users), np.zeros(n_users)
    for answer in range(len(user)):
        who = user[answer]
        if lead[who] == 0:
            favourite[who] = given[answer]
        lead[who] += 1 if given[answer] == favourite[who] else -1
    return favourite
