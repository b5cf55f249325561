"""Random tables read back the same in every form, and random damage never ends in a traceback."""

import csv
import gzip
import io
import json
import random
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crowdmatch.errors import InputError
from crowdmatch.schemas import INPUTS
from support import exports
from support.reading import as_csv

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
NAMES = ["task_id", "user_id", "value", "time"]

words = st.text("abé猫 ,;|\t\n\"'=#\\", min_size=1, max_size=8).map(str.strip).filter(bool)
ids = words | st.sampled_from(["007", "7", "1e3", "NA", "null"])
moments = st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)).map(
    lambda moment: moment.replace(microsecond=0)
)
tables = st.lists(st.tuples(ids, ids, words, moments), min_size=1, max_size=12)
time_spellings = st.sampled_from(
    [
        datetime.isoformat,
        lambda moment: f"{moment:%Y/%m/%d %H:%M:%S}",
        lambda moment: f"{moment:%d.%m.%Y %H:%M:%S}",
        lambda moment: f"{moment:%b %d, %Y %I:%M:%S %p}",
        lambda moment: f"{moment:%a %b %d %H:%M:%S UTC %Y}",
        lambda moment: int(moment.replace(tzinfo=UTC).timestamp() * 1000),
    ]
)


@seeded
@given(table=tables, spell_time=time_spellings, data=st.data())
def test_any_table_in_any_delimited_form_reads_back(read, table, spell_time, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    order = data.draw(st.permutations(range(len(NAMES))))
    header = [pick(name, name.upper(), f" {name} ") for name in NAMES]
    rows = [header, *([*row[:3], spell_time(row[3])] for row in table)]
    rows.insert(data.draw(st.integers(1, len(rows))), pick(header, [""] * 4, [" "] * 4))
    text = as_csv(
        [*pick([], [["Our answers"], []]), *([row[place] for place in order] for row in rows)],
        delimiter=pick(",", ";", "\t", "|"),
        lineterminator="\n",
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    content = text.replace("\n", pick("\n", "\r\n", "\r")).encode(
        pick("utf-8", "utf-8-sig", "utf-16")
    )
    name, content = pick(("answers.csv", content), ("answers.tsv.gz", gzip.compress(content)))
    result = read(content, name)
    assert (result.rows("answers", *NAMES), result.rejects) == (table, [])


@seeded
@given(table=tables, suffix=st.sampled_from(["jsonl", "json", "parquet", "xlsx"]))
def test_any_table_in_any_typed_format_reads_back(read, table, suffix):
    frame, content = pl.DataFrame(table, NAMES, orient="row"), io.BytesIO()
    writers = {"jsonl": frame.write_ndjson, "json": frame.write_json}
    (writers | {"parquet": frame.write_parquet, "xlsx": frame.write_excel})[suffix](content)
    assert read(content.getvalue(), f"answers.{suffix}").rows("answers", *NAMES) == table


@seeded
@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_any_number_in_any_spelling_reads_back(read, cents, marks):
    spelled = [f"{c / 100:,.2f}".translate(dict(zip(b",.", marks, strict=True))) for c in cents]
    result = read(as_csv([NAMES[:3], *(["t", "u", number] for number in spelled)]))
    assert [float(value) for value in result.column("value")] == [c / 100 for c in cents]


@seeded
@given(grid=st.lists(st.lists(st.none() | words, min_size=3, max_size=3), min_size=1, max_size=6))
def test_any_wide_table_reads_back(read, grid):
    users = ["A1", "A2", "A3"]
    result = read(as_csv([["task_id", *users], *([task, *row] for task, row in enumerate(grid))]))
    cells = [(str(t), u, v) for t, row in enumerate(grid) for u, v in zip(users, row, strict=True)]
    assert result.answers == [cell for cell in cells if cell[2]]


@seeded
@given(lines=st.lists(st.text("ab, ", max_size=8), max_size=10))
def test_every_line_that_is_not_blank_is_used_or_rejected(read, lines):
    result = read("\n".join(["task_id,user_id,value", *lines]))
    seen = [line for line, *_ in result.rows("answers", "line") + result.rejects]
    assert sorted(seen) == [place for place, line in enumerate(lines, 2) if line.strip(", ")]


TASK = {"task_id": 1, "options": "a|b", "payment": "$1,5", "closes_at": "13/01/2027 10:00 PM"}
SAMPLES = {
    "answers.csv": 'task,worker,label,time\n1,a,"1,5",2027-01-02T03:04:05Z\n2,b,x,13/01/2027\n',
    "tasks.csv": as_csv([TASK, TASK.values(), TASK.values()]),
    "tasks.jsonl": f"{json.dumps(TASK)}\n" * 2,
    "wide.csv": "id,text,gold,A1,A2\n1,Which?,cat,cat,\n2,And?,,dog,cat\n",
    "sheet.csv": "rank,task_id,options,answer,sheet_key\n1,7,a | 007,7,id:007\n",
    "mturk.csv": exports.MTURK,
    "forms.csv": exports.mturk(["taskAnswers"], [['[{"a": {"label": "x"}, "b": {"y": true}}]']]),
    "toloka.tsv": exports.TOLOKA,
    "crowdflower.csv": exports.CROWDFLOWER,
    "zooniverse.csv": exports.ZOONIVERSE,
    "studio.json": exports.LABEL_STUDIO,
}
SPLINTERS = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r\0\xff\xc3[]{}:|*^$-+./ 09"),
    *(b"null", b"[]", b"{}", b"1e999", b"9" * 30, b"\\ud800", b"\xff\xfe", b"\xd9\xa3", b"task_id"),
]
MUTATIONS = 40


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        start, other = (chance.randrange(len(content) + 1) for _ in range(2))
        insert = chance.choice([b"", chance.choice(SPLINTERS), content[other : other + 12]])
        content[start : start + chance.choice([0, 0, 1, 3, 10])] = insert
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_typed_rows_or_a_message(read, name):
    chance = random.Random(name)
    table = "tasks" if name.startswith("tasks") else None
    batches = []
    for _ in range(MUTATIONS):
        with suppress(InputError):
            batches += read(mutated(SAMPLES[name].encode(), chance), name, table).batches
    assert batches
    for batch in batches:
        spec = INPUTS[batch.table]
        assert batch.rows.select(spec.read_schema.names()).schema == spec.read_schema
        assert not any(batch.rows[c.name].has_nulls() for c in spec.columns if c.required)
