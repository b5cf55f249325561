"""Which nights a schedule owes."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from crowdmatch.errors import InputError
from crowdmatch.store.home import Home


def next_firing(cron: str, now: datetime, timezone: str) -> datetime:
    return _firing(cron, now, timezone, reverse=False)


def last_firing(cron: str, now: datetime, timezone: str) -> datetime:
    return _firing(cron, now, timezone, reverse=True)


def _firing(cron: str, now: datetime, timezone: str, *, reverse: bool) -> datetime:
    try:
        if len(cron.split()) == 5:
            return next(CronSim(cron, now.astimezone(ZoneInfo(timezone)), reverse=reverse))
    except (CronSimError, StopIteration):
        pass
    raise InputError(f"--cron cannot be {cron!r}: it should be five fields, such as '30 2 * * *'.")


def night_due(firing: datetime, timezone: str) -> date:
    """The last day that had ended by then."""
    return firing.astimezone(ZoneInfo(timezone)).date() - timedelta(days=1)


def nights_owed(home: Home, due: date) -> tuple[date, date]:
    """The first and last night to run: all that follow the last whole one before `due`."""
    earlier = home.whole_nights([night for night in home.nights() if night < due][-1:])
    if not earlier:
        return due, due
    # A night that was run by hand before its day was over has yet to see the rest of that day.
    was_early = earlier[0].published_at < earlier[0].ends_at
    return earlier[0].date + timedelta(days=0 if was_early else 1), due
