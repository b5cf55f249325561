import csv
from contextlib import suppress

import openpyxl
import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.explain.sheet import write_review_sheet
from crowdmatch.readers import find_logs
from crowdmatch.schemas import REVIEW_QUEUE, TASK_DETAILS
from crowdmatch.settings import Settings
from support.reading import as_csv, read_path

IDS = ["007", "12345678901234567890", "1e3", "=1+1", "3-4", "naïve; 100%", "left blank"]
ANSWERS = ["=1+1", "cat", "007", "-1", "é", "NA"]


@pytest.fixture
def night(tmp_path):
    ranks = range(1, len(IDS) + 1)
    queue = pl.DataFrame({"rank": ranks, "task_id": IDS}).with_columns(
        category=pl.lit("@pets"), label=pl.lit("our guess"), gain=1.0, reason=pl.lit("our reason")
    )
    details = pl.DataFrame({"task_id": IDS[:-1]}).with_columns(
        text=pl.lit('=HYPERLINK("x");=2+2'), options=pl.lit(["-1", "007", "cat"])
    )
    REVIEW_QUEUE.conform(queue).write_parquet(tmp_path / "review_queue.parquet")
    TASK_DETAILS.conform(details).write_parquet(tmp_path / "task_details.parquet")
    return tmp_path


def as_excel_saves(cell):
    with suppress(ValueError):
        return f"{float(cell):G}"
    return cell


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def assert_comes_back(path):
    [found] = find_logs(str(path.parent), Settings()).files
    result = read_path(path, found.table)
    assert result.rows("reviews", "task_id", "value") == list(zip(IDS, ANSWERS, strict=False))
    assert result.rejects == []


def test_a_workbook_makes_the_round_trip_as_text(night):
    target = night / "logs" / "for the expert.xlsx"
    assert write_review_sheet(night, target) == len(IDS)
    book = openpyxl.load_workbook(target)
    header, *rows = book.active.rows
    assert [row[1].value for row in rows] == IDS
    assert {cell.data_type for row in rows for cell in row if cell.value} == {"s"}
    assert not any("our " in str(cell.value) for row in rows for cell in row)
    column = [cell.value for cell in header].index("answer")
    for row, answer in zip(rows, ANSWERS, strict=False):
        assert (row[column].value, row[column].number_format) == (None, "@")
        row[column].value, row[column].data_type = answer, "s"
    book.save(target)
    assert_comes_back(target)


def test_a_csv_makes_the_round_trip_through_excels_conversions(night):
    target = night / "logs" / "for the expert.csv"
    write_review_sheet(night, target)
    header, *rows = csv_rows(target)
    pieces = [piece for row in rows for cell in row for piece in cell.split(";")]
    assert not any(piece.startswith(("=", "+", "-", "@")) for piece in pieces)
    for row, answer in zip(rows, ANSWERS, strict=False):
        row[header.index("answer")] = answer
    saved = [header, *([as_excel_saves(cell) for cell in row] for row in rows)]
    assert saved[1][1] == "7"
    target.write_bytes(as_csv(saved, delimiter=";").encode("cp1252"))
    assert_comes_back(target)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_an_unfilled_or_empty_sheet_is_harmless_and_may_be_replaced(night, name):
    write_review_sheet(night, night / name)
    assert read_path(night / name).batches == []
    REVIEW_QUEUE.empty().write_parquet(night / "review_queue.parquet")
    assert write_review_sheet(night, night / name) == 0


def test_an_experts_work_is_never_overwritten(night):
    (night / "sheet.csv").write_text("task_id,answer,sheet_key\n1,cat,id:1\n")
    with pytest.raises(InputError, match="already holds"):
        write_review_sheet(night, night / "sheet.csv")


def test_a_wrong_suffix_or_folder_gets_a_message(night):
    with pytest.raises(InputError, match=r"\.xlsx or \.csv"):
        write_review_sheet(night, night / "sheet.pdf")
    with pytest.raises(InputError, match="no review queue"):
        write_review_sheet(night / "elsewhere", night / "sheet.csv")
