"""Times as people and programs write them.

Arrow reads a column that is all ISO 8601. In any other, the clock is taken out of each cell, and
dateutil reads the few distinct dates that remain.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import polars as pl

from crowdmatch.readers.cells import as_text, blank_where
from crowdmatch.schemas import FLAG, TIME

ORDERS = {"dmy": "$3-$2-$1$4", "mdy": "$3-$1-$2$4", "ymd": "$1-$2-$3$4"}
NUMERIC_DATE = r"(?:^|\s)([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{2})($|[ T,])"
# dateutil would guess at the order of any other date.
CLEAR_DATE = (
    r"(?i)(^|\s)(19|20)[0-9]{2}([-/.][0-9]|[0-9]{4})"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)
CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))?"
COMPACT = r"^((?:19|20)[0-9]{6})T?([0-9]{2})([0-9]{2})([0-9]{2})($|[-+Z.].*)"
ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]{5,15}(Z|[-+][0-9:]{2,5})?$"
ISO_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)$")
MAX_TIME_CHARACTERS = 80
MAX_DISTINCT_DATES = 50_000
EARLIEST, LATEST = datetime(1900, 1, 1), datetime(2200, 1, 1)
PLAUSIBLE_MICROSECONDS = pl.Series([EARLIEST, LATEST], dtype=TIME).to_physical().to_list()

MICROSECONDS = 1_000_000
DAY = 86_400 * MICROSECONDS
# Outside these years, a number is more likely a count or a duration than a time.
EPOCH_SECONDS = (315_532_800, 4_102_444_800)  # 1980 to 2100
EXCEL_DAYS = (32_874, 73_051)  # 1990 to 2100
EXCEL_DAYS_AT_EPOCH = 25_569

ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "z": 0, "WET": 0, "WEST": 1, "BST": 1},
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}


def _typed_times(cells: pl.Series) -> pl.DataFrame:
    """Dates or datetimes as `time` and `zoned`, like every result in this module."""
    is_zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is not None
    if is_zoned:
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return _plausible(cells.cast(TIME), pl.Series([is_zoned]).new_from_index(0, len(cells)))


def in_utc(written: pl.Expr, zoned: pl.Expr, timezone: str) -> pl.Expr:
    """When clocks change, an hour that happens twice is the first, and a skipped one the next."""
    if timezone == "UTC":
        return written

    def from_wall_clock(wall: pl.Expr) -> pl.Expr:
        local = wall.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        return local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)

    local = from_wall_clock(written).fill_null(from_wall_clock(written + timedelta(hours=1)))
    return pl.when(zoned).then(written).otherwise(local)


def read_times(cells: pl.Series, order_of: Callable[[pl.Series], str | None]) -> pl.DataFrame:
    """Times in any spelling, null where a cell holds none.

    `order_of` sees all but the ISO ones. Without an order, a date that needs one is null.
    """
    if cells.dtype in (pl.Datetime, pl.Date):
        return _typed_times(cells)
    if cells.dtype == pl.String and (times := _iso_times(cells)) is not None:
        return times
    if (times := _iso_times(text := as_text(cells))) is not None:
        return times
    # A few odd cells should not slow down all the others.
    is_iso = text.str.contains(ISO)
    if not is_iso.any() or (times := _iso_times(blank_where(text, ~is_iso))) is None:
        return _written_times(text, order_of(text))
    others, places = text.filter(~is_iso), (~is_iso).arg_true()
    written = _written_times(others, order_of(others))
    return pl.DataFrame([column.scatter(places, written[column.name]) for column in times])


def _iso_times(text: pl.Series) -> pl.DataFrame | None:
    """The times, if all are ISO 8601 and either all or none of them name a zone."""
    import pyarrow as pa

    sample = text.drop_nulls().head(1)
    arrow_type = pa.timestamp("us", "UTC" if any(map(ISO_ZONE.search, sample)) else None)
    try:
        # Arrow would go through the whole column before it refused the first cell.
        sample.to_arrow().cast(arrow_type)
        return _typed_times(pl.Series(text.to_arrow().cast(arrow_type)))
    except pa.ArrowInvalid:
        return None


def _written_times(text: pl.Series, order: str | None) -> pl.DataFrame:
    text = text.str.replace(COMPACT, "${1}T$2:$3:$4$5")
    counted = _counted_times(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    words = blank_where(text, counted.is_not_null() | (text.str.len_bytes() > MAX_TIME_CHARACTERS))
    dates = words.str.replace(CLOCK, "01:00:00")
    known = _read_dates(dates.drop_nulls().unique().head(MAX_DISTINCT_DATES), order)
    clock = pl.col("words").str.extract_groups(CLOCK).struct
    hour, minute = (clock[part].cast(pl.Int64) for part in (0, 1))
    second = clock[2].str.replace(",", ".").cast(pl.Float64).fill_null(0)
    hour = pl.when("twelve_hours").then(pl.when(hour <= 12).then(hour % 12)).otherwise(hour)
    seconds = pl.when(hour <= 24, minute < 60, second < 61).then(hour * 3600 + minute * 60 + second)
    elapsed = pl.when("has_clock").then((seconds * 1e9).round() // 1000).otherwise(0)
    times = (
        pl.DataFrame({"words": words, "date": dates, "counted": counted, "text": text})
        .join(known, on="date", how="left", maintain_order="left")
        .select(
            time=pl.coalesce("counted", pl.col("start") + elapsed.cast(pl.Int64)).cast(TIME),
            zoned=pl.coalesce("zoned", pl.col("text").str.contains("^[0-9]{9}")),
        )
    )
    return _plausible(times["time"], times["zoned"])


def numeric_dates(text: pl.Series) -> pl.Series:
    """The distinct dates, such as 03/04/2027, that do not show the order of their parts."""
    dates = text.str.extract(NUMERIC_DATE, 0).drop_nulls().unique()
    return dates.str.strip_chars(" T,").sort()


def fitting_orders(dates: pl.Series) -> list[str]:
    """The orders in which the most of these dates exist."""
    readings = {order: _as_dates(dates, order).drop_nulls() for order in ORDERS}
    most = max(map(len, readings.values()))
    years = {
        order: days.dt.year().n_unique() for order, days in readings.items() if len(days) == most
    }
    # In 13/04/27 and 14/04/27 it is the day that has changed, not the year.
    return [order for order in years if order != "ymd" or years[order] == min(years.values())]


def first_ambiguous(dates: pl.Series, orders: Iterable[str]) -> str | None:
    readings = pl.DataFrame({order: _as_dates(dates, order) for order in orders})
    differ = readings.select(pl.min_horizontal(pl.all()) != pl.max_horizontal(pl.all()))
    return next(iter(dates.filter(differ.to_series())), None)


def _as_dates(dates: pl.Series, order: str) -> pl.Series:
    return _year_first(dates, order).str.to_date("%Y-%m-%d", strict=False)


def _year_first(dates: pl.Series, order: str) -> pl.Series:
    reordered = dates.str.replace(NUMERIC_DATE, " " + ORDERS[order])
    return reordered.str.replace(r" ([0-9]{2}-[0-9]+-)", " 20$1").str.strip_chars()


def _counted_times(numbers: pl.Series) -> pl.Series:
    """Microseconds since 1970, from an epoch in any unit or from Excel's count of days."""
    number = pl.first()
    readings = [
        pl.when((number / per_second).is_between(*EPOCH_SECONDS)).then(
            number * (MICROSECONDS / per_second)
        )
        for per_second in (1, 1e3, 1e6, 1e9)
    ]
    # Excel keeps milliseconds; anything finer is the noise of dividing by a day.
    excel = ((number - EXCEL_DAYS_AT_EPOCH) * (DAY / 1000)).round() * 1000
    count = pl.coalesce(*readings, pl.when(number.is_between(*EXCEL_DAYS)).then(excel))
    return numbers.to_frame().select(count.round().cast(pl.Int64)).to_series()


def _read_dates(dates: pl.Series, order: str | None) -> pl.DataFrame:
    """For dates whose clock was set to 01:00:00, when their day or half day starts."""
    prepared = _year_first(dates, order) if order else dates
    # dateutil reads GMT+2 as POSIX does, with the sign reversed.
    prepared = prepared.str.replace(r"(?:UTC|GMT)\s*([-+][0-9:]+)( \(.*\))?", "$1")
    prepared = blank_where(prepared, ~prepared.str.contains(CLEAR_DATE))
    moments = [_read_date(date) if date else None for date in prepared]
    starts = [m and m.replace(tzinfo=None) - (m.utcoffset() or timedelta()) for m in moments]
    return pl.DataFrame(
        {
            "date": dates,
            "start": pl.Series(starts, dtype=TIME).cast(pl.Int64),
            "zoned": pl.Series([m and m.tzinfo is not None for m in moments], dtype=FLAG),
            "has_clock": dates.str.contains("01:00:00"),
            "twelve_hours": dates.str.contains(r"(?i)00\s*[ap]\.?m\b"),
        }
    )


def _read_date(text: str) -> datetime | None:
    from dateutil import parser

    # dateutil fills in what is missing, so a date counts only if two defaults give the same one.
    with suppress(ValueError, ArithmeticError, LookupError):
        first, second = (
            parser.parse(text, default=default, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if first == second and EARLIEST.year <= first.year < LATEST.year:
            return first - timedelta(hours=1) if "01:00:00" in text else first
    return None


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    return timezone(timedelta(hours=ZONE_HOURS[name])) if name else None


def _plausible(times: pl.Series, zoned: pl.Series) -> pl.DataFrame:
    """Years such as 0001 and 9999 are placeholders, and overflow when a zone is applied."""
    count, (earliest, latest) = times.to_physical(), PLAUSIBLE_MICROSECONDS
    times = blank_where(times, (count < earliest) | (count > latest))
    return pl.DataFrame([times.alias("time"), zoned.alias("zoned")])
