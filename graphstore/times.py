"""Times as the store keeps them: UTC text with milliseconds, which sorts in time order."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from functools import cache

from graphstore.errors import InvalidInput, quote

Expiry = date | timedelta | str
"""A time, or how long from now: a timedelta, or a text such as 12h, 30d or 2w."""

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def now() -> str:
    return stamp(datetime.now(UTC))


def ago(span: timedelta) -> str:
    return stamp(datetime.fromisoformat(now()) - span)


def stamp(moment: datetime | str) -> str:
    """The stored form of a datetime or an ISO 8601 text. Without an offset it is local time."""
    try:
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return _in_utc(parsed).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (ValueError, OverflowError, AttributeError):
        raise InvalidInput(
            f"{quote(str(moment))} is not a time; write it as 2026-02-01 or 2026-02-01T09:00Z."
        ) from None


def moment(given: date | str, time_of_day: clock) -> str:
    """The stored form of a time. A bare date is taken at the time of day given."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = date.fromisoformat(given)
    if isinstance(given, date) and not isinstance(given, datetime):
        given = datetime.combine(given, time_of_day)
    return stamp(given)


def expiry(given: Expiry) -> str:
    """The stored form. A bare date is the start of that day."""
    try:
        if isinstance(given, str) and (span := re.fullmatch("([0-9]+) ?([hdw])", given)):
            given = timedelta(**{_UNITS[span[2]]: int(span[1])})
        if isinstance(given, timedelta):
            return ago(-given)
        return stamp(str(given))
    except (InvalidInput, OverflowError, ValueError):
        raise InvalidInput(
            f"{quote(str(given))} is no time to expire at; write it as 2026-02-01, 12h, 30d or 2w."
        ) from None


def found_in(value: object) -> str | None:
    """The stored form of a time that another program wrote, if it is one. By default it is UTC."""
    if not (isinstance(value, str) and re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", value)):
        return None
    try:
        parsed = datetime.fromisoformat(value.strip().upper().removesuffix(" UTC"))
        return stamp(parsed.replace(tzinfo=parsed.tzinfo or UTC))
    except ValueError:
        return None


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OSError:  # Windows knows local time only from 1970 to 3000.
        same_day_of_a_leap_year = moment.replace(year=1972).astimezone()
        return moment.replace(tzinfo=same_day_of_a_leap_year.tzinfo).astimezone(UTC)


@cache
def local_zone() -> str:
    """This machine's IANA time zone, or UTC if it has none that can be named."""
    if time.tzname == ("UTC", "UTC"):
        return "UTC"  # Its usual name, where tzlocal would say Etc/UTC.
    import tzlocal  # Only a write needs it.

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        return "UTC"
