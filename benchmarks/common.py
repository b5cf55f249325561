"""Where benchmarks find their data and leave their results."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

DATA = Path(os.environ.get("CROWDMATCH_DATA", "../shared/data"))
OUT = Path(__file__).parent / "out"


def has_data(relative: str) -> bool:
    found = (DATA / relative).exists()
    if not found:
        print(f"Skipped: no public data at {DATA / relative}; set CROWDMATCH_DATA.")
    return found


def show(name: str, rows: pl.DataFrame | Sequence[Mapping[str, object]]) -> None:
    """Print a table, and keep it as `out/<name>.md`."""
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=400,
        fmt_str_lengths=100,
        float_precision=3,
    ):
        text = str(pl.DataFrame(rows))
    print(f"\n{name}\n{text}", flush=True)
    OUT.mkdir(exist_ok=True)
    (OUT / f"{name}.md").write_text(text + "\n")
