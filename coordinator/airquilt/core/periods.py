"""A stretch of time, which is what every reader and every change names."""

from typing import NamedTuple, Self

from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS, parse_time
from airquilt_agent.protocol.errors import InputError

FIRST_YEAR, LAST_YEAR = 1900, 2999


class Period(NamedTuple):
    """From `start_ms` up to, but not including, `end_ms`. Hours and days are UTC's, counted from 1970."""

    start_ms: int = ALWAYS_MS
    end_ms: int = FOREVER_MS

    @classmethod
    def of_hours(cls, first: int, last: int) -> Self:
        return cls(first * HOUR_MS, (last + 1) * HOUR_MS)

    @classmethod
    def of_days(cls, first: int, last: int) -> Self:
        return cls(first * DAY_MS, (last + 1) * DAY_MS)

    @classmethod
    def of_year(cls, year: int, zone: str) -> Self:
        return cls(*(parse_time(f"{each:04}-01-01", zone) for each in (year, year + 1)))

    @property
    def hours(self) -> range:
        """Those that it touches."""
        return range(self.start_ms // HOUR_MS, -(-self.end_ms // HOUR_MS))

    @property
    def days(self) -> range:
        """Those that it touches."""
        return range(self.start_ms // DAY_MS, -(-self.end_ms // DAY_MS))


ALWAYS = Period()


def asked_period(year: int | None, start: str | None, end: str | None, zone: str) -> Period | None:
    """Return None if nothing was asked. A time with no offset is in `zone`, and either end may be open."""
    if not (start or end):
        return None if year is None else Period.of_year(year, zone)
    if year is not None:
        raise InputError("give either a year, or a start and an end, but not both")
    period = Period(
        parse_time(start, zone) if start else ALWAYS_MS, parse_time(end, zone) if end else FOREVER_MS
    )
    if period.start_ms == period.end_ms:
        raise InputError(
            "the period ends where it starts; its end is not included, so give the next day or hour"
        )
    if period.start_ms > period.end_ms:
        raise InputError("the period ends before it starts; check its two times")
    return period
