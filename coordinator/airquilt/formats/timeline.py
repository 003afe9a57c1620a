"""When each row of a file starts, in UTC, and how long it lasts."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from datetime import timedelta, tzinfo
from typing import Any

import numpy as np

from airquilt.analysis.model import Bools, Ints
from airquilt.core.times import DAY_MS, EPOCH, HOUR_MS
from airquilt.formats.cells import BadCell, Column
from airquilt.formats.dates import ZONE_HINT, Dates
from airquilt.formats.layout import MAX_PERIOD_S
from airquilt.formats.numbers import is_missing

ANY_DAY = "2000-01-01"  # For a time of day that stands alone.
YEARS = (1900, 2200)
OWN_PERIOD_GAPS = 8  # With fewer gaps than this, a station's spacing says more about its outages.

_LAST_DAY_COUNTS = "each period includes the day of its end date"
_LAST_DAY_DOES_NOT = "each period ends as the day of its end date begins"

_EPOCH = EPOCH.replace(tzinfo=None)


def _offsets_ms(zone: tzinfo, local_ms: Ints, fold: int) -> Ints:
    moments = (_EPOCH + timedelta(milliseconds=ms) for ms in local_ms.tolist())
    offsets = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for moment in moments)
    return np.array([offset.total_seconds() * 1000 for offset in offsets], np.int64)


def _starts_a_month(stamps: Ints) -> Bools:
    moments = stamps.astype("datetime64[ms]")
    return np.asarray(moments == moments.astype("datetime64[M]"))


def _plain_iso(cells: list[str]) -> tuple[Ints, Bools] | None:
    """Milliseconds and which are local, for the commonest style, which numpy reads several times faster."""
    text = "\n".join(cells) + "\n"
    zone = "Z" if cells[0].endswith("Z") else ""
    with suppress(ValueError):
        if re.fullmatch(
            rf"(?:\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{{1,3}})?)?{zone}\n)*+", text, re.ASCII
        ):
            stamps = np.array(text.split(f"{zone}\n")[:-1], "datetime64[ms]").astype(np.int64)
            return (stamps, np.full(len(cells), not zone)) if len(stamps) == len(cells) else None
    return None


class Clock:
    """Turns one file's stamps into milliseconds since 1970, UTC."""

    def __init__(
        self, zone: tzinfo | None, dates: Dates, *, any_year: bool = False, ending: bool = False
    ) -> None:
        self._any_year, self._ending = any_year, ending
        self._zone = zone
        self._zones_met: set[tzinfo] = set()
        self._last_day_counts: bool | None = None
        self.notes: dict[str, None] = {}
        self._dates = dates
        self._repeated_hours: dict[tuple[str, int], tuple[int, bool]] = {}

    def read(self, cells: Column, stations: Column, filled: Bools, zones: Column, offsets_ms: Ints) -> Ints:
        """`zones` and `offsets_ms` are what the file says of each row. They apply where its stamp has no zone.

        A row that is not `filled` with a value may stand for an hour that the clocks skipped.
        """
        distinct, codes = cells
        stamps, local = self._parsed(distinct)
        for extreme in (int(stamps.argmin()), int(stamps.argmax())):
            year = int(stamps[extreme].astype("datetime64[ms]").astype("datetime64[Y]").astype(int)) + 1970
            if not (self._any_year or YEARS[0] <= year < YEARS[1]):
                raise BadCell(distinct[extreme], f"is outside the years {YEARS[0]} to {YEARS[1]}; correct it")
        if not local.any():
            return np.asarray(stamps[codes])
        if self._ending and len(stamps) > 1 and _starts_a_month(stamps + DAY_MS).all():
            stamps = stamps + DAY_MS
            self.notes[_LAST_DAY_COUNTS] = None
        stamps, local = stamps[codes], local[codes]
        offsets_ms = np.where(local, offsets_ms, 0)
        for code, written in enumerate(zones.distinct):
            if (rows := local & (zones.codes == code)).any():
                first = int(rows.argmax())
                cell, day = cells.cell(first), timedelta(milliseconds=int(stamps[first]))
                stated = self._dates.zone_meant(cell, written, _EPOCH + day)
                if (zone := stated or self._zone) is None:
                    raise BadCell(cell, "has no time zone", "timezone", ZONE_HINT, "UTC")
                self._zones_met.add(zone)
                offsets_ms += self._from_utc_ms(zone, stamps, rows, cells, stations, filled)
        return np.asarray(stamps - offsets_ms)

    def periods(self, starts: Column, ends: Column, series: Ints, *, dated: bool) -> Ints:
        """From each row's start to its end, as the clock shows it; 0 where the row does not say.

        An end that is not `dated` is the next time that the clock shows it.
        """
        stated = np.array([not is_missing(cell.removeprefix(ANY_DAY)) for cell in ends.distinct])
        if not stated.any():
            return np.zeros(len(ends.codes), np.int64)
        stand_in = ends.distinct[stated.argmax()]
        texts = [cell if known else stand_in for cell, known in zip(ends.distinct, stated, strict=True)]
        start_ms, local = (part[starts.codes] for part in self._parsed(starts.distinct))
        periods = self._parsed(texts, ends=True)[0][ends.codes] - start_ms
        periods = np.where(stated[ends.codes], periods if dated else (periods - 1) % DAY_MS + 1, 0)
        periods += np.where(periods % 60_000 >= 59_000, -periods % 60_000, 0)  # As 00:59:59 for 01:00.
        periods += np.where(periods % HOUR_MS == HOUR_MS - 60_000, 60_000, 0)
        known = stated[ends.codes] & (periods >= 0)
        whole_days = not ((start_ms % DAY_MS).any() or (periods % DAY_MS).any())
        if dated and whole_days and local.all() and known.any():
            periods[known] += DAY_MS * self._counts_last_day(start_ms[known], periods[known], series[known])
        odd = np.flatnonzero(local & (np.abs(periods - (usual := int(np.median(periods)))) == HOUR_MS))
        for zone in self._zones_met:
            before, after = (_offsets_ms(zone, start_ms[odd] + step, 0) for step in (-DAY_MS, DAY_MS))
            periods[odd[before != after]] = usual  # The clocks changed.
        if (wrong := (periods < 0) | (periods > MAX_PERIOD_S * 1000)).any():
            raise BadCell(
                ends.cell(int(wrong.argmax())), "is before the row's start, or over a year after; correct it"
            )
        return np.asarray(periods)

    def _counts_last_day(self, start_ms: Ints, period_ms: Ints, series: Ints) -> bool:
        """Whether end dates are inclusive, as in 1 to 31 March. The first rows that show it settle the file."""
        if self._last_day_counts is None:
            starts = (series << 32) + start_ms // DAY_MS
            ends, end_ms = starts + period_ms // DAY_MS, start_ms + period_ms
            months = _starts_a_month(start_ms)
            before_next = np.isin(ends + 1, starts) | (months & _starts_a_month(end_ms + DAY_MS))
            on_next = np.isin(ends, starts) | (months & _starts_a_month(end_ms))
            if not period_ms.all() or (before_next & ~on_next).sum() > on_next.sum():
                self._last_day_counts = True
            elif on_next.any():
                self._last_day_counts = False
        self.notes[_LAST_DAY_COUNTS if self._last_day_counts else _LAST_DAY_DOES_NOT] = None
        return bool(self._last_day_counts)

    def _parsed(self, cells: list[str], *, ends: bool = False) -> tuple[Ints, Bools]:
        if plain := _plain_iso(cells):
            return plain
        moments = self._dates.read(cells, ends=ends)
        seconds = [(moment - (EPOCH if moment.tzinfo else _EPOCH)).total_seconds() for moment in moments]
        local = np.array([moment.tzinfo is None for moment in moments])
        return np.rint(np.array(seconds) * 1000).astype(np.int64), local

    def _from_utc_ms(
        self, zone: tzinfo, stamps: Ints, local: Bools, cells: Column, stations: Column, filled: Bools
    ) -> Ints:
        days, day = np.unique(stamps // DAY_MS * DAY_MS, return_inverse=True)
        at_dawn = _offsets_ms(zone, days, 0)
        offsets = np.where(local, at_dawn[day], 0)
        # Only on the days when the clocks change does each row need a look of its own.
        rows = np.flatnonzero(local & (at_dawn != _offsets_ms(zone, days + DAY_MS, 1))[day])
        before, after = _offsets_ms(zone, stamps[rows], 0), _offsets_ms(zone, stamps[rows], 1)
        if (skipped := (before < after) & filled[rows]).any():
            problem = f"never happened in {zone}, as the clocks went forward"
            hint = "with a fixed offset like +01:00 if the logger ignores summer time"
            raise BadCell(cells.cell(int(rows[skipped.argmax()])), problem, "timezone", hint, "UTC")
        offsets[rows] = before
        onward = 1 if np.sign(np.diff(stamps)).sum() >= 0 else -1
        for row, first, second in zip(*(part[before > after] for part in (rows, before, after)), strict=True):
            # This hour comes twice. A station is in its other pass once its stamps step back.
            key, position = (stations.cell(row), int(stamps[row] // DAY_MS)), onward * int(stamps[row])
            last, turned = self._repeated_hours.get(key, (position - 1, False))
            turned = turned or position <= last
            self._repeated_hours[key] = (position, turned)
            offsets[row] = second if turned == (onward > 0) else first
        return offsets


def _spacing_ms(gaps: Ints) -> int:
    """The step between rows when none is missing, given jitter and a few stray rows."""
    short = np.quantile(gaps, 0.2, method="lower")
    step = float(np.quantile(gaps[(gaps >= 0.75 * short) & (gaps < 1.5 * short)], 0.5, method="lower"))
    on_grid = np.abs(gaps / step - np.rint(gaps / step)) < 0.11
    grid = int(np.gcd.reduce(gaps))
    if on_grid.mean() < 0.8 and grid % HOUR_MS == 0 and not _is_month(step):
        return grid
    # An hour give or take some jitter must not come out as longer than an hour.
    for unit in (DAY_MS, HOUR_MS, 60_000, 1000):
        if abs(step - (whole := round(step / unit) * unit)) <= min(0.03 * step, 0.05 * unit + 2000):
            return whole
    return round(step)


def _is_month(step_ms: float) -> bool:
    return 28 * DAY_MS - HOUR_MS <= step_ms <= 31 * DAY_MS + HOUR_MS


class Periods:
    """Each series' period, settled in the first slab that has enough of its rows."""

    def __init__(self, given_ms: int | None) -> None:
        self._given = given_ms
        self._usual = given_ms
        self._own: dict[Hashable, int] = {}
        self._settled: set[Hashable] = set()

    def study(self, stamps: Mapping[Any, Ints]) -> bool:
        """Learn from series' stamps, each sorted. False if they show no spacing."""
        steps = {series: np.diff(times) for series, times in stamps.items() if series not in self._settled}
        gaps = {series: own[own > 0] for series, own in steps.items()}
        if self._usual is None:
            if not any(map(len, gaps.values())):
                return not gaps
            self._usual = _spacing_ms(np.concatenate(list(gaps.values())))
        for series, own in gaps.items():
            if self._given is None and len(own) > 1:
                self._own[series] = self._own_spacing(own, self._usual)
            self._own.setdefault(series, self._usual)
            if len(own) >= OWN_PERIOD_GAPS:
                self._settled.add(series)
        return True

    @staticmethod
    def _own_spacing(gaps: Ints, usual: int) -> int:
        if (gaps == usual).mean() > 0.5:
            return usual
        own = _spacing_ms(gaps)
        if usual < DAY_MS and not (gaps % DAY_MS).any():  # Daily means among hourly ones, however few.
            return own if _is_month(own) else DAY_MS
        # Longer gaps of many lengths are outages; a slower instrument keeps to one length.
        steady = len(gaps) >= OWN_PERIOD_GAPS and (np.abs(gaps - own) < 0.11 * own).mean() > 0.6
        return own if steady or np.median(gaps) < 0.75 * usual else usual

    def of(self, series: Hashable, stamps: Ints, *, ending: bool) -> Ints:
        step = self._own[series]
        if self._given is not None or not _is_month(step):
            return np.full(len(stamps), step, np.int64)
        # A day's margin finds the right month whatever the zone.
        month = (stamps + (-2 if ending else 1) * DAY_MS).astype("datetime64[ms]").astype("datetime64[M]")
        return np.asarray((month + np.timedelta64(1, "M")).astype("datetime64[ms]") - month, dtype=np.int64)
