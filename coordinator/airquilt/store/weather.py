"""The city's weather, and each hour's forecast as it was issued.

Units are °C, %, hPa, m/s and m. The wind's components point where it blows to.
A weather service gives instants on the hour, so an hour's value here is the mean of its two ends.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select

from airquilt.analysis.model import Floats
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.store.database import Store
from airquilt.store.schema.weather import weather, weather_forecasts
from airquilt.store.staleness import changed, edited

NAMES = ("temperature", "humidity", "pressure", "wind_east", "wind_north", "boundary_layer_height")
MAX_LEAD = 73  # In hours: three days, and the end of their last hour.
_PACKED = np.dtype("<f4")


class WeatherValue(NamedTuple):
    """At the start of `hour`. `issued` is the hour in which it was forecast, or None for what has come."""

    hour: int
    issued: int | None
    values: Mapping[str, float]


class Wind(NamedTuple):
    """In m/s, and in degrees that it blows from."""

    speed: Floats
    direction: Floats


def save(store: Store, found: Iterable[WeatherValue]) -> None:
    """The weather takes revisions. An hour's forecast never does, or a backtest would know too much."""
    rows = []
    forecasts: defaultdict[tuple[int, str], Floats] = defaultdict(lambda: np.full(MAX_LEAD, np.nan))
    for hour, issued, values in found:
        for name, value in values.items():
            if issued is None:
                rows.append({"hour": hour, "name": name, "value": value})
            elif 0 < hour - issued <= MAX_LEAD:
                forecasts[issued, name][hour - issued - 1] = value
    issues = [
        {"issued": issued, "name": name, "leads": leads.astype(_PACKED).tobytes()}
        for (issued, name), leads in forecasts.items()
    ]
    with store.writing():
        store.upsert(weather, *rows)
        store.run_many(store.insert(weather_forecasts).on_conflict_do_nothing(), issues)
        if any(issued < now_ms() // HOUR_MS for issued, _ in forecasts):
            changed(store)  # An hour that may have been forecast from.


def forget(store: Store) -> None:
    with store.writing():
        for table in (weather, weather_forecasts):
            store.run(table.delete())
        edited(store)


def issues_before(store: Store, hour: int) -> int:
    return int(store.scalar(select(func.count()).where(weather_forecasts.c.issued < hour)))


def _over_hour(at_start: Floats, at_end: Floats) -> Floats:
    return np.where(np.isnan(at_end), at_start, (at_start + at_end) / 2)


def hourly(store: Store, period: Period, names: Sequence[str] = NAMES) -> dict[str, Floats]:
    """Each as (time,), over `period.hours`, and NaN where unknown."""
    hours = period.hours
    instants = {name: np.full(len(hours) + 1, np.nan) for name in names}
    wanted = weather.c.hour.between(hours.start, hours.stop) & weather.c.name.in_(names)
    for hour, name, value in store.run(select(weather).where(wanted)):
        instants[name][hour - hours.start] = value
    return {name: _over_hour(values[:-1], values[1:]) for name, values in instants.items()}


def wind(store: Store, period: Period) -> Wind:
    """As `hourly`. Calm air has no direction."""
    east, north = hourly(store, period, ("wind_east", "wind_north")).values()
    speed = np.hypot(east, north)
    return Wind(speed, np.where(speed > 0, np.degrees(np.arctan2(east, north)) + 180, np.nan) % 360)


def as_issued(store: Store, period: Period, leads: int = 24) -> dict[str, Floats]:
    """Each as (time, lead - 1): for each of `period.hours`, the newest forecast by its end of the next `leads` hours.

    Where an hour has none of its own, an earlier one that reaches as far stands in. What none reaches is NaN,
    and a name that has no value at all is left out.
    """
    hours, first = period.hours, period.hours.start - MAX_LEAD
    issues: defaultdict[str, Floats] = defaultdict(
        lambda: np.full((MAX_LEAD + len(hours), MAX_LEAD + leads + 1), np.nan)
    )
    wanted = weather_forecasts.c.issued.between(first, hours.stop - 1)
    for issued, name, packed in store.run(select(weather_forecasts).where(wanted)):
        values = np.frombuffer(packed, _PACKED)[:MAX_LEAD]
        issues[name][issued - first, : len(values)] = values
    found = {}
    for name, known in issues.items():
        for before, row in zip(known[:-1, 1:], known[1:, :-1], strict=True):
            np.copyto(row, before, where=np.isnan(row))
        ahead = _over_hour(known[MAX_LEAD:, :leads], known[MAX_LEAD:, 1 : leads + 1])
        if np.isfinite(ahead).any():
            found[name] = ahead
    return found
