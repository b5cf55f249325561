"""Put a night's sections together as one HTML file."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from crowdmatch import phrases
from crowdmatch.kinds.kind import kind_named
from crowdmatch.report import backlog, overview, people, results
from crowdmatch.report.calibration import summarise_checks
from crowdmatch.schemas import FLAG_MEANINGS
from crowdmatch.store.manifest import Manifest
from crowdmatch.store.scanning import scan

FILE_NAME = "report.html"
LONGEST_TEXT = 60


def write_report(
    night: Path, manifest: Manifest, earlier: Sequence[Manifest], checks: pl.DataFrame | None
) -> None:
    """Write `report.html` beside the night's tables, from which it is made.

    `earlier` gives the trends, and `checks` is what `held_out_calibration` returned.
    """
    table = partial(scan, night)
    truths, reliability = table("truths"), table("reliability")
    queue = table("review_queue").sort("rank").collect()
    flags, open_tasks = table("flags").collect(), table("open_tasks").collect()
    demand = backlog.demand_by_category(open_tasks)
    reasons = backlog.reject_reasons(table("rejects"))
    calibration = None if checks is None else summarise_checks(checks)
    page = _template().render(
        manifest=manifest,
        concerns=list(overview.concerns(manifest, calibration)),
        chores=list(overview.chores(queue, flags, demand, reasons, calibration)),
        figures=overview.figures(manifest),
        categories=results.by_category(table("quality"), truths, reliability),
        trends=list(overview.trends(manifest, earlier)),
        heat_map=people.heat_map(reliability),
        flagged=people.flagged_users(flags),
        by_flag=people.users_by_flag(flags),
        flag_meanings=FLAG_MEANINGS,
        queue=backlog.top_of_queue(queue, table("task_details"), truths),
        n_queued=queue.height,
        budget=results.review_budget(truths, queue, manifest.settings["expert_accuracy"]),
        gain=results.queue_gain(queue),
        calibration=calibration,
        demand=demand,
        unlikely=backlog.unlikely_tasks(open_tasks),
        reasons=reasons,
    )
    (night / FILE_NAME).write_text(page, encoding="utf-8")


def _brief(text: str, most: int = LONGEST_TEXT) -> str:
    """Users' text, cut so that no cell can swell the page."""
    return phrases.printable(text if len(text) <= most else text[: most - 1] + "…")


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        brief=_brief,
        count=phrases.count,
        number=phrases.number,
        percent=phrases.percent,
        score=phrases.score,
        kind=kind_named,
    )
    return environment.get_template("page.html")
