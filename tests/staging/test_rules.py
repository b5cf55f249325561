"""The rules that the job and the library share, seen through the library."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdmatch
from crowdmatch.settings import Settings
from crowdmatch.staging import stage_frames
from crowdmatch.staging.deduplicate import latest
from crowdmatch.staging.vocabulary import Vocabulary

NOON = datetime(2027, 1, 1, 12)


def answers(*rows):
    return pl.DataFrame(rows, schema=["task_id", "user_id", "value"], orient="row")


def one_task(*values):
    return answers(*(("t", f"u{number}", value) for number, value in enumerate(values)))


def truth(table, **keywords):
    return crowdmatch.infer(table, **keywords).truths.row(0, named=True)


def test_a_user_who_repeats_an_answer_counts_once():
    found = truth(answers(("t", "a", "cat"), ("t", "b", "cat"), *[("t", "c", "dog")] * 3))
    assert (found["label"], found["answers"]) == ("cat", 3)


def test_the_latest_answer_counts_by_time_and_then_by_row():
    rows = answers(("t", "a", "first"), ("t", "a", "second"), ("t", "a", "third"))
    assert truth(rows)["label"] == "third"
    timed = rows.with_columns(time=pl.Series([NOON, NOON, NOON - timedelta(hours=1)]))
    assert truth(timed)["label"] == "second"


@pytest.mark.parametrize(
    ("spellings", "shown"),
    [
        (["Cat", "cat ", "CAT", "cat"], "cat"),
        (["café", "cafe\u0301", "café"], "café"),
        (["A|B", "B|A", "B|A"], "B|A"),
        (["1", "1.0", "1"], "1"),
    ],
)
def test_spellings_of_one_label_are_pooled(spellings, shown):
    assert truth(one_task(*spellings, "dog", "dog"))["label"] == shown


def test_each_category_keeps_its_own_spelling():
    tasks = pl.DataFrame({"task_id": ["1", "2"], "category": ["x", "y"]})
    rows = answers(("1", "a", "Yes"), ("1", "b", "Yes"), ("2", "a", "yes"))
    assert crowdmatch.infer(rows, tasks).truths["label"].to_list() == ["Yes", "yes"]


def test_empty_answers_are_rejected():
    result = crowdmatch.infer(one_task("", None, "dog"))
    assert result.truths.select("label", "answers").row(0) == ("dog", 1)
    assert result.rejects["line"].to_list() == [1, 2]


def test_answers_without_a_user_are_rejected_and_never_merged():
    result = crowdmatch.infer(answers(("t", None, "cat"), ("t", " ", "cat"), ("t", "a", "dog")))
    assert result.reliability["user_id"].to_list() == ["a"]
    assert result.rejects.height == 2
    assert result.rejects["reason"].str.contains("user").all()


def test_words_for_nothing_are_labels():
    labels = ["None", "NA", "no", "0"]
    rows = answers(*((f"t{number}", "a", label) for number, label in enumerate(labels)))
    assert crowdmatch.infer(rows).truths["label"].to_list() == labels


def test_ids_are_text():
    rows = answers(("007", "a", "x"), ("7", "a", "y"), ("1e3", "a", "z"))
    gold = pl.DataFrame({"task_id": [7], "value": ["w"]})
    truths = crowdmatch.infer(rows, gold=gold).truths
    assert truths.select("task_id", "label", "source").rows() == [
        ("007", "x", "crowd"),
        ("1e3", "z", "crowd"),
        ("7", "w", "gold"),
    ]


def test_a_label_outside_the_options_is_rejected_and_the_earlier_one_stands():
    tasks = pl.DataFrame({"task_id": ["t"], "options": ["Yes|No"]})
    result = crowdmatch.infer(answers(("t", "a", "no"), ("t", "a", "maybe")), tasks)
    assert result.truths["label"].str.to_lowercase().to_list() == ["no"]
    assert result.rejects.select("line", "reason").rows() == [
        (2, "this is not among the task's options")
    ]


def test_several_of_the_options_are_an_answer():
    tasks = pl.DataFrame({"task_id": ["t"], "options": ["A|B|C"]})
    assert truth(one_task("A|B", "B|A", "C"), tasks=tasks)["label"] == "A|B"


def test_what_is_no_number_is_rejected_and_the_category_stays_numeric():
    result = crowdmatch.infer(one_task("64.8", "65.1", "65.0", "nan", "inf", "about 60"))
    assert result.truths.select("kind", "answers").row(0) == ("numeric", 3)
    assert result.rejects["line"].to_list() == [4, 5, 6]


def crowd(draw):
    rng = np.random.default_rng(0)
    rows = [(f"t{task}", f"u{user}", str(value)) for task in range(300)
            for user, value in enumerate(draw(rng))]  # fmt: skip
    return answers(*rows)


def right_or_any(rng, values):
    return np.where(rng.random(5) < 0.7, rng.choice(values), rng.choice(values, 5))


@pytest.mark.parametrize(
    ("draw", "kind"),
    [
        (lambda rng: right_or_any(rng, range(5)), "categorical"),
        (lambda rng: right_or_any(rng, range(120)), "categorical"),
        (lambda rng: right_or_any(rng, [10, 20, 99]), "categorical"),
        (lambda rng: right_or_any(rng, ["001", "020", "300"]), "categorical"),
        (lambda rng: rng.integers(40, 90) + rng.integers(-3, 4, 5), "numeric"),
        (lambda rng: rng.integers(40, 90) + (rng.random(5) < 0.2), "numeric"),
        (lambda rng: rng.normal(2, 1, 5).round(1), "numeric"),
    ],
)
def test_class_codes_are_told_from_measurements(draw, kind):
    result = crowdmatch.infer(crowd(draw), method="majority")
    assert result.truths["kind"].unique().to_list() == [kind]
    assert "kinds" in result.decisions[0]


def test_a_setting_overrides_the_kind():
    assert truth(one_task("1", "2", "3"), kinds={"*": "numeric"}, method="mean")["estimate"] == 2
    assert truth(one_task("1.5", "1.5"), kinds={"uncategorised": "categorical"})["label"] == "1.5"


def test_a_category_may_hold_both_kinds():
    tasks = pl.DataFrame({"task_id": ["a", "b", "c"], "kind": ["numeric", "categorical", None]})
    rows = answers(("a", "u", "5"), ("b", "u", "5"), ("c", "u", "word"))
    result = crowdmatch.infer(rows, tasks)
    assert result.truths.sort("task_id")["label"].to_list() == [None, "5", "word"]
    assert result.reliability["answers"].to_list() == [3]


def test_too_many_rejects_fail_the_run():
    rows = one_task(*["cat"] * 500, *[""] * 101)
    with pytest.raises(crowdmatch.InputError, match=r"101 of 601 rows of answers.*line 501"):
        crowdmatch.infer(rows)
    assert crowdmatch.infer(rows, max_reject_share=0.5).rejects.height == 101


def test_only_rows_before_at_count():
    rows = one_task("cat", "dog", "dog").with_columns(
        time=pl.Series([NOON - timedelta(seconds=1), NOON, NOON])
    )
    assert truth(rows, at=NOON)["label"] == "cat"
    assert truth(rows, at="2027-01-01T12:00:00Z", timezone="Europe/Berlin")["answers"] == 3


@pytest.mark.parametrize(
    ("events", "closes_in_hours", "abandoned"),
    [
        ([("select", -1)], 100, 0),
        ([("select", -90)], 100, 0),
        ([("select", -5)], -1, 1),
        ([("select", -1)], None, 0),
        ([("select", -90)], None, 1),
        ([("select", -5), ("skip", -4)], 100, 1),
        ([("select", -5), ("skip", -4), ("select", -3)], 100, 0),
        ([("select", -5), ("complete", -4)], -1, 0),
        ([("browse", -5)], -1, 0),
    ],
)
def test_when_a_task_counts_as_abandoned(events, closes_in_hours, abandoned):
    closes_at = closes_in_hours and NOON + timedelta(hours=closes_in_hours)
    frames = {
        "tasks": pl.DataFrame({"task_id": ["t"], "closes_at": [closes_at]}),
        "events": pl.DataFrame(
            {"user_id": "a", "task_id": "t", "event": event, "time": NOON + timedelta(hours=hours)}
            for event, hours in events
        ),
    }
    assert stage_frames(frames, Settings(), NOON).completions["abandoned"].sum() == abandoned


def test_a_task_that_opens_later_is_unknown_unless_someone_has_touched_it():
    tasks = pl.DataFrame({"task_id": list("zyab"), "opens_at": NOON + timedelta(hours=1)})
    snapshot = stage_frames({"tasks": tasks, "answers": answers(("z", "u", "x"))}, Settings(), NOON)
    assert snapshot.tasks["task_id"].to_list() == ["z"]


def test_a_user_who_is_only_in_reliability_is_served_unless_blocked():
    reliability = pl.DataFrame({"user_id": ["a", "b"], "category": "x", "reliability": 0.8})
    tasks = pl.DataFrame({"task_id": ["t"], "category": "x"})
    users = pl.DataFrame({"user_id": ["b"], "blocked": True})
    offers = crowdmatch.recommend(tasks, None, reliability, users)
    assert offers.select("user_id", "reliability").rows() == [("a", pytest.approx(0.8))]


def test_pandas_arrow_and_crowd_kit_names_give_the_same_result():
    rows = crowd(lambda rng: right_or_any(rng, ["cat", "dog", "bird"]))
    theirs = pd.DataFrame(rows.rows(), columns=["task", "worker", "label"])
    expected = crowdmatch.infer(rows).truths
    assert crowdmatch.infer(theirs).truths.equals(expected)
    assert crowdmatch.infer(rows.to_arrow()).truths.equals(expected)


def test_no_answers_give_empty_tables():
    result = crowdmatch.infer(one_task("x").clear())
    tables = (result.truths, result.reliability, result.review_queue, result.flags)
    assert [table.height for table in tables] == [0, 0, 0, 0]


def test_a_vocabulary_numbers_texts_across_batches_as_it_grows():
    rng, vocabulary = np.random.default_rng(0), Vocabulary()
    batches = [
        pl.Series(rng.integers(0, 50_000, size)).cast(str) + "-id" for size in (0, 9, 99_999)
    ]
    codes = [vocabulary.encode(batch) for batch in batches]
    words = vocabulary.words()
    assert words.equals(pl.concat(batches).unique(maintain_order=True))
    assert words.gather(np.concatenate(codes)).equals(pl.concat(batches))


@pytest.mark.parametrize("tasks", [3, 500])
def test_latest_rows_agree_with_a_plain_sort(tasks):
    rng = np.random.default_rng(tasks)
    rows = pl.DataFrame(
        {name: rng.integers(0, size, 3000, np.int32) for name, size in
         {"task": tasks, "user": 40, "time": 4}.items()}
    ).with_row_index()  # fmt: skip
    rows = rows.with_columns(pl.col("time").replace(0, None).cast(pl.Datetime))
    plain = rows.sort("time", "index").unique(["task", "user"], keep="last").sort("task", "user")
    assert latest(rows, "task", "user").equals(plain)
    assert latest(rows, "task", "user", threads=4).equals(plain)
