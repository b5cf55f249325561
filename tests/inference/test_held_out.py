import numpy as np
import polars as pl
import pytest

from crowdmatch.inference import held_out
from crowdmatch.inference.estimate import estimate_whole
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames

VOTE = Settings(method="majority")


def held_out_calibration(snapshot, settings):
    return held_out.held_out_calibration(estimate_whole(snapshot, settings), settings)


def snapshot_of(said, gold, categories=1, **tables):
    """Three users each say `said` about every task."""
    ids = [str(n) for n in range(len(said))]
    tasks = pl.DataFrame({"task_id": ids, "category": np.arange(len(ids)) % categories})
    answers = pl.DataFrame({"task_id": ids, "value": said})
    tables["answers"] = answers.join(pl.DataFrame({"user_id": ["a", "b", "c"]}), how="cross")
    tables["gold"] = pl.DataFrame({"task_id": ids[: len(gold)], "value": gold})
    return stage_frames({"tasks": tasks, **tables}, VOTE)


def test_neither_the_gold_nor_a_review_of_a_hidden_task_reaches_the_fit():
    gold = ["cat"] * 30 + ["dog"] * 10
    reviews = pl.DataFrame({"task_id": range(40), "value": gold})
    snapshot = snapshot_of(["cat"] * 60, gold, reviews=reviews)
    checks = held_out_calibration(snapshot, Settings(method="majority", expert_accuracy=1))
    assert checks["task_id"].n_unique() == checks.height == 40
    assert checks["right"].sum() == 30


def test_a_number_is_right_when_its_interval_holds_the_gold():
    said = np.linspace(10.5, 50.5, 40)
    checks = held_out_calibration(snapshot_of(said, said + 1000 * (np.arange(40) < 4)), VOTE)
    assert set(checks["kind"]) == {"numeric"}
    assert checks["stated"].unique().to_list() == [0.9]
    assert set(checks.filter(~pl.col("right"))["task_id"]) == {"0", "1", "2", "3"}


@pytest.mark.parametrize("gold", [0, 19])
def test_scarce_gold_gives_nothing(gold):
    assert held_out_calibration(snapshot_of(["cat"] * 50, ["cat"] * gold), VOTE) is None


def test_only_a_few_of_many_categories_are_refitted():
    checks = held_out_calibration(snapshot_of(["cat"] * 900, ["cat"] * 900, categories=300), VOTE)
    assert checks["category"].n_unique() == held_out.MOST_CATEGORIES


def test_a_giant_category_is_sampled_the_same_way_each_time():
    tasks = held_out.MOST_ANSWERS // 2
    snapshot = snapshot_of(["cat"] * tasks, ["cat"] * 3000)
    checks = held_out_calibration(snapshot, VOTE)
    assert 900 < checks.height < 2100
    assert checks.equals(held_out_calibration(snapshot, VOTE))
