"""One column's cells in the type that our schema declares, and null where they do not fit it."""

import sys
from functools import partial

import polars as pl

from crowdmatch.readers.cells import (
    CHOICE_SEPARATOR,
    FALSE_WORDS,
    TRUE_WORDS,
    WHOLE_FLOAT,
    as_text,
    as_written,
    blank_where,
    exact_cast,
    spell,
)
from crowdmatch.readers.lists import MAY_BE_LIST, parse_list
from crowdmatch.readers.numbers import NOT_PLAIN, bare, mark_shown, plain_number, with_plain_numbers
from crowdmatch.readers.slices import in_slices, map_distinct
from crowdmatch.readers.spelling import Spelling
from crowdmatch.schemas import COUNT, EVENT, FLAG, KIND, NUMBER, TEXTS, Column

NUMBER_AMONG_OPTIONS = r"(?:^|\|)\s*[-+]?[0-9]*[^\w|][0-9]"
WORDS: dict[pl.DataType, dict[str, str | bool]] = {
    FLAG: {word: word in TRUE_WORDS for word in (*TRUE_WORDS, *FALSE_WORDS)},
    KIND: {kind: kind for kind in KIND.categories} | {"numerical": "numeric"},
    EVENT: {
        **{event: event for event in EVENT.categories},
        **{"browsed": "browse", "selected": "select", "skipped": "skip", "completed": "complete"},
    },
}


def typed(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    """Any column but a time."""
    if column.dtype in (NUMBER, COUNT):
        return _numbers(cells, column, spelling)
    if column.dtype == TEXTS:
        read = partial(_options, decimal_mark=spelling.source.settings.decimal_mark)
        return pl.concat(map_distinct(as_text(some), read) for some in in_slices(cells))
    if column.dtype in WORDS:
        return _words(cells, column.dtype)
    text = as_written(cells) if column.name == "text" else as_text(cells)
    if cells.dtype.is_numeric():
        return text
    if column.name == "value":
        return _values(text, spelling)
    if column.name == "category":
        return text.str.normalize("NFC")
    return spelling.ids(text) if column.name in ("task_id", "user_id") else text


def attribute(cells: pl.Series) -> pl.Series:
    """Text, with the numbers respelled where the whole column is numbers."""
    text = as_text(cells)
    if not text.str.contains(NOT_PLAIN).any():
        return text
    respelled = with_plain_numbers(text, mark_shown([text]))
    return text if exact_cast(respelled, NUMBER) is None else respelled


def _values(text: pl.Series, spelling: Spelling) -> pl.Series:
    # Signs and digits sort before the letters, and their other Unicode forms far after them.
    first_byte = text.cast(pl.Binary).bin.get(0, null_on_oob=True)
    are_words = not ((first_byte <= ord("9")) | (first_byte >= "\N{MINUS SIGN}".encode()[0])).any()
    if are_words or not (text.str.len_bytes() > 2).any():
        return text
    text = spelling.plain_numbers(text)
    # A class code is 1 in one file and 1.0 in the next, where pandas met a gap.
    if not text.str.ends_with(".0").any():
        return text
    places = text.str.ends_with("0").arg_true()
    return text.clone().scatter(places, text.gather(places).str.replace(WHOLE_FLOAT, "$1"))


def _numbers(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    may_be_plain = cells.dtype == pl.String and spelling.source.settings.decimal_mark != "comma"
    numbers = exact_cast(cells, NUMBER) if may_be_plain or cells.dtype.is_numeric() else None
    if numbers is None:
        text = spelling.plain_numbers(bare(as_text(cells), is_money=column.name == "payment"))
        numbers = text.cast(NUMBER, strict=False)
    low, high = column.bounds or (-sys.float_info.max, sys.float_info.max)
    fits = (numbers >= low) & (numbers <= high)
    if column.dtype == COUNT:
        fits &= numbers == numbers.floor()
    return blank_where(numbers, ~fits).cast(column.dtype, strict=False)


def _words(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    may_be_exact = cells.dtype == pl.String and dtype != FLAG
    if may_be_exact and (exact := exact_cast(cells, dtype)) is not None:
        return exact
    words = as_text(cells).str.to_lowercase()
    return words.replace_strict(WORDS[dtype], default=None, return_dtype=dtype)


def _options(text: pl.Series, decimal_mark: str) -> pl.Series:
    """Text split at bars, or a list as JSON, Python or Postgres prints it."""
    printed = text.filter(text.str.contains(MAY_BE_LIST)).unique()
    if len(printed):
        lists = map(parse_list, printed)
        barred = [
            CHOICE_SEPARATOR.join(filter(None, map(spell, items)))
            if isinstance(items, list)
            else cell
            for cell, items in zip(printed, lists, strict=True)
        ]
        text = text.replace(printed, barred)
    option = pl.element().str.strip_chars()
    if text.str.contains(NUMBER_AMONG_OPTIONS).any():  # Spelled as answers are, to match them.
        option = plain_number(option, decimal_mark).str.replace(WHOLE_FLOAT, "$1")
    options = text.str.split(CHOICE_SEPARATOR).list.eval(option.filter(option != ""))
    return blank_where(options, options.list.len() == 0)
