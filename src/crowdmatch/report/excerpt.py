"""The first rows of a table that may be far too long to show."""

from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Excerpt:
    rows: list[dict[str, Any]]
    total: int

    @classmethod
    def of(cls, frame: pl.DataFrame, most: int) -> "Excerpt":
        return cls(frame.head(most).to_dicts(), frame.height)
