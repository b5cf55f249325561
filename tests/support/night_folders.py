"""Night folders made without Prefect: from given output rows, or from input through the library."""

from datetime import date, datetime

import polars as pl
from rich.console import Console

from crowdmatch.api import infer_snapshot
from crowdmatch.recommending import recommend_all
from crowdmatch.schemas import OUTPUTS
from crowdmatch.settings import Settings
from crowdmatch.store.manifest import Health, Manifest
from crowdmatch.store.publishing import write_tables

NIGHT = date(2026, 6, 14)
QUIET = Health(
    new_answers=0,
    new_events=0,
    users=0,
    flagged_users=0,
    open_tasks=0,
    mean_confidence=None,
    settled_share=None,
    mean_reliability=None,
)


def given_night(folder, **rows):
    """Each keyword is an output table, as a frame or a list of dicts. The others are empty."""
    folder.mkdir(exist_ok=True)
    tables = {name: table.empty() for name, table in OUTPUTS.items()}
    tables |= {name: OUTPUTS[name].conform(pl.DataFrame(given)) for name, given in rows.items()}
    write_tables(folder, tables)
    return folder


def inferred_night(folder, snapshot, settings):
    inferred = infer_snapshot(snapshot, settings)
    offers = recommend_all(snapshot, inferred.reliability, inferred.truths, settings)
    tables = {
        name: getattr(offers if hasattr(offers, name) else inferred, name) for name in OUTPUTS
    }
    return given_night(folder, **tables | {"preferences": offers.preferences.collect()})


def manifest_of(night=NIGHT, **fields):
    """The manifest of an empty night. Keywords replace its fields and those of its `health`."""
    health = {name: fields.pop(name) for name in Health.model_fields if name in fields}
    moment = datetime(night.year, night.month, night.day)
    blank = {
        "date": night,
        "ends_at": moment,
        "published_at": moment,
        "settings": Settings().model_dump(mode="json"),
        "health": QUIET.model_copy(update=health),
        **dict.fromkeys(["fingerprint", "logs"], ""),
        **{name: [] for name in ["inputs", "ignored", "warnings", "notes"]},
        **{name: {} for name in ["rows_read", "rows_used", "rows_written", "timings"]},
    }
    return Manifest(**blank | fields)


def truth(task_id, label="cat", confidence=0.9, **fields):
    row = {"task_id": task_id, "category": "pets", "kind": "categorical", "answers": 3}
    row |= {"label": label, "confidence": confidence, "source": "crowd", "settled": False}
    return row | fields


def category_quality(category, kind="categorical", **fields):
    row = {"category": category, "kind": kind, "tasks": 1, "expected_error": 0.1, "checked": 0}
    return row | {"converged": True} | fields


def cell(user_id, reliability=0.5, **fields):
    row = {"user_id": user_id, "category": "pets", "reliability": reliability, "answers": 5}
    return row | {"low": 0.9 * reliability, "high": reliability, "imputed": False} | fields


def queued(rank, task_id, **fields):
    row = {"rank": rank, "task_id": task_id, "category": "pets", "label": "cat"}
    return row | {"gain": 0.4, "reason": "users disagree"} | fields


def text_everywhere(folder, text):
    """A night in which every id, label and sentence is this text."""
    ids = {"task_id": text, "user_id": text, "category": text}
    shares = {"score": 0.5, "preference": 0.5, "reliability": 0.5}
    return given_night(
        folder,
        truths=[truth(text, text, category=text)],
        quality=[category_quality(text)],
        reliability=[cell(text, category=text)],
        preferences=[ids | shares],
        recommendations=[ids | shares | {"rank": 1, "reason": text}],
        review_queue=[queued(1, text, category=text, label=text, reason=text)],
        task_details=[ids | {"text": text}],
        flags=[ids | {"flag": "random", "evidence": text}],
        rejects=[{"file": text, "line": 2, "reason": text, "row": text}],
        contributions=[ids | {"label": text, "weight": 1.0, "credit": 0.1}],
        open_tasks=[ids | {"needed": 2, "offers": 0, "expected_answers": 0.0}],
    )


def shown(renderable):
    """What a terminal with no colours would print, on lines too long to wrap."""
    console = Console(width=300, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()
