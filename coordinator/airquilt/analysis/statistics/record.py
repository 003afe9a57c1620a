"""Hours cut into the days and years that limits count in, and the means that are made of them."""

from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.averages import HOURS_FOR_A_DAY
from airquilt.analysis.limits.rules import SLACK, Limit, Sampling
from airquilt.analysis.model import Floats, Ints, Selection, Times
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, EPOCH, HOUR_MS, as_datetime

HOURS_FOR_EIGHT = 6
US_OZONE_FIRST_HOUR, US_OZONE_MEANS = 7, 13


def standard_offset_ms(zone: str, year: int) -> int:
    """How far the zone's winter time is ahead of UTC, in whole hours, since those are what is averaged."""
    offsets = [datetime(year, month, 1, tzinfo=ZoneInfo(zone)).utcoffset() for month in (1, 7)]
    return int(min(offset.total_seconds() if offset else 0 for offset in offsets) // 3600) * HOUR_MS


class Span(NamedTuple):
    """Hours counted from 1970 in standard time, which is `offset_ms` ahead of UTC all year."""

    first: int
    stop: int
    offset_ms: int

    @classmethod
    def of(cls, period: Period, zone: str) -> Self:
        """An end at local midnight goes to midnight in standard time, so that days are whole, if it has any."""
        offset_ms = standard_offset_ms(zone, as_datetime((period.start_ms + period.end_ms) // 2).year)

        def hour(ms: int) -> int:
            clock = as_datetime(ms).astimezone(ZoneInfo(zone))
            if clock.hour == clock.minute == 0 and period.end_ms - period.start_ms >= DAY_MS - HOUR_MS:
                return 24 * (clock.date() - EPOCH.date()).days
            return -(-(ms + offset_ms) // HOUR_MS)

        first = hour(period.start_ms)
        return cls(first, max(hour(period.end_ms), first + 1), offset_ms)

    @property
    def period(self) -> Period:
        return Period(self.first * HOUR_MS - self.offset_ms, self.stop * HOUR_MS - self.offset_ms)

    @property
    def days(self) -> range:
        return range(self.first // 24, -(-self.stop // 24))

    @property
    def padded(self) -> Period:
        """Its whole days and one on each side, which running means reach into."""
        return Period(*(day * DAY_MS - self.offset_ms for day in (self.days.start - 1, self.days.stop + 1)))

    @property
    def inside(self) -> slice:
        """Its own hours among those of `padded`."""
        return slice(start := 24 + self.first % 24, start + self.stop - self.first)

    @property
    def dates(self) -> tuple[date, date]:
        """Its first and last day."""
        return as_datetime(self.first * HOUR_MS).date(), as_datetime((self.stop - 1) * HOUR_MS).date()

    def calendar_year(self, year: int) -> "Span":
        first, stop = (24 * (date(each, 1, 1) - EPOCH.date()).days for each in (year, year + 1))
        return Span(first, stop, self.offset_ms)

    @property
    def is_a_year(self) -> bool:
        return self.stop - self.first in (365 * 24, 366 * 24)

    @property
    def year(self) -> int | None:
        """The calendar year that it is."""
        return year if self == self.calendar_year(year := self.dates[0].year) else None


class Record:
    """One quantity's hourly values over a span. `padded` is (site, hour of `span.padded`)."""

    def __init__(self, padded: Floats, span: Span) -> None:
        self.padded, self.span = padded, span
        self._samples: dict[Sampling, Floats] = {}

    def __len__(self) -> int:
        return len(self.padded)

    def select(self, sites: Selection) -> "Record":
        return Record(self.padded[sites], self.span)

    def within(self, span: Span) -> "Record":
        span = Span(max(span.first, self.span.first), min(span.stop, self.span.stop), span.offset_ms)
        if span == self.span:
            return self
        start = 24 * (span.days.start - self.span.days.start)
        return Record(self.padded[:, start : start + 24 * (len(span.days) + 2)], span)

    @cached_property
    def hours(self) -> Floats:
        """As (site, day, hour), and NaN outside the span."""
        return self._by_day(self.padded[:, 24:-24])

    @property
    def flat(self) -> Floats:
        return self.hours.reshape(len(self), -1)

    @property
    def times(self) -> Times:
        """The start of each hour of `flat`, in UTC."""
        return np.array(self.span.padded.hours[24:-24]).astype("datetime64[h]").astype("datetime64[s]")

    def _by_day(self, values: Floats) -> Floats:
        before, after = self.span.first % 24, -self.span.stop % 24
        values = np.array(values, order="C")
        values[:, :before] = values[:, values.shape[1] - after :] = np.nan
        return values.reshape(len(values), len(self.span.days), 24)

    @cached_property
    def counts(self) -> Ints:
        """The hours that have a value, as (site, day)."""
        return np.asarray(np.isfinite(self.hours).sum(axis=2))

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(np.where(np.isnan(self.hours), 0, self.hours) @ np.ones(24))

    @cached_property
    def daily(self) -> Floats:
        return ratio(self.totals, self.counts * (self.counts >= HOURS_FOR_A_DAY))

    @cached_property
    def eight_hourly(self) -> Floats:
        """As (site, day, hour). A mean belongs to its last hour, and so to the day on which it ends."""
        totals, counts = _sums_of_eight(self.padded[:, 24 - 7 : -24])
        return self._by_day(ratio(totals, counts * (counts >= HOURS_FOR_EIGHT)))

    def samples(self, limit: Limit) -> Floats:
        """What `limit` judges, as (site, day, 1 or 24), and NaN where that is not valid."""
        if limit.sampling not in self._samples:
            self._samples[limit.sampling] = self._sampled(limit)
        return self._samples[limit.sampling]

    def _sampled(self, limit: Limit) -> Floats:
        match limit.sampling:
            case "year" | "hour":
                return self.hours
            case "day" | "quarterly":
                return self.daily[..., None]
            case "8h apart":
                return self.eight_hourly
            case "8h" | "season":
                return daily_maxima(self.eight_hourly, HOURS_FOR_A_DAY)
            case "daily maximum":
                return daily_maxima(self.hours, HOURS_FOR_A_DAY)
            case "8h from 07:00":
                return self._us_ozone(limit)

    def _us_ozone(self, limit: Limit) -> Floats:
        """40 CFR 50, Appendix U: a mean belongs to its first hour, and one that is high anyway counts with fewer."""

        def truncated(values: Floats) -> Floats:
            return np.floor(values / limit.step + SLACK) * limit.step

        totals, counts = _sums_of_eight(truncated(self.padded[:, 24 : 7 - 24]))
        least = np.where(limit.exceeded_by(totals / 8), totals / 8, np.nan)
        means = truncated(np.where(counts >= HOURS_FOR_EIGHT, ratio(totals, counts), least))
        means = self._by_day(means)[..., US_OZONE_FIRST_HOUR:]
        highest = daily_maxima(means, 1)
        return np.where(limit.exceeded_by(highest), highest, daily_maxima(means, US_OZONE_MEANS))


def daily_maxima(by_day: Floats, fewest: int) -> Floats:
    """From (site, day, hour) to (site, day, 1), where a day has so many values."""
    enough = np.isfinite(by_day).sum(axis=2, keepdims=True) >= fewest
    return np.where(enough, np.fmax.reduce(by_day, axis=2, keepdims=True), np.nan)


def _sums_of_eight(values: Floats) -> tuple[Floats, Ints]:
    """The total and the count of each run of eight columns."""
    present = np.isfinite(values)
    totals, counts = np.where(present, values, 0), present.astype(np.int8)
    for width in (1, 2, 4):
        totals, counts = (each[:, width:] + each[:, :-width] for each in (totals, counts))
    return totals, np.asarray(counts)


class Year(NamedTuple):
    """What is known of one year: `record` holds all or a part of `whole`."""

    record: Record
    whole: Span

    @property
    def months(self) -> Ints:
        """Of each day of the whole year. January is 0."""
        return np.array(self.whole.days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12

    def padded(self, by_day: Floats | Ints) -> Floats:
        """From (site, day of the record) to (site, day of the whole year), with zeros."""
        days, whole = self.record.span.days, self.whole.days
        return np.pad(by_day.astype(float), ((0, 0), (days.start - whole.start, whole.stop - days.stop)))


def years_of(record: Record) -> list[Year]:
    """Its calendar years. Any twelve months that are asked for by themselves count as one."""
    span = record.span
    if span.is_a_year:
        return [Year(record, span)]
    wholes = map(span.calendar_year, range(span.dates[0].year, span.dates[1].year + 1))
    return [Year(record.within(whole), whole) for whole in wholes]
