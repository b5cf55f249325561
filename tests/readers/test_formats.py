import gzip
import io
import json
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from crowdmatch.errors import InputError
from support.reading import read_path

HEADER = "task_id,user_id,value\n"
CLEAN = HEADER + "007,Zoë,café\n7,b,yes\n1e3,c,NA\n"
EXPECTED = [("007", "Zoë", "café"), ("7", "b", "yes"), ("1e3", "c", "NA")]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            page = book.add_worksheet(name)
            for place, row in enumerate(rows):
                page.write_row(place, 0, row)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",\n", "\n,,\n")),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        CLEAN.rstrip(),
        "Task,User,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Answers by task, January,,\nTask:,all,\n\n" + CLEAN,
        CLEAN.replace(HEADER, " Task ID , WORKER ,Label\n"),
        CLEAN.replace("\n7,", "\n\ufeff" + HEADER + "7,"),
    ],
)
def test_ordinary_variation_reads_like_a_clean_file(read, content):
    result = read(content)
    assert (result.answers, result.rejects) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["£5"]),
        ("cp1252", ["£0.05", "£0.10"]),
        ("gbk", ["不知道", "正确"]),
        ("cp1252", ["5 €", "“naïve”"]),
        ("cp1252", ["crème brûlée", "niño", "Straße", "blå"]),
        ("cp1251", ["кошка", "собака"]),
        ("cp1250", ["żółć", "gęś", "Łódź"]),
        ("cp932", ["猫です", "いぬ"]),
    ],
)
def test_windows_encodings_are_told_apart(read, encoding, labels):
    content = HEADER + "".join(f"t,u,{label}\n" for label in labels)
    result = read(content.encode(encoding))
    assert result.column("value") == labels
    assert "'encoding'" in result.notes


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("encoding", "label"), [("cp1251", "собака"), ("utf-8", "crème")])
def test_the_first_accent_may_be_far_down(read, encoding, label):
    content = HEADER + "t,u,cat\n" * 500 + f"t,u,{label}\n"
    assert read(content.encode(encoding)).column("value")[-1] == label


def test_the_encoding_setting_spares_files_in_unicode(read):
    content = HEADER + "t,u,да\n"
    for encoding in ("koi8-r", "utf-8", "utf-16"):
        assert read(content.encode(encoding), encoding="koi8-r").column("value") == ["да"]


def test_one_cut_character_does_not_garble_the_rest(read):
    result = read(CLEAN.encode() + b"8,d,caf\xc3\n")
    assert result.answers[:3] == EXPECTED
    assert "damaged" in result.notes


def test_lines_are_the_files_own_and_bad_ones_are_rejected(read):
    lines = ["Title", HEADER.strip(), '1,a,"two', 'lines"', "", "2,b", "3,c,x,y", '4,d,"open']
    result = read("\n".join([*lines, '5,e,5" disk', '6,f,"ok"']).replace('5" disk', "x"))
    assert result.rows("answers", "line", "value") == [(3, "two\nlines"), (9, "x"), (10, "ok")]
    assert result.rejects == [
        (6, "the header has 3 fields, and this row 2"),
        (7, "the header has 3 fields, and this row 4"),
        (8, "a quote is not closed"),
    ]


@pytest.mark.usefixtures("small_batches")
def test_each_stray_quote_costs_its_own_line_only(read):
    lines = [f'{row},u,"open' if row % 9 == 0 else f"{row},u,x" for row in range(200)]
    result = read(HEADER + "\n".join(lines))
    assert result.rejects == [(row + 2, "a quote is not closed") for row in range(0, 200, 9)]
    assert result.column("line") == [row + 2 for row in range(200) if row % 9]


def test_a_quote_may_follow_a_space(read):
    result = read(HEADER + '1, a, "x, ""y"""\n "2",b,"p, ""q"""\n')
    assert result.answers == [("1", "a", 'x, "y"'), ("2", "b", 'p, "q"')]


def test_a_quote_inside_a_cell_is_text(read):
    assert read(HEADER + '1,a,5" disk\n2,b,3" disk\n').column("value") == ['5" disk', '3" disk']


def test_a_cut_last_row_is_rejected(read):
    result = read("task_id,user_id,value,time\n1,a,cat,2027-01-02\n2,b,ca")
    assert (result.answers, result.rejects[0][0]) == ([("1", "a", "cat")], 3)


@pytest.mark.usefixtures("small_batches")
def test_a_large_file_comes_in_batches_with_nothing_lost(read):
    values = [f"a\n{'b' * (row % 300)}c" if row % 7 == 0 else "x" for row in range(400)]
    content = HEADER + "".join(f'{row},u,"{value}"\n' for row, value in enumerate(values))
    result = read(content.replace("\n", "\r\n"))
    lines = content.split("\n")
    assert len(result.batches) > 5
    assert result.column("value") == values
    for task, line in result.rows("answers", "task_id", "line"):
        assert lines[line - 1].startswith(f"{task},")


def test_json_lines_may_change_type_and_keys(read):
    lines = [
        '{"task_id": 7, "user_id": 12345678901234567890123, "value": true}',
        "",
        '{"value": ["b", "a"], "user_id": "u", "task_id": "007", "time": 1798761600}',
        '{"task_id": 7.0, "user_id": "u", "val',
        "[1]",
    ]
    result = read("\n".join(lines), "answers.jsonl")
    assert result.answers == [("7", "12345678901234567890123", "true"), ("007", "u", '["b","a"]')]
    assert result.column("time") == [None, datetime(2027, 1, 1)]
    assert result.rejects == [(4, "it is not a JSON object"), (5, "it is not a JSON object")]


def test_a_key_that_appears_late_is_not_lost(read):
    content = '{"task_id":1}\n{"task_id":2,"category":"birds"}\n'
    assert read(content, "tasks.jsonl", "tasks").column("category", "tasks") == [None, "birds"]


def test_a_json_list_is_read_too(read):
    rows = [dict(zip(("task", "worker", "label"), row, strict=True)) for row in EXPECTED]
    assert read(json.dumps(rows, indent=2), "answers.json").answers == EXPECTED


def test_a_workbook_keeps_ids_digits_and_dates(read):
    when = datetime(2027, 4, 3, 12, 30, 5)
    header = ["task_id", "user_id", "value", "time"]
    content = workbook(
        Notes=[["About this file"]],
        Monday=[["Title"], [], header, ["007", 7, 1.25e-12, when], [], header],
        Tuesday=[header, [8, "b", 0.1 + 0.2, "2027-04-04"]],
    )
    result = read(content, "answers.xlsx")
    assert result.rows("answers", "task_id", "user_id", "value", "time", "line") == [
        ("007", "7", "1.25e-12", when, 4),
        ("8", "b", "0.3", datetime(2027, 4, 4), 2),
    ]
    assert "not 'Notes'" in result.notes


def test_sheets_named_after_tables_are_those_tables(read):
    answers = [["task", "worker", "label"], [1, "a", "x"]]
    result = read(workbook(Answers=answers, Gold=[["task", "label"], [1, "y"]]), "all.xlsx")
    assert (result.answers, result.column("value", "gold")) == ([("1", "a", "x")], ["y"])
    assert read(workbook(Tasks=answers), "answers.xlsx").answers == [("1", "a", "x")]


def test_a_path_is_neither_a_pattern_nor_a_column(tmp_path):
    folder = tmp_path / "user_id=x"
    folder.mkdir()
    for name, user in (("g[1].parquet", "right"), ("g1.parquet", "wrong")):
        frame = pl.DataFrame({"task_id": [1], "user_id": [user], "value": [2.0]})
        (folder / name).write_bytes(parquet(frame))
    assert read_path(folder / "g[1].parquet").answers == [("1", "right", "2")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("answers.csv", ""),
        ("answers.csv", "\n \n"),
        ("answers.csv", HEADER),
        ("answers.csv.gz", gzip.compress(b"")),
        ("answers.jsonl", "\n"),
        ("answers.json", "[]"),
        ("answers.xlsx", workbook(Sheet=[])),
        ("answers.parquet", parquet(pl.DataFrame({"task_id": []}))),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_file_without_rows_yields_nothing(read, name, content):
    assert read(content, name).batches == []


DAMAGED = {
    "answers.csv.gz": gzip.compress(CLEAN.encode())[:-6],
    "answers.jsonl.gz": b"not gzip",
    "answers.parquet": parquet(pl.DataFrame({"task_id": [1]}))[:-20],
    "answers.xlsx": workbook(Sheet=[["task_id"]])[:-200],
    "answers.json": b'[{"task_id": 1}, {"ta',
    "answers.csv": gzip.compress(CLEAN.encode()),
    "answers.xls": b"old",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(InputError, match=f"Cannot read {name}: "):
        read(DAMAGED[name], name)


REFUSED = {
    "a line of over 16 MB": HEADER + "x" * 2**25,
    "the limit is 20,000": "task_id,user_id" + ",x" * 20_000 + "\n",
    "only part of it is UTF-8.*'encoding'": CLEAN.encode() + b"8,d,d\xc3,\n9,e,n\xc3\xa9\n",
    "a line of 200,001 fields": CLEAN + "," * 200_000,
    "line 5 repeats the header in another order": CLEAN + "user_id,task_id,value\n",
    "'value', 'Value' could each be value": "task_id,user_id,value,Value\n1,2,3,4\n",
    "rounded the ids": HEADER + "1.23457E+18,a,x\n",
    "it has '1', 'a', 'cat'": "1,a,cat\n1,b,cat\n2,a,dog\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_safely_is_refused(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_a_cell_in_a_far_corner_is_refused_before_the_sheet_is_loaded(read):
    rows = [["task_id"], *[[]] * 10_000, [None] * 16_000 + ["x"]]
    with pytest.raises(InputError, match="spans over"):
        read(workbook(Sheet=rows), "answers.xlsx")
