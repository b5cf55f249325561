import bz2
import gzip
import lzma
from datetime import date

import fsspec
import pytest

from crowdmatch.errors import InputError
from crowdmatch.readers import find_logs, path_date
from crowdmatch.settings import Settings
from crowdmatch.staging import read_logs, stage

ANSWERS = "task_id,user_id,value\n1,a,x\n"
GOLD = "task_id,value\n1,x\n"
TOLOKA = "INPUT:text\tOUTPUT:label\tASSIGNMENT:worker_id\nhello\tx\ta\n"


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def tables(location):
    return {file.name: file.table for file in find_logs(str(location), Settings()).files}


def test_files_belong_to_tables_by_name_folder_or_columns(tmp_path):
    expected = {
        "2027-01-02/Answers_eu.CSV": ("answers", ANSWERS),
        "answers/part-3.parquet": ("answers", ""),
        "answers/users_1-100.csv": ("answers", ANSWERS),
        "gold/answers.csv": ("gold", GOLD),
        "pool [7].tsv": (None, TOLOKA),
        "project-3.json": (None, '[{"id": 1, "data": {}, "annotations": []}]'),
        "tasks/7/answers.csv": ("answers", ANSWERS),
        "to check.csv": (None, "rank,task_id,answer,sheet_key\n"),
    }
    ignored = [
        *(".answers.csv", ".cache/answers.csv", "answers.csv.tmp", "answers.tmp.csv"),
        *("answers/truth.parquet", "notes.csv", "other.xlsx", "truth.parquet", "~$answers.xlsx"),
    ]
    fill(tmp_path, {name: content for name, (_, content) in expected.items()})
    fill(tmp_path, dict.fromkeys(ignored, ANSWERS))
    about = {"answers/README.txt": "Dear reader", "tasks.schema.json": '{"type": "object"}'}
    fill(tmp_path, about)
    listing = find_logs(str(tmp_path), Settings())
    assert [(f.name, f.table) for f in listing.files] == [(n, t) for n, (t, _) in expected.items()]
    assert listing.ignored == tuple(sorted([*ignored, *about]))
    assert (listing.files[0].date, listing.files[0].size) == (date(2027, 1, 2), len(ANSWERS))


@pytest.mark.parametrize("home", ["home/", ""])
def test_a_home_among_the_logs_is_skipped(tmp_path, home):
    ours = (f"{home}warehouse.duckdb", f"{home}out/date=2027-01-02/tasks.parquet")
    fill(tmp_path, {"answers.csv": ANSWERS} | dict.fromkeys(ours, ""))
    listing = find_logs(str(tmp_path), Settings())
    assert ([file.name for file in listing.files], listing.ignored) == (["answers.csv"], ())


def test_one_file_is_taken_whatever_its_name(tmp_path):
    fill(tmp_path, {"labels.csv": ANSWERS, "gold.csv": GOLD})
    assert tables(tmp_path / "labels.csv") == {"labels.csv": None}
    assert tables(tmp_path / "gold.csv") == {"gold.csv": "gold"}


def test_the_logs_folders_own_name_counts_where_the_columns_fit(tmp_path):
    fill(tmp_path, {"answers/monday.csv": ANSWERS, "answers/budget.csv": "month,cost\n1,2\n"})
    assert tables(tmp_path / "answers") == {"monday.csv": "answers"}


def test_linked_files_and_folders_are_followed_once(tmp_path):
    fill(tmp_path, {"disk/answers.csv": ANSWERS, "logs/gold.csv": GOLD})
    (tmp_path / "logs/2027-01-02").symlink_to(tmp_path / "disk")
    (tmp_path / "logs/answers.csv").symlink_to(tmp_path / "disk/answers.csv")
    (tmp_path / "logs/loop").symlink_to(tmp_path / "logs")
    assert list(tables(tmp_path / "logs")) == ["2027-01-02/answers.csv", "answers.csv", "gold.csv"]


def test_a_url_is_listed_like_a_folder(tmp_path):
    root = f"memory://{tmp_path.name}"
    for name, content in {"a/answers.csv": ANSWERS, "pool.tsv": TOLOKA}.items():
        with fsspec.open(f"{root}/{name}", "w") as file:
            file.write(content)
    assert tables(root) == {"a/answers.csv": "answers", "pool.tsv": None}
    with find_logs(root, Settings()).files[1].local_copy() as path:
        assert path.read_text() == TOLOKA


@pytest.mark.parametrize("location", ["no/such/folder", "nosuchprotocol://logs"])
def test_a_wrong_location_is_named(location):
    with pytest.raises(InputError, match=location):
        find_logs(location, Settings())


@pytest.mark.parametrize(
    "name",
    [
        *("2027-01-02/a.csv", "date=2027-01-02/a.csv", "2027/01/02/a.csv", "a_20270102.csv"),
        *("year=2027/month=1/day=2/a.csv", "2026-12-31/a_2027_01_02.csv", "a20270102T2300.csv"),
    ],
)
def test_dates_in_paths(name):
    assert path_date(name) == date(2027, 1, 2)


@pytest.mark.parametrize("name", ["a.csv", "2027-13-45/a.csv", "part-120270102.csv", "2027/a.csv"])
def test_other_numbers_in_paths_are_not_dates(name):
    assert path_date(name) is None


@pytest.mark.parametrize(
    "oldest_first",
    [
        ["answers.csv.10.gz", "answers.csv.3.xz", "answers.csv.2.bz2", "answers.csv.1"],
        ["answers.csv.gz.1", "answers.csv.0"],
        ["answers.csv-20260531.gz", "answers.csv-20260605"],
        ["answers.csv.2026-06-05_09", "answers.csv.2026-06-05_10", "answers.csv.2026-06-06"],
        ["answers.csv.1780000000", "answers.csv.1780086400.GZ"],
    ],
)
def test_rotated_logs_are_read_oldest_first_and_the_live_file_has_the_last_word(
    tmp_path, oldest_first
):
    names = [*oldest_first, "answers.csv"]
    for age, name in enumerate(names):
        content = f"task_id,user_id,value\nshared,a,v{age}\nown{age},a,x\n".encode()
        for suffix, packer in {".gz": gzip, ".bz2": bz2, ".xz": lzma}.items():
            content = packer.compress(content) if suffix in name.lower() else content
        (tmp_path / name).write_bytes(content)
    assert list(tables(tmp_path).items()) == [(name, "answers") for name in names]
    snapshot = stage(read_logs(tmp_path, Settings()), Settings())
    assert snapshot.answers.height == len(names) + 1
    assert snapshot.values["label"][snapshot.answers["value"][-1]] == f"v{len(oldest_first)}"


def test_a_rotated_file_is_what_it_was_before(tmp_path):
    logs = {"answers.jsonl.1": '{"task": 1, "user": "a", "value": "x"}\n', "pool.tsv.1": TOLOKA}
    fill(tmp_path, logs | dict.fromkeys(["answers.csv.1.tmp", "truth.parquet.1"], ANSWERS))
    assert tables(tmp_path) == {"answers.jsonl.1": "answers", "pool.tsv.1": None}
    assert path_date("answers.csv-20260605.gz") is None
    assert path_date("2027-01-02/answers.csv.2027-01-03") == date(2027, 1, 2)
    assert path_date("answers-20270102.csv.1") == date(2027, 1, 2)
