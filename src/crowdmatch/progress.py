"""Say how far a run has got, to whoever is listening: the terminal, the journal, the manifest."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from threading import RLock


@dataclass(frozen=True)
class News:
    """What has changed. The other fields are None."""

    night: date | None = None
    step: str | None = None
    detail: str | None = None
    seconds: float | None = None
    """With `step`: it has finished, and took this long."""
    outcome: str | None = None
    """With `night`: how it ended, in a backfill."""


Listener = Callable[[News], None]

_telling = RLock()
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def announce(
    night: date | None = None,
    step: str | None = None,
    detail: str | None = None,
    seconds: float | None = None,
    outcome: str | None = None,
) -> None:
    with _telling:  # Steps may run side by side.
        for listener in _listeners.get():
            listener(News(night, step, detail, seconds, outcome))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def doing(step: str) -> Iterator[None]:
    announce(step=step)
    start = time.perf_counter()
    yield
    announce(step=step, seconds=time.perf_counter() - start)


@contextmanager
def timed_steps() -> Iterator[dict[str, float]]:
    """Seconds by step, filled in as steps finish."""
    timings: dict[str, float] = {}

    def note(news: News) -> None:
        if news.step and news.seconds is not None:
            timings[news.step] = round(timings.get(news.step, 0) + news.seconds, 3)

    with listening(note):
        yield timings
