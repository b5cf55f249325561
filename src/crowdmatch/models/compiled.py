"""Compiled loops, and running them on several cores with the result of one."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile a loop that releases the GIL, keeping the machine code on disk for the next run.

    Numba compiles again for read-only arrays, and its cache misses edits to a callee in another
    file. So pass writable arrays, and keep kernels that call each other in one file.
    """
    try:
        compiled = numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # Both the install and the home folder are read-only.
        compiled = numba.njit(function, nogil=True, error_model="numpy")
    return cast(Function, compiled)


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """Results in the order of `items`. Cut the items by size, never by `threads`."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
