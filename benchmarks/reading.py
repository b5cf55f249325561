"""How fast logs are read and typed: clean CSV at full size, then other forms of one file."""

import gzip
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.common import show
from crowdmatch.readers import read_file, read_tables
from crowdmatch.settings import Settings

ANSWERS = 6_000_000
EVENTS = 12_000_000
OTHER_FORMS = 1_000_000
ISO = "%Y-%m-%dT%H:%M:%S"


def make_logs(rows: int, last_column: str, words: list[str]) -> pl.DataFrame:
    random = np.random.default_rng(0)
    seconds = pl.Series(random.integers(1_798_761_600, 1_801_353_600, rows))
    return pl.DataFrame(
        {
            "task_id": "t" + pl.Series(random.integers(0, 1_000_000, rows)).cast(pl.String),
            "user_id": "u" + pl.Series(random.integers(0, 50_000, rows)).cast(pl.String),
            last_column: pl.Series(words).gather(random.integers(0, len(words), rows)),
            "time": (seconds * 1_000_000).cast(pl.Datetime("us")),
        }
    )


def make_answers(rows: int) -> pl.DataFrame:
    answers = make_logs(rows, "value", ["cat", "dog", "bird"])
    return answers.with_columns(started=pl.col("time") - pl.duration(seconds=30))


def timed(what: str, count_rows: Callable[[], int]) -> dict[str, object]:
    wall, cpu = time.perf_counter(), time.process_time()
    rows = count_rows()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"what": what, "rows": rows, "seconds": wall, "CPU seconds": cpu}


def time_files(what: str, *paths: Path) -> dict[str, object]:
    def count_rows() -> int:
        batches = (b for path in paths for b in read_file(path, path.name, None, Settings()))
        return sum(batch.rows.height for batch in batches)

    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    return timed(f"{what}, {megabytes:.0f} MB", count_rows)


def full_size(folder: Path) -> list[dict[str, object]]:
    paths = folder / "answers.csv", folder / "events.csv"
    make_logs(EVENTS, "event", ["browse", "select"]).write_csv(paths[1], datetime_format=ISO)
    answers = make_answers(ANSWERS)
    answers.write_csv(paths[0], datetime_format=ISO)
    frame = answers.select("task_id", "user_id", "value")

    def split_only() -> int:
        return sum(pl.read_csv(path, infer_schema=False).height for path in paths)

    return [
        timed("a frame of text", lambda: read_tables(frame, "answers", Settings())[0].rows.height),
        timed("Polars alone: the CSV as unchecked text", split_only),
        time_files("clean CSV", *paths),
    ]


def other_forms(folder: Path) -> list[dict[str, object]]:
    answers = make_answers(OTHER_FORMS)
    clean = answers.write_csv(datetime_format=ISO)
    day_first = answers.write_csv(separator=";", datetime_format="%d.%m.%Y %H:%M:%S")
    forms = {
        "clean.csv": clean.encode(),
        "quoted.csv": answers.write_csv(datetime_format=ISO, quote_style="always").encode(),
        "gzipped.csv.gz": gzip.compress(clean.encode(), compresslevel=1),
        "utf-16.csv": clean.encode("utf-16"),
        "two-bad-rows.csv": f"{clean}t1,u1\nt1,u1,cat,never,\n".encode(),
        "blank-lines.csv": clean.replace("\n", "\n\n").encode(),
        "day-first.csv": day_first.encode(),
        "lines.jsonl": answers.write_ndjson().encode(),
    }
    for name, content in forms.items():
        (folder / name).write_bytes(content)
    answers.write_parquet(folder / "typed.parquet")
    return [time_files(name, folder / name) for name in (*forms, "typed.parquet")]


def main() -> None:
    with TemporaryDirectory() as folder:
        show("reading", other_forms(Path(folder)) + full_size(Path(folder)))


if __name__ == "__main__":
    main()
