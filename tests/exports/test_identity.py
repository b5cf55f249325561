"""Overlapping downloads resolve to one answer, with its latest status, under one task id."""

import shutil
from datetime import date

import duckdb
import polars as pl
import pytest

import crowdmatch
from support.downloads import (
    annotation,
    assignment,
    choice,
    classification,
    inferred,
    labels,
    project,
    staged,
    table,
    voters,
)
from support.platform import Platform, values_in

YES, NO = ({"task": "T0", "task_label": "Frog?", "value": value} for value in ("Yes", "No"))
OLDER_AND_NEWER = [
    ("2027-01-03/z.csv", "2027-01-04/a.csv"),
    ("z/2027-01-03.csv", "a/2027-01-04.csv"),
    ("batch_1.csv", "batch_2.csv"),
    ("batch.csv", "batch (1).csv"),
    ("batch.csv.1", "batch.csv"),
]


def batch(status, **more):
    return table([assignment("a", pet="cat"), assignment("b", status, pet="dog", **more)])


@pytest.mark.parametrize(("older", "newer"), OLDER_AND_NEWER)
@pytest.mark.parametrize(
    ("first", "then", "counted"), [("Approved", "Rejected", "a"), ("Rejected", "Approved", "ab")]
)
def test_the_latest_status_counts(tmp_path, older, newer, first, then, counted):
    snapshot = staged(tmp_path, {older: batch(first), newer: batch(then)})
    assert "".join(snapshot.users["user_id"].gather(snapshot.answers["user"])) == counted
    assert snapshot.completions["abandoned"].sum() == 2 - len(counted)
    assert snapshot.counts.rows_superseded["answers"] == 4 - len(counted)
    assert any("rejected" in note for note in snapshot.decisions) == (then == "Rejected")


def test_a_verdict_and_its_time_outrank_the_names_of_the_files(tmp_path):
    files = {"a.csv": batch("Rejected", RejectionTime="2027-01-05"), "z.csv": batch("Submitted")}
    assert voters(inferred(tmp_path, files)) == ["a"]
    assert voters(inferred(tmp_path, keep_rejected=True)) == ["a", "b"]
    (tmp_path / "z.csv").unlink()
    files = {"0.csv": batch("Approved", ApprovalTime="2027-01-06")}
    assert voters(inferred(tmp_path, files)) == ["a", "b"]


def test_downloads_that_are_joined_in_one_frame_resolve_too():
    rows = [assignment("a", pet="cat"), assignment("b", "Rejected", pet="dog")]
    assert voters(crowdmatch.infer(pl.DataFrame([assignment("b", pet="dog"), *rows]))) == ["a"]
    assert len(voters(crowdmatch.infer(pl.DataFrame([*rows, assignment("b", pet="dog")])))) == 2


def test_toloka_and_crowdflower_take_work_back(tmp_path):
    def toloka(status):
        names = ("task_id", "assignment_id", "worker_id", "status")
        own = dict(zip(names, ("t", "s1", "a", status), strict=True))
        return table([{"OUTPUT:pet": "cat"} | {f"ASSIGNMENT:{n}": v for n, v in own.items()}])

    def crowdflower(tainted):
        row = {"_unit_id": 1, "_id": 7, "_worker_id": "b", "_tainted": tainted}
        return table([row | {"pet": "cat", "pet_gold": ""}])

    files = {"p1.csv": toloka("SUBMITTED"), "f1.csv": crowdflower("false")}
    assert voters(inferred(tmp_path, files)) == ["a", "b"]
    files = {"p2.csv": toloka("REJECTED"), "f2.csv": crowdflower("true")}
    assert voters(inferred(tmp_path, files)) == []


def test_an_annotation_that_is_edited_or_made_gold_replaces_itself(tmp_path):
    edited = annotation(5, 1, choice("dog"), updated_at="2027-01-04T00:00:00Z")
    first = annotation(5, 1, choice("cat"), updated_at="2027-01-02T10:00:00Z")
    files = {"z.json": project(first), "b.json": project(edited)}
    assert labels(inferred(tmp_path, files)) == {"1:pet": "dog"}
    gold = edited | {"ground_truth": True, "updated_at": "2027-01-05T00:00:00Z"}
    truths = inferred(tmp_path, {"a.json": project(gold)}).truths
    assert truths.select("source", "answers").rows() == [("gold", 0)]


@pytest.mark.parametrize("is_in_history", [True, False])
def test_the_answer_that_a_reviewer_overwrote_counts_where_it_is_known(tmp_path, is_in_history):
    review = {"accepted": True, "created_by": 9, "created_at": "2027-01-03T00:00:00Z"}
    files = {"1.json": project(annotation(5, 1, choice("cat")))}
    if is_in_history:
        files, review["previous_annotation_history_result"] = {}, [choice("cat")]
    fixed = annotation(5, 1, choice("dog"), last_action="fixed_and_accepted", reviews=[review])
    result = inferred(tmp_path, files | {"2.json": project(fixed)}, expert_accuracy=1)
    assert labels(result) == {"1:pet": "dog"}
    assert result.contributions.select("user_id", "label").rows() == [("1", "cat")]


def test_a_user_who_is_often_corrected_is_the_less_accurate():
    def task(number, user):
        action = "fixed_and_accepted" if user == 1 and number % 4 else "accepted"
        done = annotation(number, user, choice("ab"[number % 3 % 2]), last_action=action)
        review = {"accepted": True, "created_by": 9}
        return {"id": number, "data": {"n": 1}, "annotations": [done | {"reviews": [review]}]}

    frame = pl.DataFrame([task(number, 1 + number // 20) for number in range(40)])
    corrected, accepted = crowdmatch.infer(frame).reliability["accuracy"]
    assert corrected < 0.5 < 0.8 < accepted


@pytest.mark.parametrize("names", [("x.csv",) * 4, ("1.csv", "2.csv", "3.csv", "4.csv")])
def test_the_job_follows_each_download_though_the_earlier_ones_are_gone(tmp_path, names):
    platform = Platform(tmp_path)
    statuses = ("Submitted", "Rejected", "Approved", "Rejected")
    for number, (name, status) in enumerate(zip(names, statuses, strict=True)):
        anonymous = table([classification(3, f"not-logged-in-{number}", NO)])
        platform.put(f"turk/{name}", batch(status)).put(f"zoo/{name}", anonymous).load()
        expected = {("H1", "a"): "cat", ("9:5v1.1:T0", f"not-logged-in-{number}"): "No"}
        with_b = expected | {("H1", "b"): "dog"}
        assert platform.values("answers") == (expected if status == "Rejected" else with_b)
        assert platform.snapshot().users.height == 3
        assert platform.snapshot().events.height == 2 * (status == "Rejected")
        assert values_in(platform.snapshot(keep_rejected=True), "answers") == with_b
        shutil.rmtree(platform.logs / "zoo")


def test_an_overwritten_export_keeps_an_answer_beside_its_review(tmp_path):
    platform = Platform(tmp_path)
    platform.put("x.json", project(annotation(5, 1, was_cancelled=True))).load()
    review = {"accepted": True, "created_by": 9, "created_at": "2027-01-03T00:00:00Z"}
    drawn = {"from_name": "pet", "type": "labels", "value": {"start": 0, "end": 3, "labels": ["x"]}}
    done = annotation(5, 1, drawn, reviews=[review])
    platform.put("x.json", project(done, predictions=[{"result": [drawn]}])).load()
    assert platform.values("answers") == {("1:pet", "1"): "x"}
    assert platform.values("reviews") == {"1:pet": "x"}
    assert platform.snapshot().tasks.select("task_id", "drawn").rows() == [("1:pet", True)]
    with duckdb.connect(platform.home.warehouse) as database:
        for name in ("answers", "predictions"):
            assert database.table(name).pl()["value"].item() == '[{"start":0,"end":3,"label":"x"}]'


def test_ids_that_a_spreadsheet_rounded_do_not_merge_users(tmp_path):
    rows = [classification(1, user, YES, classification_id="1.2E+11") for user in "ab"]
    assert voters(inferred(tmp_path, {"x.csv": table(rows)})) == ["a", "b"]


@pytest.mark.parametrize(
    ("usual", "optional"),
    [
        ({"pet": "cat"}, {"comments": "thanks"}),
        ({"pet.label": "cat"}, {"size": "big"}),
        ({"taskAnswers": {"pet": {"label": "cat"}}}, {"taskAnswers": {"size": {"label": "big"}}}),
        ({"taskAnswers": {"pet": "cat"}}, {"taskAnswers": {"size": "big"}}),
    ],
)
def test_an_optional_field_renames_no_task(tmp_path, usual, optional):
    both = usual | optional
    if "taskAnswers" in usual:
        both = {"taskAnswers": usual["taskAnswers"] | optional["taskAnswers"]}
    rows = [assignment("a", **usual), assignment("b", **both)]
    [early] = labels(inferred(tmp_path / "early", {"x.csv": table(rows[:1])}))
    assert labels(inferred(tmp_path / "late", {"x.csv": table(rows)}))[early] == "cat"


def test_a_task_keeps_its_id_when_a_later_report_shows_a_second_question(tmp_path):
    def judgment(worker, pet, size):
        return {"_unit_id": 1, "_id": ord(worker), "_worker_id": worker, "pet": pet, "size": size}

    rows = [judgment("a", "cat", "big"), judgment("b", "dog", "big"), judgment("c", "cat", "wee")]
    result = inferred(tmp_path, {"f1.csv": table(rows[:2]), "f2.csv": table(rows)})
    assert result.truths.select("task_id", "answers").rows() == [("1", 3), ("1:size", 3)]


@pytest.mark.parametrize(
    ("fields", "named", "task"),
    [
        ({"taskAnswers": [{"pet": "cat"}]}, "H1", "H1:pet"),
        ({"pet": "cat", "comments": "thanks"}, "H1:pet", "H1"),
    ],
)
def test_gold_finds_its_task_with_or_without_the_question(tmp_path, fields, named, task):
    files = {"x.csv": table([assignment("a", **fields)]), "gold.csv": f"task,value\n{named},dog\n"}
    truths = inferred(tmp_path, files).truths
    assert truths.select("task_id", "label", "answers").rows() == [(task, "dog", 1)]


def test_a_download_that_names_no_question_leaves_no_task_behind(tmp_path):
    files = {"0.json": project(), "1.json": project(annotation(5, 1))}
    assert labels(inferred(tmp_path, files)) == {"1": "[]"}
    later = project(annotation(5, 1), annotation(6, 2), annotation(7, 3, choice("cat")))
    assert staged(tmp_path, {"2.json": later}).tasks["task_id"].to_list() == ["1:pet"]


@pytest.mark.parametrize(
    "other",
    [{"1.json": project(annotation(7, 3, choice("cat")))}, {"gold.csv": "task,value\n1:pet,[]\n"}],
)
def test_work_that_names_no_question_joins_its_items_only_one(tmp_path, other):
    files = {"0.json": project(annotation(5, 1), annotation(6, 2))}
    assert labels(inferred(tmp_path, files | other)) == {"1:pet": "[]"}


def test_installations_of_label_studio_number_their_annotations_alike(tmp_path):
    own = {"annotation_id": 1, "id": 1, "text": "one", "pet": "cat"}
    files = {
        f"{who}.csv": table([own | {"annotator": who, "created_at": f"2027-01-02T10:0{n}:00Z"}])
        for n, who in enumerate("abc")
    }
    assert voters(inferred(tmp_path, files)) == ["a", "b", "c"]


def test_rows_with_no_question_that_was_asked_for_are_superseded(tmp_path):
    rows = [classification(1, "a", YES), classification(2, "b", NO | {"task": "T1"})]
    snapshot = staged(tmp_path, {"x.csv": table(rows)}, questions=["T1"])
    assert (snapshot.users["user_id"].to_list(), snapshot.tasks.height) == (["b"], 1)
    assert snapshot.counts.rows_superseded["answers"] == 1


def test_a_plain_table_has_no_identity():
    answers = {"task_id": [1, 1], "user_id": ["a", "b"], "value": ["x", "x"]}
    answers |= {"answer_id": [7, 7], "status": ["rejected"] * 2}
    assert voters(crowdmatch.infer(pl.DataFrame(answers))) == ["a", "b"]


def test_a_night_that_ends_among_the_skips_of_overlapping_downloads(tmp_path):
    later = assignment("W2", "Rejected", pet="dog", SubmitTime="Mon Jan 04 03:00:00 PST 2027")
    platform = Platform(tmp_path)
    platform.put("batch_1.csv", table([assignment("W1", "Rejected", pet="cat")]))
    platform.put("batch_2.csv", table([assignment("W1", "Rejected", pet="cat"), later]))
    counts = platform.load().snapshot(date(2027, 1, 2)).counts
    assert counts.rows_used["events"] == counts.rows_superseded["events"] == 2  # Select and skip.


def test_a_night_and_the_library_give_their_notes_in_one_order(tmp_path):
    platform = Platform(tmp_path).put("a/answers.csv", "task_id,user_id,value", "t,ann,1")
    platform.put("b/gold.csv", "task_id;value", "t;1,5")
    platform.put("c/answers.csv", "task_id;user_id;value", "t;bob;2,5")
    notes = platform.load().snapshot().decisions
    assert len(notes) > 2
    assert notes == staged(platform.logs).decisions
