"""Look for rings and changes in a problem, and put the evidence in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Mask
from crowdmatch.models.dependence.change_points import find_changes
from crowdmatch.models.problem import Finding, Problem
from crowdmatch.models.similarity import Ring, Similarity
from crowdmatch.models.users.significance import Bonferroni
from crowdmatch.settings import Settings

# Nobody is said to copy with a smaller share of the very same answers, or fewer disputed ones.
LEAST_SAME, LEAST_DISPUTED = 0.7, 3


@dataclass(frozen=True)
class Screening:
    rings: list[Counts]
    """The members of each."""
    findings: tuple[Finding, ...]
    value: Codes
    """Per answer, a number that it shares with exactly the equal answers to its task."""
    outdated: Mask
    """Per answer: its user has changed since."""


def screen(similarity: Similarity[Any], settings: Settings) -> Screening:
    problem = similarity.problem
    if not len(problem.user):
        return Screening([], (), problem.user, np.zeros(0, np.bool_))
    value = similarity.equal_answers()
    rings = [_copiers(problem, value, ring) for ring in similarity.rings()]
    changes, outdated = list[Finding](), np.zeros(len(problem.user), np.bool_)
    if problem.time is not None:
        credit = similarity.rough_credit(settings.expert_accuracy)
        changes, outdated = find_changes(problem, problem.time, credit)
    findings = (*(finding for _, found in rings for finding in found), *changes)
    members = [members for members, _ in rings if len(members) > 1]
    return Screening(members, findings, value, outdated)


def _copiers(problem: Problem, value: Codes, ring: Ring) -> tuple[Counts, list[Finding]]:
    """The members whose answers are the very same. One in doubt is neither flagged nor named."""
    rows = np.flatnonzero(np.isin(problem.user, ring.members))
    shared, same = (
        np.bincount(problem.user[rows[np.bincount(key)[key] > 1]], minlength=problem.n_users)
        for key in (problem.task[rows], value[rows])
    )
    copies = (same > LEAST_SAME * shared)[ring.members]
    is_sure = copies & (ring.disputed >= LEAST_DISPUTED)
    is_sure &= ring.log_odds > Bonferroni(tests=problem.n_users).threshold
    named = ring.members[is_sure][np.argsort(-ring.log_odds[is_sure], kind="stable")]
    findings = [
        Finding(
            user,
            "copying",
            f"Gave the same answer as others in a group of {copies.sum():,} on {same[user]:,} of "
            f"{shared[user]:,} shared tasks, {disputed:,} times against the other users.",
            group=named,
        )
        for user, disputed in zip(ring.members[is_sure], ring.disputed[is_sure], strict=True)
    ]
    return ring.members[copies], findings
