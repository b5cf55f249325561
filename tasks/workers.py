"""Run a step's work as Prefect tasks, on the job's threads or its Dask cluster.

The flow's own process only hands out work. Tasks take and return paths and small records.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.futures import wait
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from crowdmatch.errors import DamagedCacheError
from crowdmatch.progress import announce, doing
from crowdmatch.settings import Settings
from crowdmatch.tasks.job import Job

Item = TypeVar("Item")
Value = TypeVar("Value")
Errors = tuple[type, ...]

RETRY_SECONDS = [1.0, 3.0, 9.0]
# Each task costs Prefect some work, so items share one past these.
TASKS_A_THREAD, TASKS_ON_A_CLUSTER = 12, 64
BYTES_A_TASK, BYTES_A_ROW = 250_000_000, 150

_step: ContextVar[str] = ContextVar("step")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Also a decorator. It is the name in the terminal, the manifest and Prefect's UI."""
    _step.set(name)
    with doing(name):
        yield


@dataclass(frozen=True)
class Workers:
    job: Job
    runner: TaskRunner[Any]

    def here(self, work: Callable[..., Value], *arguments: object, retry_on: Errors = ()) -> Value:
        """In the flow's own process."""
        return cast(Value, _task(_step.get(), retry_on)(partial(work, *arguments), ""))

    def once(self, work: Callable[..., Value], *arguments: object, retry_on: Errors = ()) -> Value:
        if self.job.settings.dask_address is None:  # Then it can tell the terminal how far it is.
            return self.here(work, *arguments, retry_on=retry_on)
        given = {"work": partial(work, *arguments), "title": ""}
        return cast(Value, self.runner.submit(_task(_step.get(), retry_on), given).result())

    def side_by_side(self, *branches: Callable[[], object]) -> None:
        """Steps that each keep one core busy. The first runs on this thread, to be interrupted."""
        if self.job.settings.thread_count == 1 and not self.job.settings.dask_address:
            for branch in branches:
                branch()
            return
        contexts = [copy_context() for _ in branches]
        try:
            with ThreadPoolExecutor() as pool:
                others = [
                    pool.submit(contexts[n].run, branches[n]) for n in range(1, len(branches))
                ]
                (context := contexts[0]).run(branches[0])
            for context, other in zip(contexts[1:], others, strict=True):  # noqa: B007
                other.result()
        except Exception:
            announce(step=context[_step])  # The record of the run should name the one that failed.
            raise

    def each(
        self,
        work: Callable[..., Value],
        items: Sequence[Item],
        *arguments: object,
        rows: Sequence[int] = (),
    ) -> list[Value]:
        """`work(item, *arguments, settings)` for each item, those with the most `rows` first."""
        settings = self.job.settings
        count = min(len(items), task_count(settings, max(rows, default=0)))
        share_of_threads = max(settings.thread_count // max(count, 1), 1)
        settings = settings.model_copy(update={"threads": share_of_threads})
        order = sorted(range(len(items)), key=lambda place: -rows[place] if rows else 0)
        futures = []
        for first in range(count):
            share = [items[place] for place in order[first::count]]
            title = f"{getattr(share[0], 'title', first + 1)}{', ...' * (len(share) > 1)}"
            given = {"work": partial(_all, work, share, arguments, settings), "title": title}
            futures.append(self.runner.submit(_task(_step.get(), ()), given))
        results: dict[int, Value] = {}
        try:
            for first, future in enumerate(futures):  # Merely waiting would let a failure pass.
                results.update(zip(order[first::count], future.result(), strict=True))
                announce(detail=f"{first + 1} of {count}")
        except DamagedCacheError:
            wait(futures)  # Nothing may write to the cache while it is cleared.
            raise
        return [results[place] for place in range(len(items))]


@contextmanager
def workers_of(job: Job) -> Iterator[Workers]:
    """The flow's own task runner is fixed before its parameters are known, so it is not used."""
    runner: TaskRunner[Any] = ThreadPoolTaskRunner(max_workers=job.settings.thread_count)
    if job.settings.dask_address:
        from crowdmatch.tasks.cluster import cluster_runner  # Dask is an extra.

        runner = cluster_runner(job.settings.dask_address)
    with runner:
        yield Workers(job, runner)


def task_count(settings: Settings, rows: int) -> int:
    """Fewer than the threads, where that many items would not fit in memory side by side."""
    if settings.dask_address:
        return TASKS_ON_A_CLUSTER
    fitting = max(settings.memory_bytes // (BYTES_A_TASK + BYTES_A_ROW * rows), 1)
    return fitting if fitting < settings.thread_count else TASKS_A_THREAD * settings.thread_count


@cache
def _task(name: str, retry_on: Errors) -> Task[..., Any]:
    """Prefect would walk and hash arguments, so they are hidden in `work`, and none is cached."""
    return Task(
        _run,
        name=name,
        task_run_name=f"{name} {{title}}",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if retry_on else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=lambda task, run, state: isinstance(state.data, retry_on),
    )


def _run(work: Callable[[], Value], title: str) -> Value:
    return work()


def _all(
    work: Callable[..., Value], items: Sequence[Item], arguments: Sequence[object], own: Settings
) -> list[Value]:
    return [work(item, *arguments, own) for item in items]
