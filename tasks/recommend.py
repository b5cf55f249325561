"""Learn what users choose, score open tasks for blocks of users in parallel, and share them out."""

from collections.abc import Sequence
from threading import Lock
from weakref import WeakValueDictionary

import joblib

from crowdmatch.recommending import Plan, make_offers, plan_offers, score_block
from crowdmatch.settings import Settings
from crowdmatch.store.cache import Entry
from crowdmatch.store.publishing import write_tables
from crowdmatch.store.scanning import scan
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step

PLAN = "plan.joblib"

_opening = Lock()
_open_plans = WeakValueDictionary[str, Plan]()


def recommend(workers: Workers, night: Night) -> None:
    settings = workers.job.settings
    with step("learn preference"):
        blocks = workers.once(_learn, night, settings)
    with step("score"):
        scored = workers.each(_score, blocks, night)
    with step("allocate"):
        workers.once(_allocate, night, scored, settings)


def _learn(night: Night, settings: Settings) -> list[range]:
    plan = plan_offers(night.platform(), scan(night.draft, "reliability"), settings)
    joblib.dump(plan, night.scratch / PLAN)
    return plan.blocks


def _score(block: range, night: Night, settings: Settings) -> Entry:
    scored = score_block(_plan(night), block, settings)
    return night.note(f"scores-{block.start}").save({"scored": scored})


def _allocate(night: Night, scored: Sequence[Entry], settings: Settings) -> None:
    offers = make_offers(_plan(night), [each.load("scored") for each in scored], settings)
    write_tables(night.draft, vars(offers))


def _plan(night: Night) -> Plan:
    """Its arrays are mapped from the file, so the threads and workers of a machine share them."""
    path = str(night.scratch / PLAN)
    with _opening:
        return _open_plans.get(path) or _open_plans.setdefault(path, joblib.load(path, "c"))
