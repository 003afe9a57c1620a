"""Fits the period that was asked for to the readings that there are."""

from airquilt.analysis.model import NotEnoughData
from airquilt.core.periods import Period
from airquilt.core.times import ALWAYS_MS, DAY_MS, HOUR_MS, local_date, now_ms
from airquilt.services.typed_times import network_zone
from airquilt.store import Store, hours

USUAL_DAYS = 30


def record(store: Store) -> Period | None:
    """The record runs from the first day with hourly values, strays aside, to the newest analysable hour."""
    if (span := hours.span(store)) is None or (last := hours.last_hour(store, before_ms=now_ms())) is None:
        return None
    return Period.of_hours(24 * hours.first_day_of_record(store, span[0], last // 24), last)


def within_record(store: Store, period: Period | None) -> Period:
    """The whole hours of `period` that can have readings. None stands for the last 30 days."""
    if (whole := record(store)) is None:
        raise NotEnoughData(
            "waiting for the first dated readings, of an hour or less, from a deployed node or a file"
        )
    period = period or Period(whole.end_ms - USUAL_DAYS * DAY_MS)
    start_ms = whole.start_ms if period.start_ms == ALWAYS_MS else period.start_ms
    end_ms = min(period.end_ms, whole.end_ms)
    first = next(hours.stretches(store, start_ms // DAY_MS, (end_ms - 1) // DAY_MS, 1), None)
    if start_ms >= end_ms or first is None:
        raise NotEnoughData(f"there are no readings in that period; {extent(store, whole)}")
    # Where the clock is half an hour off UTC's, an hour goes to the period in which it starts.
    last = (end_ms - 1) // HOUR_MS
    return Period.of_hours(min(max(-(-start_ms // HOUR_MS), 24 * first[0]), last), last)


def extent(store: Store, whole: Period) -> str:
    first_ms, zone = hours.first_hour_of(store, whole.start_ms // DAY_MS) * HOUR_MS, network_zone(store)
    return f"they run from {local_date(first_ms, zone)} to {local_date(whole.end_ms - HOUR_MS, zone)}"
