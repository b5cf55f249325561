import numpy as np
import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.evaluation.answers import evaluate_answers
from crowdmatch.kinds.kind import calibration_error, kind_named
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames
from support.label_crowds import known, mixed_crowd, said

LABEL_METHODS = ["auto", "majority", "dawid_skene", "glad", "efusion", "crh", "urp"]
CROWD = mixed_crowd(n_tasks=300)


def evaluate(methods=None, **tables):
    settings = Settings(expert_accuracy=1)
    return evaluate_answers(stage_frames(tables, settings), settings, methods)


def test_label_methods_are_scored_on_gold_that_they_did_not_see():
    found = evaluate(answers=CROWD.answers, gold=CROWD.truth, reviews=CROWD.truth)
    assert found["labels"]["method"].to_list() == LABEL_METHODS
    assert (found["labels"]["tasks"] == 300).all()
    accuracy = dict(found["labels"].select("method", "accuracy").rows())
    assert accuracy["majority"] == CROWD.accuracy("majority")
    assert accuracy["majority"] < accuracy["auto"] < 1
    assert found["labels_by_category"].drop("category").equals(found["labels"])
    assert found["numbers"].is_empty()
    curve = found["review"].filter(method="auto")["error"]
    assert curve[0] == pytest.approx(1 - accuracy["auto"])
    assert curve.is_sorted(descending=True)
    assert curve[-1] < curve[0] / 4


def test_numbers_are_scored_per_category_beside_labels():
    rng = np.random.default_rng(0)
    truths = {f"n{task}": round(rng.uniform(40, 90), 2) for task in range(60)}
    noise = {"a": 0.5, "b": 0.5, "c": 8}
    readings = {
        task: " ".join(f"{user}:{truth + rng.normal(0, sd):.2f}" for user, sd in noise.items())
        for task, truth in truths.items()
    }
    found = evaluate(
        answers=pl.concat([said(readings), CROWD.answers]),
        tasks=pl.DataFrame({"task_id": list(truths), "category": "heat"}),
        gold=pl.concat([known(truths).cast(pl.String), CROWD.truth.head(20)]),
    )
    assert found["numbers"]["method"].to_list() == ["auto", "mean", "median", "crh", "urp"]
    assert found["labels"]["method"].to_list() == LABEL_METHODS
    auto, mean = (
        found["numbers"].filter(method=name).row(0, named=True) for name in ("auto", "mean")
    )
    assert 0 < auto["mae"] < auto["rmse"] < mean["rmse"] / 2
    assert auto["interval_coverage"] > 0.7
    assert found["review"].filter(kind="numeric", coverage=0)["error"].to_list() == pytest.approx(
        [1] * 5
    )


def test_methods_can_be_chosen():
    tables = {"answers": CROWD.answers, "gold": CROWD.truth.head(10)}
    assert evaluate(["glad", "majority", "glad"], **tables)["labels"]["method"].to_list() == [
        "glad", "majority"
    ]  # fmt: skip
    with pytest.raises(InputError, match="'best'"):
        evaluate(["best"], **tables)


def test_too_little_gold_is_refused():
    unanswered = known({f"other{task}": "l0001" for task in range(20)})
    with pytest.raises(InputError, match="at least 10 gold tasks with answers, and there are 9"):
        evaluate(answers=CROWD.answers, gold=pl.concat([CROWD.truth.head(9), unanswered]))


def test_label_scores_by_hand():
    rows = pl.DataFrame(
        {"category": "pets", "label": list("aaab"), "true_label": list("aabb"), "confidence": 0.95}
    )
    assert kind_named("categorical").scores(rows) == pytest.approx(
        {
            "accuracy": 3 / 4,
            "precision": (2 / 3 + 1) / 2,
            "recall": (1 + 1 / 2) / 2,
            "f": (4 / 5 + 2 / 3) / 2,
            "calibration_error": 0.2,
        }
    )


def test_calibration_gaps_in_different_bins_do_not_cancel():
    confidence, right = pl.Series([0.55, 0.55, 1.0, 0.9]), pl.Series([True, True, False, True])
    assert calibration_error(confidence, right) == pytest.approx((0.9 + 0.9) / 4)


def test_number_scores_by_hand():
    rows = pl.DataFrame({"estimate": 0.0, "low": -2.0, "high": 2.0, "true_number": [1.0, -7.0]})
    assert kind_named("numeric").scores(rows) == {"rmse": 5, "mae": 4, "interval_coverage": 0.5}
