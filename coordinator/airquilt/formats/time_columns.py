"""Which columns say when a row starts and ends. Their cells decide, since headings mislead."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from airquilt.formats.aliases import words
from airquilt.formats.dates import ZONE, is_clock, is_date
from airquilt.formats.headings import Head, is_moment, is_number
from airquilt.formats.numbers import is_missing, whole
from airquilt.formats.timeline import ANY_DAY

Kind = Literal["moment", "date", "clock", ""]

_MIDNIGHT = re.compile(r"(?i)(?<=\d)[ T]+(?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?am)$")
_RANGE = re.compile(r"(.*?\d:\d\d(?::\d\d)?)( ?(?:[-–~]|to) ?)(\d.*:\d\d|\d:\d\d)")
_OF_A_PERIOD = re.compile(
    r"date|datum|data|fecha|time|stamp|zeit|uhr|tijd|czas|hour|hora|heure|period[eo]?|interval|measurement|mess|"
    r"sampl(?:e|ing)|reading|utc|gmt|local|\b(?:of|de|di|du|la|the|at|dt|ts)\b| |时间|時間|時刻"
)
_SIDES = {
    "time": re.compile(
        r"start(?:ed|ing)?|begin(?:n|ning)?|from|von|anfang|van|debut|inicio|desde|inizio|od|开始|開始"
    ),
    "end": re.compile(
        r"end(?:e|ed|ing)?|to|until|stop|bis|eind(?:e)?|tot|fin(?:e|al)?|fim|hasta|do|结束|結束|終了"
    ),
}


class Stamp(NamedTuple):
    """Where a time stands: in one column or in parts. `side` is for cells such as `0:00 - 1:00`.

    With `hhmm`, the clock is a number, as 930 for 9:30 and 15 for 0:15.
    """

    date: tuple[int, ...] = ()
    clock: tuple[int, ...] = ()
    side: Literal[1, 3] | None = None
    hhmm: bool = False

    @property
    def columns(self) -> tuple[int, ...]:
        return self.date + self.clock

    def text(self, cells: Sequence[str]) -> str:
        """Of a row's cells under `columns`, and then any `07:00` or day of the month, `-07`, from its heading."""
        parts = [whole(cell.strip(" '")) for cell in cells]
        if self.side and (found := _RANGE.fullmatch(parts[-1])):
            parts[-1] = found[self.side]
        date = parts[: len(self.date)]
        clock = [part for part in parts[len(self.date) :] if not is_missing(part)]
        day = "-".join(part.zfill(2) for part in date) if len(date) > 1 else "".join(date)
        if not clock or re.fullmatch(r"-\d\d", clock[0]):
            return day + "".join(clock)
        if self.hhmm and clock[0].isdigit():
            clock = [clock[0][:-2] or "0", clock[0][-2:]]
        time = ":".join(part.zfill(2) for part in clock) if len(clock) > 1 else clock[0]
        return f"{_MIDNIGHT.sub('', day) or ANY_DAY} {time}"


class Times(NamedTuple):
    """With `ending`, `stamp` marks the end of each period, and there is no `end`."""

    stamp: Stamp
    end: Stamp | None
    ending: bool
    has_clock: bool
    others: set[int]  # Further columns of times, which are no measurements.


def side_of_period(heading: str) -> str | None:
    """`time` for a heading such as `period_from`, and `end` for one such as `Einddatumtijd`."""
    rest = _OF_A_PERIOD.sub("", words(heading))
    return next((role for role, pattern in _SIDES.items() if pattern.fullmatch(rest)), None)


def holds_times(cells: list[str]) -> bool:
    return bool(_kind(cells, named=False))


def _is_range(cells: list[str]) -> bool:
    found = [match for cell in cells if (match := _RANGE.fullmatch(cell))]
    # Without spaces, and with few different ends, the second part is an offset from UTC.
    return 2 * len(found) > len(cells) and (found[0][2] != "-" or len({match[3] for match in found}) > 2)


def _is_hhmm(cells: list[str]) -> bool:
    fits = all(re.fullmatch(r"(?:[01]\d|2[0-3])[0-5]\d|2400", cell.zfill(4)) for cell in cells)
    return fits and any(len(cell) > 2 for cell in cells)


def _kind(cells: list[str], *, named: bool) -> Kind:
    if named and _is_hhmm(cells):
        return "clock"
    if _is_range(cells):
        cells = [_RANGE.sub(r"\1", cell) for cell in cells]
    kinds = Counter[Kind]()
    for cell in cells[:30]:
        if is_date(cell) if named else is_moment(cell):
            timed = len(cell) > 8 if cell.isdigit() else re.search(r"\d:\d|T\d|\d \d+[.h]\d|^\d{5}[.,]", cell)
            kinds["moment" if timed and not _MIDNIGHT.search(cell) else "date"] += 1
        else:
            kinds["clock" if is_clock(cell) and (named or ":" in cell) else ""] += 1
    if 2 * kinds[""] >= kinds.total():
        return ""
    return "moment" if kinds["moment"] else "date" if kinds["date"] else "clock"


class _Chooser:
    def __init__(self, head: Head, named: Mapping[str, list[int]], free: Sequence[int]) -> None:
        self._head, self._named = head, named
        every = {at for columns in named.values() for at in columns}
        self.kinds = {at: _kind(self._filled(at), named=at in every) for at in (*every, *free)}
        self.unnamed = [at for at in free if self.kinds[at] and at not in every]

    def _filled(self, column: int) -> list[str]:
        return [whole(cell.strip("'")) for cell in self._head.filled(column)]

    def _in_utc(self, column: int) -> bool:
        return bool(ZONE.search(self._head.headings[column]))

    def _doubt(self, column: int) -> tuple[bool, bool, bool]:
        """Where a file has both local time and UTC, UTC leaves less room for doubt."""
        local = "local" in self._head.headings[column].casefold()
        return not self._in_utc(column), local, self.kinds[column] != "moment"

    def stamp(self, columns: list[int], clocks: list[int]) -> Stamp:
        """The best date among `columns`, with its clock if it has none of its own."""
        date = sorted((at for at in columns if self.kinds[at] in ("moment", "date")), key=self._doubt)[:1]
        if date and self.kinds[date[0]] == "moment":
            return self._sided(Stamp((*date,)))
        return self._sided(Stamp((*date,), self.clock(clocks, in_utc=any(map(self._in_utc, date)))))

    def in_parts(self) -> Stamp:
        parts = [self._named[part][0] for part in ("year", "month", "day") if self._named[part]]
        if len(parts) < 3:
            return Stamp()
        return self._sided(
            Stamp((*parts,), self.clock(self._named["time"] + self._named["hour"], in_utc=False))
        )

    def clock(self, columns: list[int], *, in_utc: bool) -> tuple[int, ...]:
        def doubt(at: int) -> tuple[bool, bool, bool]:
            return not self._filled(at), self._in_utc(at) != in_utc, ":" not in "".join(self._filled(at))

        clocks = [at for at in columns if self.kinds[at] == "clock" or not self._filled(at)]
        clock = sorted(clocks, key=doubt)[:1]
        if clock and clock[0] in self._named["hour"] and all(map(is_number, self._filled(clock[0]))):
            clock += self._named["minute"][:1] and self._named["minute"][:1] + self._named["second"][:1]
        return tuple(clock)

    def _sided(self, stamp: Stamp) -> Stamp:
        if len(stamp.clock) == 1 and (
            _is_hhmm(self._filled(*stamp.clock)) or "hhmm" in self._head.headings[stamp.clock[0]].casefold()
        ):
            stamp = stamp._replace(hhmm=True)
        return (
            stamp._replace(side=1) if stamp.columns and _is_range(self._filled(stamp.columns[-1])) else stamp
        )

    def has_clock(self, stamp: Stamp) -> bool:
        return any(self.kinds[at] == "moment" for at in stamp.date) or any(map(self.kinds.get, stamp.clock))


def find_times(head: Head, named: Mapping[str, list[int]], free: Sequence[int]) -> Times | None:
    """`named` has the columns that bear each time role's headings, and `free` those that have no role yet."""
    chooser = _Chooser(head, named, free)
    starts = named["time"] + named["day"] + named["month"] + named["hour"]
    start, end = chooser.stamp(starts, starts), chooser.stamp(named["end"], named["end"])
    if not start.date:
        start = chooser.in_parts()
    if not start.date and not end.date:
        start = chooser.stamp(chooser.unnamed, starts + chooser.unnamed)
    if start.date and not end.columns and not chooser.has_clock(start):
        start = start._replace(clock=chooser.clock(chooser.unnamed, in_utc=False) or start.clock)
    if not start.date and not end.date and named["year"] and starts and starts == named["month"]:
        start = Stamp((named["year"][0], named["month"][0]))
    if not start.date and not end.date:
        if not (starts or named["end"]):
            return None
        start = Stamp((*(starts or named["end"])[:1],))  # Reading it shows what is wrong with its cells.
    others = {at for columns in named.values() for at in columns} | set(chooser.unnamed)
    if not start.date or (end.clock and not end.date and not chooser.has_clock(start)):
        end = end._replace(date=end.date or start.date)
        if chooser.has_clock(end) or not start.date:
            return Times(end, None, True, chooser.has_clock(end), others)
    if start.side:
        end = Stamp((), start.columns[-1:], 3) if start.clock else start._replace(side=3)
    stated = start.side or any(chooser.kinds[at] for at in end.columns)
    return Times(start, end if stated else None, False, chooser.has_clock(start), others)
