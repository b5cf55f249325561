"""Hold a home for one run: lock it, record the run, and leave nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from crowdmatch.progress import News, listening
from crowdmatch.store.home import Home
from crowdmatch.store.journal import recorded
from crowdmatch.store.publishing import tidy


@contextmanager
def holding(
    home: Home, command: str, night: date | None, wait_seconds: float = 0
) -> Iterator[None]:
    with home.locked(wait_seconds=wait_seconds):
        tidy(home)
        with recorded(home, command, night) as run:

            def note(news: News) -> None:
                if news.night or (news.step and news.seconds is None):
                    run.night, run.step = news.night or run.night, news.step or run.step
                    run.save(home)

            try:
                with listening(note):
                    yield
            finally:
                tidy(home)
