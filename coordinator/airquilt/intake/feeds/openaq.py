"""OpenAQ's version 3: hourly means of reference stations, a request for each sensor."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from airquilt.core.feeds import Circle, Latitude, Longitude, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, iso
from airquilt.formats.aliases import label_for
from airquilt.intake.feeds.client import Client, Query, RateLimit
from airquilt.intake.feeds.declaration import MINUTE_MS, Feed, History, Measured, utc_ms
from airquilt_agent.protocol.quantities import Label, LabelError

HOST = "api.openaq.org"
PAGE_SIZE, MAX_PAGES = 1000, 20
MAX_RADIUS_M = 25_000
DEAD_MS = 14 * DAY_MS  # Closed stations stay listed.
MISSING = (-99, -999, -9999)

Row = TypeVar("Row")


class _Page(Struct):
    results: list[object]


class _Time(Struct):
    utc: datetime


class _Named(Struct):
    name: str | None = None


class _Parameter(Struct):
    name: str
    units: str

    @property
    def label(self) -> Label | None:
        try:
            return label_for(self.name, self.units)
        except LabelError:
            return None


class _Sensor(Struct):
    id: int
    parameter: _Parameter


class _Position(Struct):
    latitude: Latitude
    longitude: Longitude


class _Licence(_Named):
    attribution: _Named | None = None


class _Location(Struct, rename="camel"):
    id: int
    coordinates: _Position
    sensors: list[_Sensor]
    is_monitor: bool
    is_mobile: bool = False
    name: str | None = None
    provider: _Named | None = None
    licenses: list[_Licence] | None = None
    datetime_last: _Time | None = None


class _Period(Struct, rename="camel"):
    datetime_to: _Time


class _Hour(Struct):
    value: float | None
    parameter: _Parameter
    period: _Period


def _paged(client: Client, layout: type[Row], path: str, query: Query) -> Iterator[Row]:
    """`meta.found` cannot be trusted, so a short page is the last."""
    for page in range(1, MAX_PAGES + 1):
        rows = client.json(_Page, HOST, path, {**query, "limit": PAGE_SIZE, "page": page}, keyed=True).results
        yield from client.rows(layout, rows)
        if len(rows) < PAGE_SIZE:
            return
    raise client.unreadable()


def _credit(location: _Location) -> str:
    licences = location.licenses or []
    sources = [licence.attribution for licence in licences] + [location.provider]
    names, terms = (
        ", ".join(dict.fromkeys(n.name for n in some if n and n.name)) for some in (sources, licences)
    )
    return f"{names} ({terms})" if terms else names


def stations(client: Client, area: Circle) -> Iterator[Station]:
    radius_m = min(round(1000 * area.radius_km), MAX_RADIUS_M)
    query: Query = {"coordinates": f"{area.lat:.4f},{area.lon:.4f}", "radius": radius_m, "monitor": "true"}
    for found in _paged(client, _Location, "/v3/locations", query):
        alive = found.datetime_last and utc_ms(found.datetime_last.utc) > client.clock.now_ms() - DEAD_MS
        sensors = tuple(Sensor(str(sensor.id)) for sensor in found.sensors if sensor.parameter.label)
        if alive and sensors and found.is_monitor and not found.is_mobile:
            name, at = found.name or f"openaq-{found.id}", found.coordinates
            yield Station(str(found.id), name, at.latitude, at.longitude, sensors, True, _credit(found))


def hours(client: Client, station: Station, sensor: Sensor, period: Period) -> Iterator[Measured]:
    """OpenAQ dates and selects an hour by its end, and we by its start."""
    query = {"datetime_from": iso(period.start_ms), "datetime_to": iso(period.end_ms)}
    for hour in _paged(client, _Hour, f"/v3/sensors/{sensor.id}/hours", query):
        if label := hour.parameter.label:
            value = math.nan if hour.value is None or hour.value in MISSING else hour.value
            start_ms = utc_ms(hour.period.datetime_to.utc) - HOUR_MS
            yield Measured(station.id, f"sensor {sensor.id}", start_ms, HOUR_MS, {label: value})


FEED = Feed(
    kind="openaq",
    title="OpenAQ",
    gives="Reference stations, which low-cost sensors are corrected against.",
    credit="OpenAQ",
    terms="Credit OpenAQ and each station's source, and keep to that source's licence.",
    link="https://openaq.org",
    key="needed",
    key_link="https://explore.openaq.org/register",
    limits=(RateLimit(55, 60), RateLimit(1900, 3600)),  # Under its 60 and 2,000, to leave some for previews.
    every_ms=20 * MINUTE_MS,
    quiet_ms=DAY_MS,
    stations=stations,
    history=History(hours, usual_days=30, span_ms=90 * DAY_MS),
    revised_ms=(2 * DAY_MS, 30 * DAY_MS),
    relays=True,
)
