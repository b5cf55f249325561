"""Run a step's work as Prefect tasks, on the job's threads or its Dask cluster.

The flow's own process only hands out work. Tasks take and return paths and small records.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from operator import call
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
TASKS_A_THREAD, TASKS_ON_A_CLUSTER = 3, 64
BYTES_A_TASK, BYTES_A_ROW = 250_000_000, 150

_step: ContextVar[str] = ContextVar("step")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Also a decorator. It is the name in the terminal, the manifest and Prefect's UI."""
    token = _step.set(name)
    try:
        with doing(name):
            yield
    finally:
        _step.reset(token)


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

    def all(self, works: Sequence[Callable[..., object]], *arguments: object) -> None:
        """Each `work(*arguments, settings)`, side by side."""
        self.each(call, works, *arguments)

    def each(
        self, work: Callable[..., Value], items: Sequence[Item], *arguments: object, rows: int = 0
    ) -> list[Value]:
        """`work(item, *arguments, settings)` for each item. The largest holds that many `rows`."""
        settings = self.job.settings
        count = min(len(items), task_count(settings, rows))
        share_of_threads = max(settings.thread_count // max(count, 1), 1)
        settings = settings.model_copy(update={"threads": share_of_threads})
        futures = []
        for first in range(count):
            share = items[first::count]
            title = f"{getattr(share[0], 'title', first + 1)}{', ...' * (len(share) > 1)}"
            given = {"work": partial(_all, work, share, arguments, settings), "title": title}
            futures.append(self.runner.submit(_task(_step.get(), ()), given))
        results: list[Any] = [None] * len(items)
        try:
            for first, future in enumerate(futures):
                results[first::count] = future.result()  # Merely waiting would let a failure pass.
                announce(detail=f"{first + 1} of {count}")
        except DamagedCacheError:
            wait(futures)  # Nothing may write to the cache while it is cleared.
            raise
        return results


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
