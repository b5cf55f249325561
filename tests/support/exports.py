"""Small made-up exports in each platform's form."""

import json

from support.reading import as_csv


def mturk(questions, answers, statuses=("Approved", "Submitted", "Rejected", "Approved")):
    header = ["HITId", "Title", "Reward", "MaxAssignments", "WorkerId", "AssignmentStatus"]
    header += ["AcceptTime", "SubmitTime", "Input.image", *(f"Answer.{q}" for q in questions)]
    times = ["Sat Oct 07 03:51:58 PDT 2017", "Sat Oct 07 03:53:23 PDT 2017"]
    rows = [
        [
            "H1",
            "Name the pet",
            "$0.15",
            3,
            f"W{place + 1}",
            statuses[place],
            *times,
            "1.jpg",
            *cells,
        ]
        for place, cells in enumerate(answers)
    ]
    return as_csv([[*header, "Approve", "Reject"], *rows])


MTURK = mturk(["pet"], [["cat"], ["dog"], ["cow"], ["{}"]])

_ASSIGNMENT = ("task_id", "worker_id", "status", "started", "submitted", "reward")
TOLOKA = as_csv(
    [
        ["INPUT:image", "OUTPUT:pet", "GOLDEN:pet", *(f"ASSIGNMENT:{n}" for n in _ASSIGNMENT)],
        [
            "1.jpg",
            "cat",
            "",
            "t1",
            "a",
            "APPROVED",
            "2027-01-02T04:42:05.190",
            "2027-01-02T04:43",
            0.02,
        ],
        [
            "2.jpg",
            "dog",
            "cat",
            "t2",
            "a",
            "APPROVED",
            "2027-01-02T04:42:05",
            "2027-01-02T04:43",
            0.02,
        ],
        [""] * 9,
        ["1.jpg", "", "", "t1", "b", "EXPIRED", "2027-01-02T05:00:00", "", ""],
        ["1.jpg", "", "", "t1", "c", "ACTIVE", "2027-01-02T06:00:00", "", ""],
    ],
    delimiter="\t",
)

CROWDFLOWER = """\
_unit_id,_created_at,_golden,_started_at,_tainted,_worker_id,_country,pet,image,pet_gold
1,3/4/2027 17:57:02,false,3/4/2027 17:56:23,false,a,CAN,cat,1.jpg,
1,3/4/2027 18:05:23,false,3/4/2027 18:05:01,false,b,VEN,dog,1.jpg,
2,3/4/2027 18:06:00,true,3/4/2027 18:05:30,false,a,CAN,cat,2.jpg,cat
2,3/4/2027 18:07:00,true,3/4/2027 18:06:58,true,c,CAN,dog,2.jpg,cat
"""


def _classification(user, version, annotations, gold="", expert=""):
    clock = {"started_at": "2020-01-01T00:00:00.000Z", "finished_at": "2020-01-01T00:00:30.000Z"}
    subject = {"9": {"retired": None, "file": "9.jpg", "#truth": "lion"}}
    packed = map(json.dumps, (clock, annotations, subject))
    return [1, user, 5, "Safari", version, "2027-01-02 10:00:00 UTC", gold, expert, *packed, 9]


def _question(value):
    return {"task": "T0", "task_label": "Any animal?", "value": value}


_SURVEY = {"task": "T1", "value": [{"choice": "ZEBRA", "answers": {}}, {"choice": "LION"}]}
ZOONIVERSE = (
    "classification_id,user_name,workflow_id,workflow_name,workflow_version,created_at,"
    "gold_standard,expert,metadata,annotations,subject_data,subject_ids\n"
) + as_csv(
    [
        _classification("a", "1.1", [_question("Yes"), _SURVEY], gold="NA", expert="NA"),
        _classification("b", "2.1", [{"task": "T9", "value": [_question("No")]}]),
        _classification("c", "2.1", [_question("Yes")], expert="expert"),
        _classification("d", "1.1", [_question("No")], gold="true", expert="owner"),
        _classification("e", "1.1", "cut short"),
    ]
)


def _annotation(user, results, **more):
    return {"completed_by": user, "created_at": "2027-01-02T10:00:00Z", "result": results, **more}


def _result(name, control, value):
    return {"from_name": name, "type": control, "value": {control: value}}


_ACCEPTED = {"accepted": True, "created_by": {"id": 9}, "created_at": "2027-01-03T10:00:00Z"}
_RESULTS = [_result("pet", "choices", ["dog", "cat"]), _result("stars", "rating", 4)]
LABEL_STUDIO = json.dumps(
    [
        {
            "id": 1,
            "data": {"text": "one"},
            "annotations": [
                _annotation({"id": 7}, _RESULTS, lead_time=10.0, reviews=[_ACCEPTED]),
                _annotation(8, [], was_cancelled=True),
            ],
        },
        {
            "id": 2,
            "data": {"text": "two"},
            "annotations": [
                _annotation(9, [_result("pet", "choices", ["cow"])], ground_truth=True)
            ],
        },
        {"id": 3, "data": {"text": "three"}, "annotations": []},
    ]
)
