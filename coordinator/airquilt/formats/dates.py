"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airquilt.formats.table import BadCell
from airquilt_agent.protocol.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_OFFSET = r"(?:utc|gmt|z)? ?(?:([+-])(\d\d?)(?::?(\d\d))?)?"
_STAMP = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<date>\d{8}|(?:\d{1,4}|[a-z]{3,9})(?:[-/., ]+(?:\d{1,4}|[a-z]{3,9})){2})"
    r"(?:(?:t|,? |_| at )(?P<clock>\d.*))?"
)
_NUMERIC_STAMP = re.compile(r"(?P<date>\d+[-/.]\d+[-/.]\d+) (?P<clock>[\d:]+)")  # Needs no tidying.
_COMPACT = re.compile(r"\d+(?:[.,]\d+)?|\d{8}t\d{4,6}z?")
_CLOCK = re.compile(r"(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)? ?(.*)")
# Stricter than `fromisoformat`, which takes 18.30 for a moment after 18:00.
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ](?:[01]\d|2[0-3]):\d\d(?![.,]))")


class _Stamp(NamedTuple):
    """`days` has the day meant under each of ORDERS that fits."""

    days: dict[str, datetime]
    elapsed: timedelta
    zone: tzinfo | None


def fixed_offset(text: str) -> tzinfo | None:
    """The zone that `Z`, `UTC+8` or `-03:30` stands for."""
    found = re.fullmatch(_OFFSET, text.strip().casefold())
    if not text.strip() or not found or int(found[2] or 0) > 14 or int(found[3] or 0) > 59:
        return None
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def parse_zone(text: str) -> tzinfo:
    """A zone by name, such as Europe/Madrid, or a fixed offset."""
    try:
        return fixed_offset(text) or ZoneInfo(text.strip())
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"{text!r} is not a time zone; give --timezone a name like Europe/Madrid, UTC or +08:00"
        ) from None


@lru_cache(maxsize=4096)
def _days(date: str) -> dict[str, datetime]:
    """The day meant, under each order of day, month and year that makes sense of it."""
    parts = [date[:4], date[4:6], date[6:]] if date.isdigit() else re.split(r"[-/., ]+", date)
    orders: tuple[str, ...] = ORDERS
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = ("ymd",)
    elif re.fullmatch(r"\d+\.\d+\.\d{4}", date) or re.fullmatch(r"\d+[- ][a-z]+[- ]\d+", date):
        orders = ("dmy",)
    days = {}
    for order in orders:
        year, month, day = (parts[order.index(part)] for part in "ymd")
        named = [number for number, name in enumerate(_MONTHS, 1) if name.startswith(month)]
        if len(year) == 2:
            year = ("20" if year < "70" else "19") + year
        try:
            if len(year) == 4 and year < "9999" and len(day) <= 2:
                days[order] = datetime(int(year), named[0] if named else int(month), int(day))  # noqa: DTZ001
        except ValueError:
            continue
    # What can be read in only one way by its form holds whatever the file's order is.
    settled = len(orders) == 1 or (len(days) == 1 and re.search("[a-z]", date))
    return dict.fromkeys(ORDERS, *days.values()) if days and settled else days


@lru_cache(maxsize=1 << 17)
def _time_of_day(clock: str) -> tuple[timedelta, tzinfo | None] | None:
    found = _CLOCK.fullmatch(clock)
    if not found:
        return None
    hour, minute, second = int(found[1]), int(found[2] or 0), float((found[3] or "0").replace(",", "."))
    zone = fixed_offset(found[5])
    if minute > 59 or second >= 61 or hour > (12 if found[4] else 24) or (found[5] and not zone):
        return None
    if found[4]:
        hour = hour % 12 + 12 * (found[4] == "p")
    return timedelta(hours=hour, minutes=minute, seconds=second), zone


def _from_compact(text: str) -> datetime | None:
    if "t" in text:
        return datetime.fromisoformat(text.upper())
    whole = len(text.partition(".")[0])
    if whole in (10, 12, 14) and text.isdigit() and "1900" < text[:4] < "2100":
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    if whole in (9, 10, 12, 13):  # Seconds or milliseconds since 1970.
        return datetime.fromtimestamp(float(text) / (1000 if whole > 10 else 1), UTC)
    if whole == 5:  # A spreadsheet's count of days.
        return datetime.fromisoformat("1899-12-30") + timedelta(seconds=round(float(text) * 86400))
    return None


def _parse(cell: str) -> _Stamp | None:
    if not (found := _NUMERIC_STAMP.fullmatch(cell)):
        text = " ".join(cell.casefold().split()).removeprefix("'")
        with suppress(ValueError, OverflowError):
            if _COMPACT.fullmatch(text) and (moment := _from_compact(text.replace(",", "."))):
                return _Stamp(dict.fromkeys(ORDERS, moment), timedelta(), None)
        text = re.sub(r"^\d{4}-\d\d$", r"\g<0>-01", text)
        found = _STAMP.fullmatch(re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    if found and (days := _days(found["date"])) and (clock := _time_of_day(found["clock"] or "0")):
        return _Stamp(days, *clock)
    return None


def _span(stamps: list[_Stamp], order: str) -> timedelta:
    days = {stamp.days[order] for stamp in stamps}
    return max(days) - min(days)


class Dates:
    """Reads the stamps of one file, all with the same order of day, month and year. `usual` is its publisher's."""

    def __init__(self, order: str | None, *, usual: str | None = None, allow_24: bool) -> None:
        if order not in (None, *ORDERS):
            raise InputError(f"--dates cannot be {order!r}; use {', '.join(ORDERS)}")
        self._orders = [order] if order else list(ORDERS)
        self._usual = usual
        self._allow_24 = allow_24

    def read(self, cells: list[str]) -> list[datetime]:
        """The moments meant, naive where no zone is written."""
        if all(map(_ISO.match, cells)):
            with suppress(ValueError):
                return list(map(datetime.fromisoformat, cells))
        stamps = list(map(self._stamp, cells))
        order = self._settle_order(cells, stamps)
        return [
            (days[order].replace(tzinfo=zone) if zone else days[order]) + elapsed
            for days, elapsed, zone in stamps
        ]

    def _stamp(self, cell: str) -> _Stamp:
        stamp = _parse(cell)
        if stamp is None:
            raise BadCell(cell, "is not a date and time; write it like 2024-03-31T14:00:00Z")
        if stamp.elapsed.days and not self._allow_24:
            raise BadCell(
                cell, "suggests that times mark the ends of periods; pass --stamps end or --stamps start"
            )
        if len(stamp.days) < len(ORDERS):
            if not (fitting := [order for order in self._orders if order in stamp.days]):
                raise BadCell(
                    cell, f"does not fit the order of the other dates ({self._orders[0]}); correct it"
                )
            self._orders = fitting
        return stamp

    def _settle_order(self, cells: list[str], stamps: list[_Stamp]) -> str:
        if {"dmy", "ymd"} <= set(self._orders):
            # With two-digit years, a first field that moves more than the last is the day.
            years = {order: len({stamp.days[order].year for stamp in stamps}) for order in ("dmy", "ymd")}
            if years["ymd"] > years["dmy"]:
                self._orders.remove("ymd")
        if len(self._orders) > 1 and self._usual in self._orders:
            spans = {order: _span(stamps, order) for order in self._orders}
            # A spreadsheet may have rewritten the dates, which shows as a month's jump from each day to the next.
            if spans[self._usual] <= 20 * min(spans.values()):
                self._orders = [self._usual]
        if len(self._orders) > 1:
            for cell, (days, _, _) in zip(cells, stamps, strict=True):
                if len(set(map(days.get, self._orders))) > 1:
                    choices = (f"--dates {order} for {days[order]:%d %B %Y}" for order in self._orders)
                    raise BadCell(cell, f"can be read in more than one way; pass {' or '.join(choices)}")
        return self._orders[0]
