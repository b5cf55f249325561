"""Fit a method to independent sources rather than to users.

A ring is one source, which gives one answer to a task. A user who changed is two, so the later
answers earn a weight of their own.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from crowdmatch.models.arrays import Counts
from crowdmatch.models.dependence.screening import Screening, screen
from crowdmatch.models.problem import Fit, Problem, rows_of
from crowdmatch.models.similarity import Similarity
from crowdmatch.settings import Settings

Compared = TypeVar("Compared", bound=Similarity[Any])
Fitted = TypeVar("Fitted", bound=Fit)


def fit_by_source(
    method: Callable[[Compared, Settings], Fitted], similarity: Compared, settings: Settings
) -> Fitted:
    problem, screening = similarity.problem, screen(similarity, settings)
    if not screening.rings and not screening.outdated.any():
        return replace(method(similarity, settings), findings=())
    source, stand_in, latest = _sources(problem, screening)
    kept = np.flatnonzero(stand_in == np.arange(len(stand_in)))
    size = int(source.max()) + 1
    kept = kept[np.argsort(problem.task[kept] * np.int64(size) + source[kept], kind="stable")]
    owner = np.full(size, -1)  # Of a ring, its member who answers first.
    owner[source[kept[::-1]]] = problem.user[kept[::-1]]
    code = np.cumsum(owner >= 0, dtype=np.int32) - 1
    reduced = rows_of(problem, kept, owner[owner >= 0])
    reduced["user"] = code[source[kept]]
    reduced["starts"] = np.append(0, np.bincount(reduced["task"], None, problem.n_tasks).cumsum())
    fitted = method(type(similarity)(replace(problem, **reduced)), settings)

    place = np.empty(len(stand_in), np.int64)
    place[kept] = np.arange(len(kept))
    whole = rows_of(fitted, place[stand_in], code[latest])
    whole["weight"] /= np.bincount(stand_in)[stand_in]
    return replace(fitted, **whole, findings=screening.findings, outdated=screening.outdated)


def _sources(problem: Problem, screening: Screening) -> tuple[Counts, Counts, Counts]:
    """Per answer its source and the answer that stands in for it, and per user their main source.

    A member's answer stays their own unless it is the ring's commonest on its task.
    """
    n_users = problem.n_users
    source = problem.user + np.int64(n_users) * screening.outdated
    stand_in, ring_of = np.arange(len(source)), np.full(n_users, -1)
    for number, ring in enumerate(screening.rings):
        ring_of[ring] = number
    rows = np.flatnonzero((ring_of >= 0)[problem.user] & ~screening.outdated)
    ring, width = ring_of[problem.user[rows]], len(screening.rings)
    _, first, same, copies = np.unique(
        screening.value[rows] * np.int64(width) + ring,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    stand_in[rows] = rows[first[same]]
    meeting = np.unique(problem.task[rows] * np.int64(width) + ring, return_inverse=True)[1]
    is_rings = 2 * copies[same] > np.bincount(meeting)[meeting]
    source[rows[is_rings]] = 2 * n_users + ring[is_rings]
    main = np.zeros(n_users, np.int64)
    np.maximum.at(main, problem.user, np.where(screening.outdated, 0, source[stand_in]))
    return source, stand_in, main
