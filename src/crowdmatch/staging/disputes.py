"""An undated row is older than a dated one, or one under a later path. Say where that decides."""

from collections.abc import Callable, Sequence

import polars as pl

from crowdmatch.phrases import count
from crowdmatch.readers.names import live_name
from crowdmatch.readers.source import quoted
from crowdmatch.staging.deduplicate import latest

MOST_FILES_NAMED = 3
SUBJECT = ("code", "column", "is_dated", "file", "holds")


def find_disputes(
    rows: pl.DataFrame,
    code: str,
    column: str,
    said: Callable[[pl.DataFrame], pl.Series],
    ids: pl.Series,
    files: pl.Series,
    is_warning: bool,
) -> list[pl.DataFrame]:
    """Where an undated row and the one that outranks it differ in what `said` gives for them.

    For a warning, undated files are compared with one another too. A rotation is no other file.
    """
    undated, dated = rows.filter(pl.col("time").is_null()), rows.drop_nulls("time")
    sides = {}
    if undated.height and dated.height:
        sides[True] = latest(undated, code), latest(dated, code)
    if is_warning and undated["file"].n_unique() > 1:
        logs = pl.Series([live_name(file) for file in files]).rank("dense").cast(pl.Int32)
        undated = undated.with_columns(log=logs.gather(undated["file"]))
        undated = undated.join(dated, on=code, how="anti", maintain_order="left")
        sides[False] = latest(undated, code, "log"), latest(undated, code)
    disputes = []
    for is_dated, (losers, winners) in sides.items():
        rivals = winners.select(code, rival="file", said_later=said(winners))
        both = losers.select(code, "file", said=said(losers)).join(rivals, on=code)
        cases = both.drop_nulls("said").filter(pl.col("said").ne_missing(pl.col("said_later")))
        if cases.height:
            named = cases.select(
                file=files.gather(cases["file"]),
                rival=files.gather(cases["rival"]),
                holds=cases["said"] if cases["said"].dtype == pl.Boolean else False,
                id=ids.gather(cases[code]),
            )
            about = {"code": code, "column": column, "is_dated": is_dated, "is_warning": is_warning}
            counted = named.group_by("file", "rival", "holds").agg(pl.min("id"), pl.len())
            disputes.append(counted.with_columns(**{n: pl.lit(c) for n, c in about.items()}))
    return disputes


def describe_disputes(disputes: Sequence[pl.DataFrame], is_warning: bool) -> list[str]:
    """A sentence for each undated file and outcome."""
    if not disputes:
        return []
    groups = pl.concat(disputes).filter(is_warning=is_warning).group_by(SUBJECT)
    rows = groups.agg(pl.col("rival").unique().sort(), pl.min("id"), pl.sum("len")).sort(SUBJECT)
    return [
        f"Undated rows of {file} disagree with {'dated' if is_dated else 'undated'} rows of "
        f"{_some(rivals)} on '{column}' for {count(size, code)}, such as {quoted(example)}. "
        + _outcome(column, is_dated, file, holds)
        for code, column, is_dated, file, holds, rivals, example, size in rows.iter_rows()
    ]


def _outcome(column: str, is_dated: bool, file: str, holds: bool) -> str:
    if not is_dated:
        return "The later path wins; to change that, withdraw that file or date the names."
    if holds:
        return f"{file} wins, so they stay {column}; to change that, edit it or date its name."
    return f"The dated rows win; to change that, put a later date in the name of {file}."


def _some(files: Sequence[str]) -> str:
    more = len(files) - MOST_FILES_NAMED
    return ", ".join(files[:MOST_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
