"""Hold a home for one run: lock it, record the run, and leave nothing behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from crowdmatch.errors import DamagedCacheError
from crowdmatch.partitioning.cache import Cache
from crowdmatch.progress import News, listening
from crowdmatch.store.disk import blaming_full_disk
from crowdmatch.store.home import Home
from crowdmatch.store.journal import recorded
from crowdmatch.store.publishing import tidy

Result = TypeVar("Result")

_held: ContextVar[Home | None] = ContextVar("held", default=None)


@contextmanager
def holding(
    home: Home, command: str, night: date | None, wait_seconds: float = 0
) -> Iterator[None]:
    """Every flow calls this. Under a command or a flow that holds the home, it adds nothing."""
    if _held.get() == home:
        yield
        return
    with home.locked(wait_seconds=wait_seconds):
        tidy(home)
        with recorded(home, command, night) as run:

            def note(news: News) -> None:
                if news.night or (news.step and news.seconds is None):
                    run.night, run.step = news.night or run.night, news.step or run.step
                    run.save(home)

            token = _held.set(home)
            try:
                with listening(note), blaming_full_disk(home.root):
                    yield
            finally:
                _held.reset(token)
                tidy(home)


def with_sound_cache(home: Home, work: Callable[[Path], Result]) -> Result:
    """Do `work` in a scratch folder. If it finds the cache damaged, do it again without."""

    def attempt() -> Result:
        home.scratch.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=home.scratch, ignore_cleanup_errors=True) as scratch:
            return work(Path(scratch))

    try:
        return attempt()
    except DamagedCacheError:
        Cache(home.cache).keep_only((), is_newest=True)
        return attempt()
