"""Times as the store keeps them: UTC text with milliseconds, which sorts in time order."""

import time
from datetime import UTC, datetime
from functools import cache

from graphstore.errors import InvalidInput, quote


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime | str) -> str:
    """The stored form of a datetime or an ISO 8601 text. Without an offset it is local time."""
    try:
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return parsed.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (ValueError, OverflowError, AttributeError):
        raise InvalidInput(
            f"{quote(str(moment))} is not a time; write it as 2026-02-01 or 2026-02-01T09:00Z."
        ) from None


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
