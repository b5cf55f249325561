"""Tasks' options as value codes, in memory that grows no faster than their text."""

from collections.abc import Iterable

import polars as pl

from crowdmatch.kinds.texts import label_key, read_texts
from crowdmatch.readers.cells import CHOICE_SEPARATOR
from crowdmatch.readers.slices import in_slices, map_distinct
from crowdmatch.staging.vocabulary import Vocabulary

OPTION_JOINER = "\x1f"
LONG_LIST = 100
MOST_NAMED_OPTIONS = 100_000


def encode_options(
    tasks: pl.DataFrame, activity: Iterable[pl.DataFrame], values: Vocabulary
) -> dict[str, pl.Series]:
    """Each task's `options`, which come joined by `OPTION_JOINER`, as a list of codes in `values`.

    Where a category's long lists hold very many options, a method needs only the number of those
    that nobody gave there. They then share the codes of a few stand-ins, and `long_options` keeps
    the list's text. `tasks` is in order of category.
    """
    joined = tasks["options"]
    if not joined.count():
        nothing = pl.repeat(None, len(joined), dtype=pl.List(pl.Int32), eager=True)
        return {"options": nothing, "long_options": joined}
    long = _long_lists(joined, tasks["category"])
    if not long.count():
        return {"options": _encode(joined, values, None), "long_options": long}
    keys = label_key(read_texts(values.words())["label"])
    said = pl.concat(rows.select("task", "value") for rows in activity if "value" in rows)
    said = said.join(tasks.select("task", "category"), "task").select("category", "value").unique()
    options = []
    for own in tasks.select("category", "options", long=long).partition_by("category"):
        given = None
        if own["long"].count():
            given = keys.gather(said.filter(category=own["category"][0])["value"])
            given = given.str.split(CHOICE_SEPARATOR).explode().unique()
        options.append(_encode(own["options"], values, given))
    return {"options": pl.concat(options), "long_options": long}


def _encode(joined: pl.Series, values: Vocabulary, given: pl.Series | None) -> pl.Series:
    def encode(lists: pl.Series) -> pl.Series:
        items = lists.str.split(OPTION_JOINER).to_frame("text").with_row_index().explode("text")
        text = items["text"] if given is None else _with_stand_ins(items, given)
        coded = items.select("index", code=values.encode(text))
        return coded.group_by("index", maintain_order=True).agg("code")["code"]

    return pl.concat(map_distinct(some, encode) for some in in_slices(joined))


def _long_lists(joined: pl.Series, category: pl.Series) -> pl.Series:
    """The lists that may get stand-ins, and null for the others."""
    if not (joined.str.len_bytes() > LONG_LIST).any():
        return joined.clear(len(joined))
    sizes = joined.str.count_matches(OPTION_JOINER, literal=True) + 1
    is_long = (sizes > LONG_LIST).fill_null(False)
    lists = pl.DataFrame({"category": category, "size": sizes * is_long, "hash": joined.hash()})
    held = pl.col("size").filter(pl.col("hash").is_first_distinct()).sum().over("category")
    return lists.select(pl.when(is_long, held > MOST_NAMED_OPTIONS).then(joined)).to_series()


def _with_stand_ins(items: pl.DataFrame, given: pl.Series) -> pl.Series:
    key = pl.col("key")
    is_named = key.is_in(given.implode()) | (pl.len().over("index") <= LONG_LIST)
    stand_in = OPTION_JOINER + key.rank("dense").over("index").cast(pl.String)
    named = items.with_columns(key=label_key(items["text"]))
    return named.select(pl.when(is_named).then("text").otherwise(stand_in)).to_series()
