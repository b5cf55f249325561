"""The report's figures, worked out by hand."""

from datetime import timedelta

import polars as pl
import pytest

from crowdmatch.report import backlog, calibration, overview, people, results
from crowdmatch.schemas import FLAGS, OPEN_TASKS, REJECTS, REVIEW_QUEUE
from crowdmatch.store.scanning import scan
from support.night_folders import (
    NIGHT,
    category_quality,
    cell,
    given_night,
    manifest_of,
    queued,
    truth,
)


def test_quality_by_category(tmp_path):
    number = {"category": "heat", "kind": "numeric", "estimate": 20.0, "low": 18.0, "high": 22.0}
    night = given_night(
        tmp_path,
        truths=[
            truth("1", confidence=0.6),
            truth("2", confidence=1.0, source="gold", settled=True),
            truth("3", None, None, **number),
        ],
        quality=[
            category_quality("heat", "numeric"),
            category_quality("pets", tasks=2, checked=1, expected_error=0.2),
        ],
        reliability=[
            cell("a", accuracy=0.8),
            cell("b", accuracy=0.1, answers=0, imputed=True),
        ],
    )
    tables = (scan(night, name) for name in ("quality", "truths", "reliability"))
    pets, heat = results.by_category(*tables).to_dicts()
    assert (pets["tasks"], pets["checked"], pets["settled"], pets["users"]) == (2, 1, 0.5, 1)
    assert (pets["expected_error"], pets["accuracy"]) == pytest.approx((0.2, 0.8))
    assert (heat["half_width"], heat["expected_error"]) == (2, None)


@pytest.mark.parametrize(
    ("expert_accuracy", "left"), [(1, [1.1, 0.9, 0.4]), (0.9, [1.1, 1.0, 0.6])]
)
def test_the_budget_follows_the_queue_and_then_the_doubt(tmp_path, expert_accuracy, left):
    confidences = {"1": 0.9, "2": 0.5, "3": 0.8, "4": 0.7}
    night = given_night(
        tmp_path,
        truths=[truth(task, confidence=confidence) for task, confidence in confidences.items()],
        review_queue=[queued(1, "3")],
    )
    queue = scan(night, "review_queue").collect()
    steps = results.review_budget(scan(night, "truths"), queue, expert_accuracy).steps
    assert [step["reviews"] for step in steps] == [0, 1, 2]
    assert [4 * step["error"] for step in steps] == pytest.approx(left)


def test_the_heat_map_shows_the_surely_weak_before_the_unknown(tmp_path):
    busy = [cell(f"busy{n}", 0.8, answers=100) for n in range(people.BUSIEST_USERS)]
    unknown = [cell(f"new{n}", 0.1, answers=1, high=0.9) for n in range(20)]
    night = given_night(tmp_path, reliability=[*busy, *unknown, cell("weak", 0.2, answers=50)])
    bands = people.heat_map(scan(night, "reliability")).bands
    assert {user["user_id"] for user in bands["Busiest"]} == {row["user_id"] for row in busy}
    assert bands["Weakest regulars"][0]["user_id"] == "weak"


def test_a_flagged_user_is_counted_once_and_shows_each_sort_of_flag():
    rows = [("a", str(n), "random", "") for n in range(5)]
    rows += [("a", "9", "too_fast", ""), ("b", "1", "random", "")]
    flags = pl.DataFrame(rows, ["user_id", "category", "flag", "evidence"], orient="row")
    flagged = people.flagged_users(flags)
    assert flagged.height == 2
    assert people.users_by_flag(flags) == [("random", 2), ("too_fast", 1)]
    assert {flag["flag"] for flag in flagged["flags"][0]} == {"random", "too_fast"}


def test_unlikely_tasks_are_told_from_those_that_are_only_short():
    tasks = {"task_id": ["1", "2", "3"], "category": "pets", "needed": 2, "offers": 9}
    tasks = pl.DataFrame(tasks | {"expected_answers": [0.1, 1.5, 2.5]})
    assert backlog.unlikely_tasks(tasks)["task_id"].to_list() == ["1"]
    assert backlog.demand_by_category(tasks)["short", "open"].row(0) == (2, 3)


@pytest.mark.parametrize(
    ("tasks", "right", "concerns"), [(400, 280, 1), (400, 350, 0), (400, 400, 0), (10, 7, 0)]
)
def test_overconfidence_is_a_concern_only_when_large_and_sure(tasks, right, concerns):
    hidden = pl.select(right=pl.int_range(tasks) < right).with_columns(
        stated=0.9, category=pl.lit("pets"), kind=pl.lit("categorical")
    )
    assert (
        len(list(overview.concerns(manifest_of(), calibration.summarise_checks(hidden))))
        == concerns
    )


def test_one_overconfident_category_is_a_chore_though_the_night_is_healthy():
    good = pl.select(right=pl.int_range(1000) < 900, category=pl.lit("pets"))
    bad = pl.select(right=pl.int_range(20) < 10, category=pl.lit("birds"))
    checked = calibration.summarise_checks(
        pl.concat([good, bad]).with_columns(stated=0.9, kind=pl.lit("categorical"))
    )
    nothing = (
        REVIEW_QUEUE.empty(),
        FLAGS.empty(),
        backlog.demand_by_category(OPEN_TASKS.empty()),
        backlog.reject_reasons(REJECTS.empty().lazy()),
    )
    (chore,) = overview.chores(*nothing, checked)
    assert chore.detail.endswith("claimed: birds.")
    assert not list(overview.concerns(manifest_of(), checked))


def test_trends_leave_out_later_nights_and_figures_that_never_moved_from_zero():
    def nights(*days_later):
        return [manifest_of(NIGHT + timedelta(days), new_answers=7) for days in days_later]

    tonight = manifest_of(new_answers=1200)
    assert not list(overview.trends(tonight, nights(0, 1)))
    (trend,) = overview.trends(tonight, nights(-1, -9, 3))
    assert (trend.name, trend.tonight) == ("Answers that day", "1,200")
    assert trend.chart.count("<circle") == 3
