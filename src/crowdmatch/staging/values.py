"""Read each text as its task's kind reads it, and number the distinct values."""

import numpy as np
import polars as pl

from crowdmatch.kinds.kind import kind_named
from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.schemas import KIND
from crowdmatch.staging.codes import compact, take

NO_VALUES = pl.DataFrame(schema={"label": pl.String, "number": pl.Float64})


def groups_of(tasks: pl.DataFrame) -> pl.Series:
    """Per task, a number that increases with its category, then its kind."""
    return tasks["category"].cast(pl.Int64) * len(KIND.categories) + tasks["kind"].to_physical()


class Values:
    """Each text, as read by each kind that it was given for."""

    def __init__(
        self, texts: pl.DataFrame, tasks: pl.DataFrame, tables: list[pl.DataFrame]
    ) -> None:
        self._tasks, self._n_texts = tasks, texts.height
        options = tasks.select(task=pl.int_range(pl.len(), dtype=pl.Int32), value="options")
        self._options = options.drop_nulls().explode("value")
        self._kinds = [kind_named(name) for name in tasks["kind"].unique().sort()]
        # Each kind has a row for each text. This is, per task, the first row of its kind.
        self._first = (tasks["kind"].rank("dense").to_numpy() - np.int64(1)) * texts.height
        is_given = np.zeros((len(self._kinds), texts.height), np.bool_)
        for rows in [*tables, self._options]:
            is_given.ravel()[self._places(self._first, rows)] = True
        self._keys, parts = [], []
        for kind, given in zip(self._kinds, is_given, strict=True):
            place = pl.select(pl.when(pl.Series(given)).then(np.cumsum(given) - 1)).to_series()
            read = kind.read(texts.filter(given)).with_columns(rank=pl.col("key").rank("dense"))
            read = read.select(pl.all().gather(place))
            self._keys.append(read["key"])
            parts.append(read.drop("key"))
        blank = NO_VALUES.with_columns(rank=pl.lit(0, pl.UInt32), fault=pl.lit(""))
        self._read = pl.concat([blank, *parts], how="diagonal")

    @staticmethod
    def _places(first: Counts, rows: pl.DataFrame) -> Counts:
        places = take(first, rows["task"].to_numpy())
        places += rows["value"].to_numpy()
        return places

    def meaning(self, rows: pl.DataFrame) -> pl.Series:
        """Per row, the rank of its key among those of its kind, or null if it has none."""
        return self._read["rank"].gather(self._places(self._first, rows))

    def split_off_faults(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows whose value their task cannot take, each with a `reason`, and the others."""
        coded = rows.select("task", "value").with_row_index()
        faults = [coded.clear().select("index", reason=pl.lit(""))]
        if self._read["fault"].count():
            reason = self._read["fault"].gather(self._places(self._first, rows))
            faults.append(coded.select("index", reason=reason).drop_nulls())
        for kind, keys in zip(self._kinds, self._keys, strict=True):
            is_its = (self._tasks["kind"] == kind.name).gather(rows["task"])
            faults.append(kind.faults(coded.filter(is_its), keys, self._tasks))
        found = pl.concat(faults).unique("index", keep="first", maintain_order=True)
        faulty = rows[found["index"]].with_columns(found["reason"])
        if found.height:
            rows = rows.filter(~coded["index"].is_in(found["index"].implode()))
        return faulty, rows

    def renumbered(
        self, tables: dict[str, pl.DataFrame]
    ) -> tuple[dict[str, pl.DataFrame], pl.DataFrame, pl.Series]:
        """The tables with the snapshot's value codes, its values, and each task's options."""
        options = self._options.filter(self.meaning(self._options).is_not_null())
        parts = [*tables.values(), options]
        codes, values = self._number(pl.concat(rows.select("task", "value") for rows in parts))
        cuts = np.split(codes, np.cumsum([rows.height for rows in tables.values()]))
        *coded, options = (
            rows.with_columns(value=cut) for rows, cut in zip(parts, cuts, strict=True)
        )
        lists = options.set_sorted("task").group_by("task").agg("value")
        every_task = pl.select(task=pl.int_range(self._tasks.height, dtype=pl.Int32))
        lists = every_task.join(lists, on="task", how="left", maintain_order="left")
        return dict(zip(tables, coded, strict=True)), values, lists["value"]

    def _number(self, rows: pl.DataFrame) -> tuple[Codes, pl.DataFrame]:
        """Each row's code, in order of category, kind and key, and each code's commonest form."""
        group = groups_of(self._tasks).rle_id().to_numpy().astype(np.int64)
        first = self._first[np.flatnonzero(np.diff(group, prepend=-1))]
        size = self._n_texts + 1
        pairs, place, uses = compact(self._places(group * size, rows), len(first) * size)
        group, text = np.divmod(pairs, size)
        read = self._read[first[group] + text]
        _, code, spellings = compact(group * size + read["rank"].to_numpy(), len(first) * size)
        shown = np.empty(len(spellings), np.uint32)
        shown[code] = np.arange(len(code), dtype=np.uint32)
        rivals, read = np.flatnonzero(spellings[code] > 1), read.drop("rank", "fault")
        ranked = read[rivals].with_columns(row=rivals, code=code[rivals], uses=-uses[rivals])
        winners = ranked.sort("uses", *read.columns).unique("code", keep="first")
        shown[winners["code"].to_numpy()] = winners["row"].to_numpy()
        return take(code, place), read[shown]
