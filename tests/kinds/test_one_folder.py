"""A kind of answer needs its folder and one line, and nothing else knows its name."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from crowdmatch.kinds import FOLDERS

ROOT = Path(__file__).parents[2]
NAMES = "|".join(FOLDERS)
LEAK = re.compile(
    rf"""["'`]({NAMES})["'`]|kinds\.({NAMES})\b|\b(Label|Number)(Problem|Fit|Loss|Similarity)\b"""
    r"|isinstance\(.*(Problem|Fit)\b|\bis_label\b"
)
# These state the kind of what they read or make up, and never ask for it.
STATE_A_KIND = ("kinds/__init__.py", "readers/exports/", "readers/columns.py", "simulator/")

WITH_A_NEW_KIND = """
import json, sys
from crowdmatch import kinds
kinds.FOLDERS["bearing"] = "support.bearing"

from click.testing import CliRunner
from crowdmatch.cli import crowdmatch
done = [CliRunner().invoke(crowdmatch, line, catch_exceptions=False) for line in sys.argv[1:]]
assert all(result.exit_code == 0 for result in done), [result.output for result in done]
print(json.dumps([result.stdout for result in done]))
"""


def test_no_code_outside_a_folder_names_its_kind():
    allowed = (*STATE_A_KIND, *(f"kinds/{name}/" for name in FOLDERS))
    leaks = [
        f"{file}: {line.strip()}"
        for folder in ("src/crowdmatch", "flows", "tasks", "sql")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".sql", ".html")
        and not file.relative_to(ROOT / folder).as_posix().startswith(allowed)
        for line in file.read_text().splitlines()
        if LEAK.search(line)
    ]
    assert not leaks


def test_names_are_known_without_slow_imports():
    program = (
        "import sys; from crowdmatch.settings import Settings;"
        "Settings(method='median', kinds={'*': 'numeric'});"
        "assert not {'numpy', 'polars'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def write_logs(logs):
    """One category of 30 bearings near north, between two tasks that state other kinds."""
    rng = np.random.default_rng(0)
    ids = [f"b{task:02}" for task in range(30)]
    answers = [
        (task, user, f"{round(aim + rng.normal(0, 3)) % 360}°")
        for task in ids
        for user, aim in {"a": 0, "b": 0, "c": 0, "lost": 180}.items()
    ]
    answers += [("a", "a", "1.5"), ("z", "a", "cat"), ("b00", "d", "north")]
    tables = {
        "answers": pl.DataFrame(answers, ["task_id", "user_id", "value"], orient="row"),
        "gold": pl.DataFrame({"task_id": ids[10:], "value": "360°"}),
        "tasks": pl.DataFrame(
            {
                "task_id": ["a", *ids, "z"],
                "kind": ["numeric", *[None] * 30, "categorical"],
                "site": ["cape", *["bay", "cape"] * 15, "cape"],
                "category": "ships",
            }
        ),
    }
    logs.mkdir()
    for name, rows in tables.items():
        rows.write_csv(logs / f"{name}.csv")


def test_a_new_kind_is_inferred_explained_and_evaluated(tmp_path):
    logs, out = tmp_path / "logs", tmp_path / "out"
    write_logs(logs)
    commands = [
        f"infer {logs}/answers.csv --tasks {logs}/tasks.csv --gold {logs}/gold.csv --out {out}",
        f"explain task b00 --home {out}",
        f"explain user lost --home {out} --json",
        f"evaluate {logs} --nights 0 --json",
        "infer --help",
    ]
    done = subprocess.run(
        [sys.executable, "-c", WITH_A_NEW_KIND, *commands],
        cwd=ROOT / "tests",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    _, task, user, scores, usage = json.loads(done.stdout)

    def table(name):
        return pl.read_parquet(out / f"{name}.parquet")

    truths = table("truths")
    assert truths["kind"].to_list() == ["categorical", "numeric", *["bearing"] * 30]
    assert truths.select("label", "estimate").head(2).rows() == [("cat", None), (None, 1.5)]
    assert truths.filter(source="gold")["label"].to_list() == ["0°"] * 20
    assert table("sites").rows() == [("ships", "bay", 60), ("ships", "cape", 60)]
    assert table("rejects")["reason"].to_list() == ["this is no bearing"]
    assert table("reliability").filter(~pl.col("imputed")).sort("accuracy")["user_id"][0] == "lost"
    assert "25% chance that it is wrong; 4 answers" in table("review_queue")["reason"]
    assert "were taken as bearings" in (out / "summary.json").read_text()
    assert "75% confidence" in task
    assert "3 of 4 users point that way" in task
    assert json.loads(user)["costly_answer_count"] == 30
    (score,) = json.loads(scores)["bearings"]
    assert (score["method"], score["tasks"], score["accuracy"]) == ("medoid", 20, 1)
    assert "medoid" in usage
