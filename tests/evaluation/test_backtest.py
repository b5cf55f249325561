from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
import pytest

from crowdmatch import InputError
from crowdmatch.evaluation.backtest import RANKINGS, backtest
from crowdmatch.settings import make_settings
from crowdmatch.staging import stage_frames
from support.offers import AT, day, event, past_task, simulated, task
from support.public_data import public_data

SETTINGS = make_settings({})


def by_ranking(tables, **arguments):
    frames = {name: pl.DataFrame(rows) for name, rows in tables.items()}
    result = backtest(partial(stage_frames, frames, SETTINGS), SETTINGS, **arguments)
    return result.rows_by_key("ranking", named=True, unique=True)


def test_the_measures_of_a_small_night():
    """By age the order is t0 to t11. Only a and b are returning users who took an open task."""
    tasks = [task(f"t{n}", opens_at=day(-1 - n)) for n in range(12)]
    tasks += [past_task("old"), task("tomorrow's", opens_at=day(0.1))]
    events = [event(user, "old") for user in "bcd"] + [
        event("a", "t0", when=-0.5),
        event("a", "t2", when=0),
        event("a", "t11", when=0.9),
        event("b", "t0", "select", when=0.5),
        event("c", "t0", when=1),
        event("c", "t1", "browse", when=0.5),
        event("d", "tomorrow's", when=0.5),
        event("first-timer", "t0", when=0.5),
    ]
    newest = by_ranking({"tasks": tasks, "events": events}, nights=[AT])["newest"]
    second = 1 / np.log2(3)
    assert newest == pytest.approx(
        {"ndcg_at_10": (second / (1 + second) + 1) / 2, "hit_rate": 1, "recall": 0.75, "cases": 2}
    )


def test_the_default_leads_on_a_simulated_platform():
    result = by_ranking(simulated()[1], nights=2)
    ndcg = {name: row["ndcg_at_10"] for name, row in result.items()}
    assert list(ndcg) == list(RANKINGS)
    assert max(ndcg, key=ndcg.get) == "default"
    assert ndcg["default"] > 1.5 * ndcg["random"]


def test_the_default_beats_plain_rankings_on_a_real_log():
    folder = public_data("choices/crowdspring")
    tables = {name: pl.read_parquet(folder / f"{name}.parquet") for name in ("tasks", "events")}
    result = by_ranking(tables, nights=[datetime(2018, 3, 1)])
    assert result["default"]["ndcg_at_10"] > 1.3 * result["busiest yesterday"]["ndcg_at_10"]


def test_logs_without_times_cannot_be_backtested():
    with pytest.raises(InputError, match="with times"):
        by_ranking({"events": pl.DataFrame([event("a", "t")]).drop("time")})


def test_logs_of_a_single_day_cannot_be_backtested():
    with pytest.raises(InputError, match="nothing to backtest"):
        by_ranking({"tasks": [task("t")], "events": [event("a", "t", when=-0.5)]})
