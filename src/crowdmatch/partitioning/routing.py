"""Sort each extract's rows by the category of their task, anew only where that has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts
from crowdmatch.models.compiled import kernel, map_in_threads
from crowdmatch.partitioning.cache import Cache, Entry, digest
from crowdmatch.partitioning.segments import Extract, task_keys
from crowdmatch.schemas import TIME
from crowdmatch.settings import Settings
from crowdmatch.staging.dimensions import UNCATEGORISED
from crowdmatch.staging.outline import Outline
from crowdmatch.staging.rulings import GUESSED, Rulings, listed_tasks
from crowdmatch.staging.stage import PARTITIONED
from crowdmatch.staging.updates import gives, removed_first
from crowdmatch.staging.vocabulary import Hashes

# A partition reads only the row groups that hold its part of a file.
ROW_GROUPS, LEAST_ROW_GROUP = 48, 1024


@dataclass(frozen=True)
class Split:
    extract: Extract
    entry: Entry
    """Holds the `rows` in order of category, and a row of `pieces` for each category."""
    orders: Entry | None
    """The `routes` and `rulings` to make it by, unless it is made."""


def route(
    extracts: Sequence[Extract],
    outlines: Sequence[Outline],
    rulings: Rulings,
    cache: Cache,
    scratch: Cache,
    threads: int,
) -> list[Split]:
    categories = _TaskCategories(outlines, rulings)

    def routed(place: int) -> Split:
        extract, outline = extracts[place], outlines[place]
        own = rulings.on(place, outline)
        if own.meant["task_id"].is_empty():
            keys = extract.entry.load("task_keys").to_series()
        else:
            ids = own.respell(extract.entry["rows"].select("task_id"), "task_id").collect()[:, 0]
            keys = task_keys(ids).unique().sort()
        codes = categories.of(keys)
        entry = cache.entry("split", extract.entry, categories.hashes.gather(codes), vars(own))
        orders = None
        if not entry.exists():
            routes = pl.DataFrame([keys, categories.names.gather(codes)])
            orders = scratch.entry("orders", entry).save({"routes": routes, "rulings": own})
        return Split(extract, entry, orders)

    places = [n for n, o in enumerate(outlines) if o.table in PARTITIONED and o.rows_read.total()]
    return map_in_threads(routed, places, threads)


def split(job: Split, _: Settings) -> None:
    assert job.orders
    rulings: Rulings = job.orders.load("rulings")
    rows = rulings.apply(job.extract.table, job.extract.entry.load("rows"))
    routes = job.orders.load("routes")
    names = routes["category"].unique().sort()
    routes = routes.select("key", code=pl.col("category").cast(pl.Enum(names)).to_physical())
    keys = task_keys(rows["task_id"]).to_frame()
    code = keys.join(routes, "key", "left", maintain_order="left")["code"].to_numpy()
    rows, sizes = rows[np.argsort(code, kind="stable")], np.bincount(code, minlength=len(names))
    starts = np.cumsum(sizes) - sizes
    hashes = rows.hash_rows().to_numpy()
    limits = [pl.col(name).dt.date() for name in ("opens_at", "closes_at") if name in rows]
    facts = rows.group_by(code=pl.lit(np.repeat(np.arange(len(names)), sizes))).agg(
        newest=pl.max("time").cast(TIME),
        limits=pl.concat([pl.lit(None, pl.Date), *limits]).drop_nulls().unique(),
    )
    pieces = (
        facts.sort("code")
        .drop("code")
        .with_columns(
            category=names,
            start=starts,
            size=sizes,
            content=pl.Series(
                digest(str(rows.schema), part) for part in np.split(hashes, starts[1:])
            ),
        )
    )
    job.entry.save(
        {"rows": rows, "pieces": pieces}, max(rows.height // ROW_GROUPS, LEAST_ROW_GROUP)
    )


class _TaskCategories:
    """The rule of `apply_updates` for one column, on twelve bytes a task."""

    def __init__(self, outlines: Sequence[Outline], rulings: Rulings) -> None:
        listed = listed_tasks(outlines, rulings)
        listed = listed.filter(gives("category")).select("task_id", "category", "time", "removed")
        listed = listed.with_columns(
            key=pl.col("task_id").map_batches(task_keys, pl.UInt64, is_elementwise=True),
            category=pl.col("category").fill_null(UNCATEGORISED).cast(self._dtype),
        )
        rows = listed.drop("task_id").collect(engine="streaming")
        if rows["removed"].count():
            rows = removed_first(rows.lazy()).collect()
        rows = rows.sort("time", maintain_order=True).select("key", "category")
        guessed = rulings.guessed
        rows.vstack(
            guessed.select(
                task_keys(guessed["task_id"]), category=pl.col(GUESSED).cast(self._dtype)
            ),
            in_place=True,
        )
        rows = rows.sort("key", maintain_order=True)
        rows = rows.filter(pl.col("key").ne_missing(pl.col("key").shift(-1)))
        self._keys = rows["key"].to_numpy(writable=True)
        self._codes = rows["category"].to_physical().to_numpy()
        self._unlisted = pl.Series([UNCATEGORISED], dtype=self._dtype)
        self.names = self._dtype.categories.to_series().alias("category")
        self.hashes = self.names.hash()

    @cached_property
    def _dtype(self) -> pl.Categorical:
        return pl.Categorical(pl.Categories.random())

    def of(self, keys: pl.Series) -> np.ndarray:
        """Places in `names`."""
        unlisted, wanted = self._unlisted.to_physical().item(), keys.to_numpy(writable=True)
        if not len(self._keys):
            return np.full(len(wanted), unlisted)
        place = _interpolation_search(self._keys, wanted)
        return np.asarray(np.where(self._keys[place] == wanted, self._codes[place], unlisted))


@kernel
def _interpolation_search(keys: Hashes, wanted: Hashes) -> Counts:
    """A place for each of `wanted`, its own if it is there. Both are sorted and evenly spread.

    A binary search misses the processor's cache so often that it takes most of this step.
    """
    places, place, last = np.empty(len(wanted), np.int64), 0, len(keys) - 1
    for row, key in enumerate(wanted):
        if key > keys[place]:
            place = min(place + int((key - keys[place]) / 2.0**64 * last), last)
        while place > 0 and keys[place] > key:
            place -= 1
        while place < last and keys[place] < key:
            place += 1
        places[row] = place
    return places
