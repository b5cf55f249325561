"""How one file spells its dates and numbers, settled by the file as a whole."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from crowdmatch.errors import InputError
from crowdmatch.readers import numbers, times
from crowdmatch.readers.cells import as_text, blank_where
from crowdmatch.readers.date_order import KnownDates
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source, quoted
from crowdmatch.schemas import INPUTS

NUMBER_COLUMNS = ("value", "payment", "lat", "lon")
ROUNDED_BY_EXCEL = r"^[1-9][.,][0-9]+E\+[1-9][0-9]$"
ANYTHING = ""
# Cells of one odd form are strays when they are under half of their column, and this few or rare.
FEW_STRAYS = 10
STRAY_SHARE = 0.1


@dataclass(eq=False)
class Spelling:
    """A cell such as 03/04/2027 may be settled by one that is a million rows further on.

    So the first such cell has the file read once more. Clean files never are. Where nothing
    settles them, stray cells are left null, and cells in the file's usual form stop the run.
    """

    source: Source
    read_again: Callable[[], Iterator[Part]]
    has_real_numbers: bool = False
    """The format holds numbers as such, so 1.234 is just over one whatever its text cells say."""
    known_dates: KnownDates = field(default_factory=KnownDates)
    _counts: dict[tuple[str, str, str], tuple[int, int]] = field(default_factory=dict)
    _dates: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def times(self, cells: pl.Series, part: Part) -> pl.DataFrame:
        return times.read_times(cells, lambda others: self._date_order(others, part))

    def dates(self, table: str) -> tuple[str, ...]:
        """What the file adds to `KnownDates`, once it has been found to hold any."""
        return self._dates.get(table, ())

    def ids(self, text: pl.Series) -> pl.Series:
        """Null where a spreadsheet has rounded an id."""
        # A look at one byte is several times quicker than any search.
        has_plus = (text.cast(pl.Binary).bin.get(-3, null_on_oob=True) == ord("+")).any()
        if not has_plus or (rounded := text.filter(text.str.contains(ROUNDED_BY_EXCEL))).is_empty():
            return text
        if not _are_strays(*self._count(text.name, ROUNDED_BY_EXCEL, ANYTHING)):
            raise self.source.error(
                f"a spreadsheet has rounded the ids in '{text.name}', as in {quoted(rounded[0])}; "
                "export them again, as text"
            )
        return blank_where(text, text.is_in(rounded.implode()))

    def plain_numbers(self, text: pl.Series) -> pl.Series:
        """The column with its numbers spelled as a float cast expects them."""
        is_comma = self.source.settings.decimal_mark == "comma"
        if not is_comma and not text.str.contains(numbers.NOT_PLAIN).any():
            return text
        if not self.has_real_numbers:
            return self._respelled(text)
        is_real = text.cast(pl.Float64, strict=False).is_not_null()
        return text.zip_with(is_real, self._respelled(blank_where(text, is_real)))

    def _respelled(self, text: pl.Series) -> pl.Series:
        mark = self.source.settings.decimal_mark
        text = numbers.bare(text)
        if mark != "auto":
            return numbers.with_plain_numbers(text, mark)
        if numbers.are_lists_of_codes(text):
            return text
        shown, text = self._decimal_mark(text)
        if numbers.mark_shown([text]) in ("comma", "unknown"):
            self.source.note(f"the commas in {text.name} are read as decimal marks")
        return numbers.with_plain_numbers(text, shown)

    def _date_order(self, text: pl.Series, part: Part) -> str | None:
        """None for stray dates that show no order. A platform's own order holds if it fits."""
        if self.source.settings.date_order != "auto":
            return self.source.settings.date_order
        dates = times.numeric_dates(text)
        if dates.is_empty():
            return "ymd"
        orders = self._fitting_orders
        if part.date_order in orders:
            return part.date_order
        example = times.first_ambiguous(dates, orders)
        if example is None:
            return orders[0]
        has_dots = "dmy" in orders and dates.str.contains(".", literal=True).all()
        if not has_dots and _are_strays(*self._count(text.name, times.NUMERIC_DATE, ANYTHING)):
            self.source.note(
                f"stray dates such as {quoted(example)} may have the day or the month first, and "
                "are left out; see the setting 'date_order'"
            )
            return None
        orders = self.known_dates.narrow(orders, dates, part.table, self.source)
        if (example := times.first_ambiguous(dates, orders)) is None:
            return orders[0]
        if has_dots and "dmy" in orders:
            self.source.note("dates with dots are read day first; see the setting 'date_order'")
            return "dmy"
        raise self.source.error(
            f"nothing in it or in other files of {part.table} tells day from month in "
            f"{quoted(example)} in the column '{text.name}'; set 'date_order' (--date-order) to "
            f"{' or '.join(orders)}"
        )

    def _decimal_mark(self, text: pl.Series) -> tuple[numbers.Mark | None, pl.Series]:
        """The mark for cells such as 1,234, and the column without the strays that leave it open.

        Any other number shows its own mark.
        """
        either_way = text.filter(text.str.contains(numbers.EITHER_WAY))
        if either_way.is_empty():
            return None, text
        has_comma = either_way.str.contains(",", literal=True)
        mark = self._mark_shown
        if mark in (None, "unknown") and has_comma.any():
            if self._are_stray_numbers(text.name, numbers.COMMA_EITHER_WAY):
                return mark, self._without(text, numbers.COMMA_EITHER_WAY)
            raise self._ambiguous(either_way.filter(has_comma))
        # A stray 64,8 must not turn every 12.345 into thousands, unless marks group digits too.
        if mark == "comma" and not has_comma.all() and not _groups(text):
            if self._are_stray_numbers(text.name, numbers.POINT_EITHER_WAY):
                return mark, self._without(text, numbers.POINT_EITHER_WAY)
            if self._are_stray_numbers(text.name, numbers.ONE_COMMA):
                return None, self._without(text, numbers.ONE_COMMA)
            raise self._ambiguous(either_way.filter(~has_comma))
        return mark, text

    def _are_stray_numbers(self, name: str, form: str) -> bool:
        odd, all_numbers = self._count(name, form, numbers.ANY_NUMBER)
        return odd == 1 or _are_strays(odd, all_numbers)

    def _without(self, text: pl.Series, form: str) -> pl.Series:
        if (is_stray := text.str.contains(form)).any():
            self.source.note(
                f"stray numbers such as {quoted(text.filter(is_stray)[0])} in {text.name} may have "
                "a decimal or a thousands mark, and are left out; see the setting 'decimal_mark'"
            )
        return blank_where(text, is_stray)

    def _ambiguous(self, cells: pl.Series) -> InputError:
        return self.source.error(
            f"nothing in the file tells whether {quoted(cells[0])} in the column '{cells.name}' "
            "has a decimal or a thousands mark; set 'decimal_mark' (--decimal-mark) to point "
            "or comma"
        )

    def _count(self, name: str, form: str, among: str) -> tuple[int, int]:
        """How many of the column's cells in the whole file have each of the two forms."""
        if (name, form, among) not in self._counts:
            odd = total = 0
            for text in self._columns([name]):
                text = numbers.bare(text, is_money=name == "payment")
                odd += int(text.str.contains(form).sum())
                total += int(text.str.contains(among).sum())
            self._counts[name, form, among] = odd, total
        return self._counts[name, form, among]

    @cached_property
    def _fitting_orders(self) -> list[str]:
        everything: set[str] = set()
        own: dict[str, set[str]] = defaultdict(set)
        for part in self.read_again():
            for name in filter(part.cells.columns.__contains__, INPUTS[part.table].time_columns):
                dates = set(times.numeric_dates(as_text(part.cells[name])))
                everything |= dates
                if part.date_order is None:  # A platform's custom says nothing of other files.
                    own[part.table] |= dates
        for table, dates in own.items():
            self._dates[table] = tuple(sorted(dates))
            self.known_dates.add(self.source.name, table, dates)
        return times.fitting_orders(pl.Series(sorted(everything), dtype=pl.String))

    @cached_property
    def _mark_shown(self) -> numbers.Mark | None:
        columns = self._columns(NUMBER_COLUMNS)
        return numbers.mark_shown(numbers.bare(text, is_money=True) for text in columns)

    def _columns(self, names: Collection[str]) -> Iterator[pl.Series]:
        for part in self.read_again():
            yield from (as_text(part.cells[name]) for name in names if name in part.cells)


def _are_strays(odd: int, total: int) -> bool:
    return 0 < 2 * odd < total and odd <= max(FEW_STRAYS, STRAY_SHARE * total)


def _groups(text: pl.Series) -> bool:
    """Whether some number has points between its thousands beyond doubt, as 1.234,5 has."""
    return bool(text.str.contains(r"^[-+]?[0-9]+\.[0-9]{3}[.,][0-9]+$").any())
