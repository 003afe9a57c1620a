"""The period and the limits that figures are about."""

from contextlib import suppress
from datetime import date
from typing import NamedTuple

from msgspec import Struct

from airquilt.analysis.limits import LIMIT_SETS, LimitSet
from airquilt.analysis.model import NotEnoughData
from airquilt.analysis.statistics.record import Span
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, FOREVER_MS, HOUR_MS
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import Loaded, examined, load_period, quantities_in
from airquilt.services.history.periods import record, within_record
from airquilt.services.history.requests import AgainstLimits
from airquilt.services.statistics.measured import SAMPLED
from airquilt.store import Store, daily, hours
from airquilt.store.compaction import compact
from airquilt.store.settings import load_settings

YOUNG_YEAR_DAYS = 90  # Early in a year, people ask about the one before.


class Covered(Struct, kw_only=True):
    """`start` and `end` are in standard time, and `period` names them. `quantities` are all that it has."""

    start_ms: int
    end_ms: int
    period: str
    timezone: str
    limits: str
    limits_title: str
    quantities: list[str]


class Scope(NamedTuple):
    span: Span
    zone: str
    limits: LimitSet
    quantities: list[str]

    @property
    def covered(self) -> Covered:
        return Covered(
            start_ms=self.span.period.start_ms,
            end_ms=self.span.period.end_ms,
            period=span_name(self.span),
            timezone=self.zone,
            limits=self.limits.name,
            limits_title=self.limits.title,
            quantities=self.quantities,
        )

    def load(self, store: Store, quantity: str, say: Say) -> Loaded:
        return load_period(store, self.span.period, quantity, say, self.limits)


def scope_of(store: Store, asked: AgainstLimits, say: Say) -> Scope:
    """The period is by default the latest calendar year. Its flags are brought up to date."""
    compact(store)
    period, zone = asked.period(store), load_settings(store).timezone
    held = _held(store, period)
    if period is None:
        period = _latest_year(Span.of(held, zone), zone)
    elif period.end_ms - period.start_ms > 367 * DAY_MS:
        # `held` starts with a UTC day, whose empty hours may lie in the year before.
        first_ms = max(held.start_ms, HOUR_MS * hours.first_hour_of(store, held.start_ms // DAY_MS))
        period = _bounded(period, held._replace(start_ms=first_ms), zone)
    span = Span.of(period, zone)
    found = {name for *_, values in daily.readings(store, span.period) for name in values}
    try:
        hourly = quantities_in(store, examined(store, span.period, say))
    except NotEnoughData:
        if not found:
            raise
        hourly = []
    return Scope(
        span, zone, LIMIT_SETS[asked.limits], [*hourly, *(q for q in SAMPLED if q in found - {*hourly})]
    )


def _held(store: Store, period: Period | None) -> Period:
    """It runs from the period's first reading to its last. With no period, any hourly ones decide."""
    sampled = daily.extent(store, period or Period())
    try:
        held = within_record(store, period or Period())
    except NotEnoughData:
        if sampled is None:
            raise
        return sampled
    return Period(min(held[0], sampled[0]), max(held[1], sampled[1])) if period and sampled else held


def _latest_year(held: Span, zone: str) -> Period:
    year = held.dates[1].year
    new_year = held.calendar_year(year).first
    young = held.stop - new_year < min(24 * YOUNG_YEAR_DAYS, new_year - held.first)
    return Period.of_year(year - young, zone)


def _bounded(period: Period, held: Period, zone: str) -> Period:
    """An open end stops where the readings do, and one that is far beyond them at the end of their year."""
    first, last = (Period.of_year(day.year, zone) for day in Span.of(held, zone).dates)
    return Period(
        held.start_ms if period.start_ms == ALWAYS_MS else max(period.start_ms, first.start_ms),
        held.end_ms if period.end_ms == FOREVER_MS else min(period.end_ms, last.end_ms),
    )


def earlier_years(store: Store, scope: Scope, count: int, say: Say) -> list[Span]:
    """Up to so many calendar years just before the scope's own, oldest first, as far as the record goes back."""
    first = scope.span.dates[0].year
    starts = [held.start_ms for held in (record(store), daily.extent(store, Period())) if held]
    if scope.span.first != scope.span.calendar_year(first).first or not starts:
        return []
    years = [scope.span.calendar_year(year) for year in range(first - count, first)]
    years = [year for year in years if year.period.end_ms - 24 * HOUR_MS > min(starts)]
    if years:
        with suppress(NotEnoughData):  # Daily readings are not examined.
            examined(store, Period(years[0].period.start_ms, scope.span.period.end_ms), say)
    return years


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def span_name(span: Span) -> str:
    first, last = map(long_date, span.dates)
    return str(span.year or (first if first == last else f"{first} to {last}"))
