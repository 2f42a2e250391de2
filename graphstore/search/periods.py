"""Times that a text names in words: "yesterday", "last week", "in May 2023", "2023-05-08"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from graphstore import times

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
# These are compiled when first used, which most searches never do.
_DATE = (
    rf"(?<![^\W_])(?:({_YEAR})-(\d\d)(?:-(\d\d))?(?!\d)"
    rf"|(?:{_DAY} (?:of )?)?({_MONTH})\.?(?: {_DAY})?(?:, ?| | of )({_YEAR})\b)"
)
_VAGUE_DATE = rf"\b(?:in|during) (?:({_YEAR})|({_MONTH}))\b"
_RELATIVE = (
    r"\b(?:(today|yesterday)|(this|last|past) (?:(\d{1,3}) )?(day|week|month|year)s?"
    r"|(\d{1,3}|an?) (day|week|month|year)s? ago)\b"
)
_LATEST = r"\b(?:most recent(?:ly)?|recent|latest|newest|last)\b"
_TIME_WORD = (
    rf"\b(?:{_YEAR}|\d:\d\d|ago|last|next|recently|tonight|tomorrow|(?:week|month|year)s?|weekend"
    r"|(?:yester|to|mon|tues|wednes|thurs|fri|satur|sun)days?)\b"
)
_CUES = re.compile(
    r"\d{4}|day|week|month|year|recent|latest|newest|last"
    rf"|(?:in|during) (?:{'|'.join(name[:3] for name in _MONTHS)})"
)
_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}


class Period(NamedTuple):
    """Days of the local calendar, both included."""

    first: date
    last: date

    def stamps(self) -> tuple[str, str]:
        return (
            times.stamp(datetime.combine(self.first, time.min)),
            times.stamp(datetime.combine(self.last, time.max)),
        )

    def overlaps(self, other: "Period") -> bool:
        return self.first <= other.last and other.first <= self.last


class When(NamedTuple):
    """What a query says about time, and the places in it of words that say only that."""

    period: Period | None = None
    latest: bool = False
    span: tuple[int, int] = (0, 0)


def asked_in(query: str) -> When:
    text = query.encode("ascii", "replace").decode().lower()  # Every character keeps its place.
    if not _CUES.search(text):
        return When()
    today = date.today()
    for match, period in _dates(text):
        return When(period, span=match.span())
    if found := re.search(_RELATIVE, text):
        return When(_relative(found, today), span=found.span())
    if found := re.search(_VAGUE_DATE, text):
        if found[1]:
            return When(_year(int(found[1])), span=found.span())
        month = _month_number(found[2])
        return When(_month(today.year - (month > today.month), month), span=found.span())
    if found := re.search(_LATEST, text):
        return When(latest=True, span=found.span())
    return When()


def asks_when(query: str) -> bool:
    text = query.lstrip().lower()
    return text.startswith(("when ", "how long ", "what date ", "what year ", "which year "))


def says_when(lowered: str) -> bool:
    return re.search(_TIME_WORD, lowered) is not None


def stated_in(text: str) -> list[Period]:
    """The dates that a stored text gives."""
    return [period for _, period in _dates(text.lower())]


def _dates(text: str) -> Iterator[tuple[re.Match[str], Period]]:
    for match in re.finditer(_DATE, text) if re.search(_YEAR, text) else ():
        iso_year, iso_month, iso_day, day_before, month_name, day_after, year = match.groups()
        month = int(iso_month) if iso_month else _month_number(month_name)
        with suppress(ValueError):  # Not every pair of numbers is a date.
            if day := iso_day or day_before or day_after:
                exact = date(int(iso_year or year), month, int(day))
                yield match, Period(exact, exact)
            else:
                yield match, _month(int(iso_year or year), month)


def _relative(match: re.Match[str], today: date) -> Period:
    named_day, which, number, unit, ago, ago_unit = match.groups()
    if named_day:
        day = today - timedelta(named_day == "yesterday")
        return Period(day, day)
    if ago:
        days = _DAYS[ago_unit]
        middle = today - timedelta(min(days * (int(ago) if ago.isdigit() else 1), 18_000))
        return Period(middle - timedelta(days // 2), middle + timedelta(days // 2))
    if number or which == "past":
        return Period(today - timedelta(min(_DAYS[unit] * int(number or 1), 18_000)), today)
    current = _around(today, unit)
    if which == "this":
        return current
    # People mean the week before this one, or else the seven days up to now.
    previous = _around(current.first - timedelta(1), unit)
    return Period(previous.first, max(previous.last, today - timedelta(_DAYS[unit] // 3)))


def _around(day: date, unit: str) -> Period:
    if unit == "week":
        monday = day - timedelta(day.weekday())
        return Period(monday, monday + timedelta(6))
    if unit == "day":
        return Period(day, day)
    return _month(day.year, day.month) if unit == "month" else _year(day.year)


def _month(year: int, month: int) -> Period:
    return Period(date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - timedelta(1))


def _year(year: int) -> Period:
    return Period(date(year, 1, 1), date(year, 12, 31))


def _month_number(name: str) -> int:
    return next(number for number, month in enumerate(_MONTHS, 1) if month.startswith(name))
