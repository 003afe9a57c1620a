"""The period that an operator asks for, as a year or by its ends."""

from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, parse_time
from airquilt_agent.protocol.errors import InputError

FIRST_YEAR, LAST_YEAR = 1900, 2999


def asked_period(year: int | None, start: str | None, end: str | None, zone: str) -> Period | None:
    """None if nothing was asked. A year, and a time with no offset, are those of `zone`. An end may be open."""
    if year is not None:
        if start or end:
            raise InputError("give either a year, or a start and an end, but not both")
        start, end = f"{year:04}-01-01", f"{year + 1:04}-01-01"
    if not (start or end):
        return None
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
