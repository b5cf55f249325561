"""Cut a large problem's tasks into chunks that do not depend on the number of threads.

A night's steps have one thread each, and start no pool. `infer` on one large category does.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.problem import Problem

LEAST_ANSWERS = 2**17
MOST_CHUNKS = 16

Result = TypeVar("Result")


class Chunks:
    def __init__(self, problem: Problem, cells: int, threads: int) -> None:
        """Each chunk fills its own table of `cells`, so it should hold more answers than that."""
        answers, count = len(problem.user), 1
        while count < MOST_CHUNKS and 2 * count * max(LEAST_ANSWERS, cells) <= answers:
            count *= 2
        cuts = np.searchsorted(problem.starts, np.arange(count) * answers // count)
        self._bounds, self._threads = list(pairwise([*cuts.tolist(), problem.n_tasks])), threads

    def sweep(self, work: Callable[[int, int], Result]) -> list[Result]:
        """Call `work(first task, end)` for each chunk."""
        return map_in_threads(lambda bounds: work(*bounds), self._bounds, self._threads)
