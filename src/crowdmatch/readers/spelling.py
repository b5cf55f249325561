"""How one file spells its dates and numbers, settled by the file as a whole."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from crowdmatch.readers import numbers, times
from crowdmatch.readers.cells import as_text, blank_where
from crowdmatch.readers.source import Source, quoted

TIME_COLUMNS = ("time", "started", "opens_at", "closes_at")
NUMBER_COLUMNS = ("value", "payment", "lat", "lon")


@dataclass(eq=False)
class Spelling:
    """A cell such as 03/04/2027 may be settled by one that is a million rows further on.

    So the first cell of that kind has the file read once more. Clean files never are.
    """

    source: Source
    read_again: Callable[[], Iterator[pl.DataFrame]]
    has_real_numbers: bool = False
    """The format holds numbers as such, so 1.234 is just over one whatever its text cells say."""

    def times(self, text: pl.Series, usual_order: str | None) -> pl.DataFrame:
        """`usual_order` is a platform's own, which holds unless the file shows otherwise."""
        return times.read_times(text, lambda others: self._date_order(others, usual_order))

    def plain_numbers(self, text: pl.Series) -> pl.Series:
        """The column with its numbers spelled as a float cast expects them."""
        is_comma = self.source.settings.decimal_mark == "comma"
        if not is_comma and not text.str.contains(numbers.NOT_PLAIN).any():
            return text
        if not self.has_real_numbers:
            return self._respelled(text)
        is_real = text.cast(pl.Float64, strict=False).is_not_null()
        return self._respelled(blank_where(text, is_real)).fill_null(text)

    def _respelled(self, text: pl.Series) -> pl.Series:
        mark = self.source.settings.decimal_mark
        text = numbers.bare(text)
        if mark != "auto":
            return numbers.with_plain_numbers(text, mark)
        if text.str.contains(numbers.LIST_OF_CODES).any():
            return text
        if numbers.mark_shown([text]) in ("comma", "unknown"):
            self.source.note(f"the commas in {text.name} are read as decimal marks")
        return numbers.with_plain_numbers(text, self._decimal_mark(text))

    def _date_order(self, text: pl.Series, usual_order: str | None) -> str:
        if self.source.settings.date_order != "auto":
            return self.source.settings.date_order
        dates = times.numeric_dates(text)
        if dates.is_empty():
            return "ymd"
        orders = self._fitting_orders
        if usual_order in orders:
            return usual_order
        example = times.first_ambiguous(dates, orders)
        if example is None:
            return orders[0]
        if "dmy" in orders and dates.str.contains(".", literal=True).all():
            self.source.note("dates with dots are read day first; see the setting 'date_order'")
            return "dmy"
        raise self.source.error(
            f"nothing in the file tells day from month in {quoted(example)} in the column "
            f"'{text.name}'; set 'date_order' (--date-order) to {' or '.join(orders)}"
        )

    def _decimal_mark(self, text: pl.Series) -> numbers.Mark | None:
        """The mark for cells such as 1,234. Any other number shows its own."""
        either_way = text.filter(text.str.contains(numbers.EITHER_WAY))
        if either_way.is_empty():
            return None
        with_comma = either_way.filter(either_way.str.contains(",", literal=True))
        mark = self._mark_shown
        # A stray 64,8 must not turn every 12.345 into thousands, unless marks group digits too.
        is_doubtful = mark == "comma" and len(with_comma) < len(either_way) and not _groups(text)
        if is_doubtful or (mark in (None, "unknown") and len(with_comma)):
            example = (with_comma if len(with_comma) else either_way)[0]
            raise self.source.error(
                f"nothing in the file tells whether {quoted(example)} in the column '{text.name}' "
                "has a decimal or a thousands mark; set 'decimal_mark' (--decimal-mark) to point "
                "or comma"
            )
        return mark

    @cached_property
    def _fitting_orders(self) -> list[str]:
        dates = [times.numeric_dates(text) for text in self._columns(TIME_COLUMNS)]
        return times.fitting_orders(pl.concat(dates).unique())

    @cached_property
    def _mark_shown(self) -> numbers.Mark | None:
        columns = self._columns(NUMBER_COLUMNS)
        return numbers.mark_shown(numbers.bare(text, is_money=True) for text in columns)

    def _columns(self, names: Collection[str]) -> Iterator[pl.Series]:
        for cells in self.read_again():
            yield from (as_text(cells[name]) for name in names if name in cells)


def _groups(text: pl.Series) -> bool:
    """Whether some number has points between its thousands beyond doubt, as 1.234,5 has."""
    return bool(text.str.contains(r"^[-+]?[0-9]+\.[0-9]{3}[.,][0-9]+$").any())
