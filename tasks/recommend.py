"""Learn what users choose, score open tasks for blocks of users in parallel, and share them out."""

from collections.abc import Sequence
from threading import Lock
from weakref import WeakValueDictionary

import joblib

from crowdmatch.partitioning.cache import Entry
from crowdmatch.recommending.offers import make_offers
from crowdmatch.recommending.recommender import Recommender, fit_recommender
from crowdmatch.recommending.scoring import score_block
from crowdmatch.settings import Settings
from crowdmatch.store.publishing import write_tables
from crowdmatch.store.scanning import scan
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step

RECOMMENDER = "recommender.joblib"

_opening = Lock()
_opened = WeakValueDictionary[str, Recommender]()


def recommend(workers: Workers, night: Night) -> None:
    settings = workers.job.settings
    with step("learn preference"):
        blocks = workers.once(_learn, night, settings)
    with step("score"):
        scored = workers.each(_score, blocks, night)
    with step("allocate"):
        workers.once(_allocate, night, scored, settings)


def _learn(night: Night, settings: Settings) -> list[range]:
    fitted = fit_recommender(night.platform(), scan(night.draft, "reliability"), settings)
    joblib.dump(fitted, night.scratch / RECOMMENDER)
    return fitted.blocks


def _score(block: range, night: Night, settings: Settings) -> Entry:
    scored = score_block(_recommender(night), block, settings)
    return night.note(f"scores-{block.start}").save({"scored": scored})


def _allocate(night: Night, scored: Sequence[Entry], settings: Settings) -> None:
    offers = make_offers(_recommender(night), [each.load("scored") for each in scored], settings)
    write_tables(night.draft, vars(offers))


def _recommender(night: Night) -> Recommender:
    """Its arrays are mapped from the file, so the threads and workers of a machine share them."""
    path = str(night.scratch / RECOMMENDER)
    with _opening:
        return _opened.get(path) or _opened.setdefault(path, joblib.load(path, "c"))
