"""PurpleAir's API, which charges for each value. So it is asked only for what a corrected PM2.5 needs."""

import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from airquilt.core.feeds import KM_PER_DEGREE, Circle, Latitude, Longitude, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.sensor_models import PURPLEAIR_ATM
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.intake.feeds.client import Client, Query, RateLimit
from airquilt.intake.feeds.declaration import MINUTE_MS, Feed, History, Latest, Measured, its_hour, numbers
from airquilt_agent.protocol.quantities import Label

HOST = "api.purpleair.com"
EVERY_MS = 15 * MINUTE_MS
POINTS_PER_CALL, POINTS_PER_VALUE = 5, 2  # At most; some fields cost one.
IDS_PER_CALL = 400
FIELDS = ("pm2.5_atm_a", "pm2.5_atm_b", "humidity")
# By channel: its model, and its fields' labels.
CHANNELS = {
    "atm a": (PURPLEAIR_ATM, {"pm2.5_atm_a": Label("pm25", "ug/m3")}),
    "atm b": (PURPLEAIR_ATM, {"pm2.5_atm_b": Label("pm25", "ug/m3")}),
    "housing": ("", {"humidity": Label("humidity", "%"), "temperature": Label("temperature", "°F")}),
}

Cells = Mapping[str, object]


class _Table(Struct):
    fields: list[str]
    data: list[list[object]]


class _Place(Struct):
    sensor_index: int
    latitude: Latitude
    longitude: Longitude


class _Seen(Struct):
    sensor_index: int
    last_seen: int


class _Hour(Struct):
    time_stamp: int


def _table(client: Client, path: str, fields: Sequence[str], query: Query) -> list[Cells]:
    table = client.json(_Table, HOST, path, {"fields": ",".join(fields), **query}, keyed=True)
    client.points += POINTS_PER_CALL + POINTS_PER_VALUE * len(fields) * len(table.data)
    return [dict(zip(table.fields, row, strict=False)) for row in table.data]


def _measured(station: str, start_s: int, period_ms: int, cells: Cells) -> Iterator[Measured]:
    for channel, (model, labels) in CHANNELS.items():
        if values := numbers(labels, cells.items()):
            yield Measured(station, channel, 1000 * start_s, period_ms, values, model)


def stations(client: Client, area: Circle) -> Iterator[Station]:
    north = area.radius_km / KM_PER_DEGREE
    east = north / max(math.cos(math.radians(area.lat)), 0.01)
    box = {
        "nwlat": min(area.lat + north, 90),
        "nwlng": max(area.lon - east, -180),
        "selat": max(area.lat - north, -90),
        "selng": min(area.lon + east, 180),
    }
    rows = _table(
        client, "/v1/sensors", ("latitude", "longitude"), {**box, "location_type": 0, "max_age": 3600}
    )
    for place in client.rows(_Place, rows):
        index = str(place.sensor_index)
        yield Station(index, f"purpleair-{index}", place.latitude, place.longitude, (Sensor(index),))


def latest(client: Client, _area: Circle, known: Sequence[Station]) -> Iterator[Measured]:
    for first in range(0, len(known), IDS_PER_CALL):
        ids = ",".join(station.id for station in known[first : first + IDS_PER_CALL])
        rows = _table(
            client, "/v1/sensors", (*FIELDS, "last_seen"), {"show_only": ids, "max_age": EVERY_MS // 1000}
        )
        for seen, cells in client.rows_with_cells(_Seen, rows):
            yield from _measured(str(seen.sensor_index), seen.last_seen, 0, cells)


def hours(client: Client, station: Station, sensor: Sensor, period: Period) -> Iterator[Measured]:
    query = {
        "start_timestamp": period.start_ms // 1000,
        "end_timestamp": period.end_ms // 1000,
        "average": 60,
    }
    for hour, cells in client.rows_with_cells(
        _Hour, _table(client, f"/v1/sensors/{sensor.id}/history", FIELDS, query)
    ):
        yield from _measured(station.id, hour.time_stamp, HOUR_MS, cells)


FEED = Feed(
    kind="purpleair",
    title="PurpleAir",
    gives="Outdoor PM2.5 sensors. Each value costs points; a million are free, and then about $10 a million.",
    credit="Powered by PurpleAir",
    terms="Credit it as its attribution guide says. You may show its data to the public, but not resell it "
    "or offer an API like PurpleAir's own.",
    link="https://www.purpleair.com",
    key="needed",
    key_link="https://develop.purpleair.com",
    limits=(RateLimit(1, 1.1),),
    every_ms=EVERY_MS,
    quiet_ms=2 * HOUR_MS,
    stations=stations,
    latest=Latest(latest, its_hour),
    history=History(hours, usual_days=7, span_ms=14 * DAY_MS, lag_ms=10 * MINUTE_MS),
    points_per_station=POINTS_PER_VALUE * (len(FIELDS) + 1),
)
