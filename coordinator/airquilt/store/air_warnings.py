"""The record of warnings of bad air."""

from typing import NamedTuple

from sqlalchemy import select

from airquilt.core.periods import Period
from airquilt.store.database import Store
from airquilt.store.schema.air_warnings import air_warnings


class DayForecast(NamedTuple):
    """One pollutant's mean on one local day, in µg/m³, as the worst tenth of the sites reach it.

    `limits` names the set that `limit` is from. `measured` is None until the day is over.
    `uncorrected` says that the forecast for one of those sites rests on uncorrected values.
    """

    start_ms: int
    quantity: str
    end_ms: int
    made_ms: int
    limits: str
    limit: float
    expected: float
    chance: float
    warned: bool
    measured: float | None = None
    uncorrected: bool = False


def save(store: Store, *days: DayForecast) -> None:
    store.upsert(air_warnings, *(day._asdict() for day in days))


def forget(store: Store, day: DayForecast) -> None:
    store.run(air_warnings.delete().filter_by(start_ms=day.start_ms, quantity=day.quantity))


def load(store: Store, period: Period) -> list[DayForecast]:
    """Those of the days that `period` touches, newest first."""
    touched = (air_warnings.c.end_ms > period.start_ms) & (air_warnings.c.start_ms < period.end_ms)
    query = select(air_warnings).where(touched).order_by(-air_warnings.c.start_ms, "quantity")
    return store.records(DayForecast, query)
