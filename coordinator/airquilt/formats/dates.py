"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airquilt.core.questions import Question, Refusal
from airquilt.formats.aliases import words
from airquilt.formats.cells import BadCell

ORDERS = ("dmy", "mdy", "ymd")

ZONE_HINT = "with a name like Europe/Madrid, UTC or +08:00"

_MONTHS = [
    words(names).split()
    for names in (
        "january januar jänner janvier enero gennaio janeiro januari styczeń",
        "february februar février febrero febbraio fevereiro februari luty",
        "march märz mrz mars marzo março maart mrt marzec",
        "april avril abril aprile kwiecień",
        "may mai mayo maggio maio mei maj",
        "june juni juin junio giugno junho czerwiec",
        "july juli juillet julio luglio julho lipiec",
        "august août agosto augustus sierpień",
        "september septembre septiembre settembre setembro wrzesień",
        "october oktober octobre octubre ottobre outubro październik",
        "november novembre noviembre novembro listopad",
        "december dezember décembre diciembre dicembre dezembro grudzień",
    )
]
# Hours from UTC. Others, such as CST, IST and BST, mean different things in different countries.
_EUROPE = {"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3}
_ELSEWHERE = {"jst": 9, "kst": 9, "aest": 10, "aedt": 11, "edt": -4, "mst": -7, "mdt": -6, "pdt": -7}
_ALSO_WORDS = {"wet": 0, "west": 1, "est": -5}
_ABBREVIATIONS = _EUROPE | _ELSEWHERE | _ALSO_WORDS
ZONE = re.compile(
    rf"(?i)(?:utc|gmt)(?: ?[+-]\d[\d:]*)?|(?<![a-z])(?:{'|'.join(_EUROPE | _ELSEWHERE)})(?![a-z])"
)
# These would be ordinary words in any heading but that of a time.
_ZONE_OF_TIMES = re.compile(
    rf"{ZONE.pattern}|(?<!\d)[+-]\d\d:?\d\d\b|"
    r"(?<![a-z])(?:(?:[abcehikmp]|a[cekw]|nz|sa)[sd]t|wet|west|msk|sgt|hkt|ict|brt)(?![a-z])"
)
_ZONE_NAME = re.compile(
    r"(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
)
_OFFSET = r"(?:utc|gmt|z)? ?(?:([+-])(\d\d?)(?::?(\d\d))?)?(?: utc)?"
_PART = r"(?:\d{1,4}|[^\W\d_]{3,11})"
_STAMP = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<date>\d{{8}}|{_PART}(?:[-/., ]+{_PART}){{2}})\.?"
    r"(?:(?:t|,? |_| at )(?P<clock>\d.*))?"
)
_TIDYING = [
    (re.compile(pattern), tidy)
    for pattern, tidy in (
        (r" \([a-z ]+\)$", ""),  # JavaScript adds the zone's name.
        (r"^(\w{3} \w{3} \d+) (\d+:\d\d:\d\d(?: \w+)?) (\d{4})$", r"\1 \3 \2"),  # As `date` prints it.
        (r"^\d{4}-\d\d$", r"\g<0>-01"),
        (r"^(\d{8}|\d+[-/.]\d+[-/.]\d+)[ _t](\d\d)(\d\d)$", r"\1 \2:\3"),
        (r"(?<=\d)(st|nd|rd|th)\b| de(?= )", ""),
        (r"^(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일] ?", r"\1-\2-\3 "),
        (r"(?:上午|午前|오전) ?(.*)", r"\1 am"),
        (r"(?:下午|午後|오후) ?(.*)", r"\1 pm"),
        (r"(?<=\d\.) (?=\d+\.|\d{4}\b)|(?<=\b[ap]\.) (?=m)|[时時] ?$| uhr$| $", ""),
    )
]
_NUMERIC_STAMP = re.compile(r"(?P<date>\d+[-/.]\d+[-/.]\d+) (?P<clock>[\d:]+)")  # Needs no tidying.
_COMPACT = re.compile(r"\d+(?:[.,]\d+)?|\d{8}t\d{4,6}z?")
_CLOCK = re.compile(r"(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)? ?(.*)")
# Stricter than `fromisoformat`, which takes 18.30 for a moment after 18:00.
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ](?:[01]\d|2[0-3]):\d\d(?![.,]))")


class _Stamp(NamedTuple):
    """`days` has the day meant under each of ORDERS that fits."""

    days: dict[str, datetime]
    elapsed: timedelta
    zone: tzinfo | str | None  # Text is an abbreviation.


def fixed_offset(text: str) -> tzinfo | None:
    """The zone that `Z`, `UTC+8` or `-03:30` stands for."""
    if (hours := _ABBREVIATIONS.get(text.strip().casefold())) is not None:
        return timezone(timedelta(hours=hours))
    found = re.fullmatch(_OFFSET, text.strip().casefold())
    if not text.strip() or not found or int(found[2] or 0) > 14 or int(found[3] or 0) > 59:
        return None
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def parse_zone(text: str) -> tzinfo:
    """A zone by name, such as Europe/Madrid, or a fixed offset."""
    try:
        # As names of zones, CET and EET have summer time.
        return (
            ZoneInfo(text) if text in ("CET", "EET", "WET") else fixed_offset(text) or ZoneInfo(text.strip())
        )
    except (KeyError, ValueError, OSError):
        raise Refusal(Question(f"{text!r} is not a time zone", "timezone", ZONE_HINT)) from None


def zone_in(headings: str) -> str:
    """The zone that the headings of a time state. A pair such as CET/CEST says only that the clocks change."""
    found = {*_ZONE_NAME.findall(headings)} or {*_ZONE_OF_TIMES.findall(headings.upper())}
    return found.pop() if len(found) == 1 else ""


@lru_cache(maxsize=4096)
def _days(date: str) -> dict[str, datetime]:
    """The day meant, under each order of day, month and year that makes sense of it."""
    parts = [date[:4], date[4:6], date[6:]] if date.isdigit() else re.split(r"[-/., ]+", date)
    orders: tuple[str, ...] = ORDERS
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = ("ymd",)
    elif re.fullmatch(r"\d+\.\d+\.\d{4}", date) or re.fullmatch(r"\d+[-. ]+[^\W\d]+[-. ]+\d+", date):
        orders = ("dmy",)
    days = {}
    for order in orders:
        year, month, day = (parts[order.index(part)] for part in "ymd")
        named = [at for at, names in enumerate(_MONTHS, 1) if any(n.startswith(words(month)) for n in names)]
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
def _time_of_day(clock: str) -> tuple[timedelta, tzinfo | str | None] | None:
    found = _CLOCK.fullmatch(clock)
    if not found:
        return None
    hour, minute, second = int(found[1]), int(found[2] or 0), float((found[3] or "0").replace(",", "."))
    named = re.fullmatch(r"(?!gmt)[a-z]{2,4}[tz]|msk", found[5])
    zone = found[5] if named else fixed_offset(found[5])
    if minute > 59 or second >= 61 or hour > (12 if found[4] else 24) or (found[5] and not zone):
        return None
    if found[4]:
        hour = hour % 12 + 12 * (found[4] == "p")
    return timedelta(hours=hour, minutes=minute, seconds=second), zone


def _in_digits(text: str) -> _Stamp | None:
    """As 2024031418, with or without its minutes and seconds."""
    if len(text) in (10, 12, 14) and text.isdigit() and "1900" < text[:4] < "2100":
        days, clock = _days(text[:8]), _time_of_day(":".join(re.findall("..", text[8:])))
        return _Stamp(days, *clock) if days and clock else None
    return None


def _from_compact(text: str) -> datetime | None:
    if "t" in text:
        return datetime.fromisoformat(text.upper())
    whole = len(text.partition(".")[0])
    if whole in (
        9,
        10,
        12,
        13,
        16,
        19,
    ):  # Seconds since 1970, or their thousandths, millionths or billionths.
        return datetime.fromtimestamp(round(float(text) / 1000 ** ((whole - 8) // 3), 3), UTC)
    if whole == 5:  # A spreadsheet's count of days.
        return datetime.fromisoformat("1899-12-30") + timedelta(seconds=round(float(text) * 86400))
    return None


def _parse(cell: str, *, unix: bool | None = None) -> _Stamp | None:
    """`unix` says whether ten digits are Unix seconds or a date and hour. None takes whichever fits."""
    if not (found := _NUMERIC_STAMP.fullmatch(cell)):
        text = " ".join(cell.casefold().split()).strip("'")
        if not unix and (
            (stamp := _in_digits(text)) or (unix is False and len(text) in (10, 12) and text.isdigit())
        ):
            return stamp
        with suppress(ValueError, OverflowError):
            if _COMPACT.fullmatch(text) and (moment := _from_compact(text.replace(",", "."))):
                return _Stamp(dict.fromkeys(ORDERS, moment), timedelta(), None)
        if not (found := _STAMP.fullmatch(text)) or not _time_of_day(found["clock"] or "0") or ". " in text:
            for pattern, tidy in _TIDYING:
                text = pattern.sub(tidy, text)
            found = _STAMP.fullmatch(text)
    if found and (days := _days(found["date"])) and (clock := _time_of_day(found["clock"] or "0")):
        return _Stamp(days, *clock)
    return None


def is_date(cell: str) -> bool:
    return 4 < len(cell) < 90 and any(map(str.isdigit, cell)) and _parse(cell) is not None


def has_zone(cell: str) -> bool:
    return bool((stamp := _parse(cell)) and (stamp.zone or any(day.tzinfo for day in stamp.days.values())))


def is_clock(cell: str) -> bool:
    return _time_of_day(re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(cell.casefold().split())[:40])) is not None


def _span(stamps: list[_Stamp], order: str) -> timedelta:
    days = {stamp.days[order] for stamp in stamps}
    return max(days) - min(days)


class Dates:
    """Reads the stamps of one file, all with the same order of day, month and year. `usual` is its publisher's."""

    def __init__(
        self, order: str | None, *, usual: str | None = None, allow_24: bool, zone: tzinfo | None = None
    ) -> None:
        self._orders = [order] if order else list(ORDERS)
        self._usual, self._zone = usual, zone
        self._allow_24 = allow_24
        self._unix: bool | None = None
        self._abbreviation = ""  # The one that a fixed offset was taken to explain.

    def read(self, cells: list[str], *, ends: bool = False) -> list[datetime]:
        """The moments meant, naive where no zone is written."""
        if all(map(_ISO.match, cells)):
            with suppress(ValueError):
                return list(map(datetime.fromisoformat, cells))
        if self._unix is None and (digits := [c for c in cells[:1000] if len(c) in (10, 12) and c.isdigit()]):
            # From 2030 to 2036 Unix seconds start like years, but few of them go on like a date.
            self._unix = 2 * sum(_in_digits(cell) is not None for cell in digits) <= len(digits)
        stamps = [self._stamp(cell, ends=ends) for cell in cells]
        order = self._settle_order(cells, stamps)
        return [
            (days[order].replace(tzinfo=self._zone_of(cell, zone, days[order])) if zone else days[order])
            + elapsed
            for cell, (days, elapsed, zone) in zip(cells, stamps, strict=True)
        ]

    def zone_meant(self, cell: str, written: str, day: datetime) -> tzinfo | None:
        """The zone that a heading or a column states for `cell`, or None if the text is no zone."""
        if re.fullmatch(r"(?i)(?!lst|ldt)[a-z]{2,4}[tz]|msk", written := written.strip()):
            return self._zone_of(cell, written.casefold(), day)
        with suppress(Refusal):
            return parse_zone(f"+{written}" if written[:1].isdigit() else written)
        return None

    def _zone_of(self, cell: str, written: tzinfo | str, day: datetime) -> tzinfo:
        """An abbreviation means what it does in the zone that was given."""
        if not isinstance(written, str):
            return written
        for month in (1, 7) if self._zone else ():
            moment = day.replace(month=month, day=1, tzinfo=self._zone)
            if (moment.tzname() or "").casefold() in (written, f"a{written}"):  # Australia has an EST too.
                return timezone(moment.utcoffset() or timedelta())
        if zone := fixed_offset(written):
            return zone
        if (
            isinstance(self._zone, timezone)
            and self._zone.utcoffset(None)
            and self._abbreviation in ("", written)
        ):
            self._abbreviation = written
            return self._zone
        hint = f"with the name of a zone that has {written.upper()}, in the form Europe/London"
        raise BadCell(
            cell, f"is in {written.upper()}, which is not the same everywhere", "timezone", hint, "+01:00"
        )

    def _stamp(self, cell: str, *, ends: bool) -> _Stamp:
        stamp = _parse(cell, unix=self._unix)
        if stamp is None:
            raise BadCell(cell, "is not a date and time; write it like 2024-03-31T14:00:00Z")
        if stamp.elapsed.days and not (self._allow_24 or ends):
            raise BadCell(
                cell, "suggests that times mark the ends of periods", "stamps", "end or start", "end"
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
                    choices = " or ".join(f"{order} for {days[order]:%d %B %Y}" for order in self._orders)
                    raise BadCell(cell, "can be read in more than one way", "dates", choices, self._orders[0])
        return self._orders[0]
