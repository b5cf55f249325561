"""The map and reduce steps: the cut changes nothing, and a category that has ended rests."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.inference import pace, reliability
from crowdmatch.inference.estimate import estimate, estimate_whole
from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.held_out import held_out_calibration
from crowdmatch.inference.prior import measure_agreement, priors
from crowdmatch.inference.quality import fit_warnings, quality_table
from crowdmatch.inference.review import review_queue, task_details
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames
from support.partitions import by_category

MONDAY = datetime(2026, 6, 1)
SKILL = np.random.default_rng(0).uniform(0.6, 0.95, 24)
SKILL[0] = 0.3


def category(name, first_day, users=range(24), numeric=False, n_tasks=200):
    """Ten days of work. User 0 guesses, and user 1 takes a tenth of a second."""
    rng = np.random.default_rng([first_day, *name.encode()])
    ids, truth = np.char.add(name, np.arange(n_tasks).astype(str)), rng.integers(0, 3, n_tasks)
    task = np.repeat(np.arange(n_tasks), 5)
    user = np.concatenate([rng.choice(users, 5, replace=False) for _ in ids])
    miss = (rng.random(len(task)) > SKILL[user]) * rng.integers(1, 3, len(task))

    def shown(value):
        if numeric:
            return (10 * value + rng.normal(size=len(value))).round(2).astype(str)
        return np.array(["cat", "dog", "fox"])[value]

    answers = pl.DataFrame(
        {
            "task_id": ids[task],
            "user_id": np.char.add("u", user.astype(str)),
            "value": shown((truth[task] + miss) % 3),
            "time": [MONDAY + timedelta(first_day + day) for day in 10 * rng.random(len(task))],
        }
    )
    taken = pl.when(user_id="u1").then(100).otherwise(20_000)
    known = pl.DataFrame({"task_id": ids, "value": shown(truth)})
    return {
        "answers": answers.with_columns(started=pl.col("time") - pl.duration(milliseconds=taken)),
        "tasks": pl.DataFrame({"task_id": ids, "category": name}),
        "gold": known[:20],
        "reviews": known[20:25].with_columns(time=MONDAY + timedelta(first_day + 8)),
    }


def together(*parts):
    return {name: pl.concat(part[name] for part in parts if name in part) for name in parts[0]}


OLD = together(category("birds", 0), category("heat", 0, range(4, 20), numeric=True))
FRAMES = together(OLD, category("cars", 14, range(12)), category("toys", 17, range(8, 24)))


def with_priors(frames, settings):
    platform = by_category(frames, settings)
    measured = (measure_agreement(part.snapshot(), settings) for part in platform.partitions)
    return platform, list(priors(platform.with_tables(measured), settings))


def outputs(platform, settings):
    users, queue = reliability.Reliability(platform, settings), review_queue(platform, settings)
    return {
        "truths": platform.scan("truths").collect(),
        "contributions": platform.scan("contributions").collect(),
        "reliability": users.table(),
        "quality": quality_table(platform, users.converged),
        "flags": flags_table(platform, settings),
        "review_queue": queue,
        "task_details": task_details(platform, queue),
        "calibration": held_out_calibration(platform, settings),
        "warnings": pl.Series(fit_warnings(platform), dtype=pl.String),
    }


@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"half_life_days": 30, "review_rule": "random"},
        {"method": "crh", "review_rule": "contributors"},
        {"method": "urp", "review_rule": "disagreement"},
    ],
)
def test_the_cut_changes_no_bit(chosen, monkeypatch):
    settings = Settings(**chosen)
    whole = outputs(estimate_whole(stage_frames(FRAMES, settings), settings), settings)
    assert "too_fast" in whole["flags"]["flag"]
    assert "random" in whole["flags"]["flag"] or settings.method != "auto"
    monkeypatch.setattr(reliability, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(pace, "ROWS_AT_ONCE", 900)
    platform, given = with_priors(FRAMES, settings)
    pairs = zip(platform.partitions, given, strict=True)
    cut = platform.with_tables(estimate(part.snapshot(), prior, settings) for part, prior in pairs)
    for name, table in outputs(cut, settings).items():
        assert table.equals(whole[name]), name


@pytest.mark.parametrize("half_life", [None, 10])
def test_later_weeks_leave_the_prior_of_a_finished_category_alone(half_life):
    settings = Settings(half_life_days=half_life)
    late = OLD["answers"].filter(pl.col("task_id").str.starts_with("heat")).unique("task_id")
    late = late.with_columns(
        user_id=pl.lit("u0"), value=pl.lit("3.5"), time=MONDAY + timedelta(15), started=None
    ).cast(OLD["answers"].schema)
    later = together(FRAMES, {"answers": late, "reviews": late.select("task_id", "value", "time")})
    before, after = (with_priors(frames, settings)[1][0] for frames in (OLD, later))
    assert before["prior"].abs().max() > 0.1
    assert before.equals(after)


def test_answers_weeks_apart_are_still_compared():
    birds = category("birds", 0)
    apart = MONDAY - pl.duration(weeks=pl.int_range(pl.len()) % 5)
    birds["answers"] = birds["answers"].with_columns(time=apart, started=apart)
    birds["gold"], birds["reviews"] = birds["gold"].clear(), birds["reviews"].clear()
    platform, (_, prior) = with_priors(together(birds, category("cars", 14)), Settings())
    user = platform.users["user_id"].gather(prior["user"]).str.slice(1).cast(pl.Int64)
    assert np.corrcoef(SKILL[user], prior["prior"])[0, 1] > 0.6


def test_crh_shares_its_weights_between_the_kinds_of_a_lone_category():
    tasks = OLD["tasks"].with_columns(
        category=pl.lit("all"),
        kind=pl.when(category="heat").then(pl.lit("numeric")).otherwise(pl.lit("categorical")),
    )
    one, two = (crowdmatch.infer(OLD["answers"], t, method="crh") for t in (tasks, OLD["tasks"]))
    assert one.truths.drop("category").equals(two.truths.drop("category"))


def test_an_ended_category_keeps_its_truths_while_its_evidence_fades():
    birds = category("birds", 0)
    later = together(birds, category("cars", 400, range(8, 24)))
    then, now = (crowdmatch.infer(**frames, half_life_days=30) for frames in (birds, later))
    assert now.truths.filter(category="birds").equals(then.truths)
    assert "random" in then.flags["flag"]
    assert "random" not in now.flags["flag"]
    guesser = [r.reliability.filter(user_id="u0", category="birds") for r in (then, now)]
    assert guesser[0]["high"].item() < 0.5 < guesser[1]["high"].item()


def test_too_fast_lapses_once_it_leaves_the_window(monkeypatch):
    frames = together(category("birds", 0), category("cars", 40, range(8, 24)))
    assert "too_fast" in crowdmatch.infer(**frames).flags["flag"]
    monkeypatch.setattr("crowdmatch.staging.platform.WINDOW_DAYS", 10)
    monkeypatch.setattr("crowdmatch.staging.platform.WINDOW_ROWS", 0)
    assert "too_fast" not in crowdmatch.infer(**frames).flags["flag"]
