"""sensor.community: the last five minutes of a whole area, and an archive with a file for each sensor and day."""

import csv
import gzip
import io
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from airquilt.core.feeds import Circle, Latitude, Longitude, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.sensor_models import model_name
from airquilt.core.times import DAY_MS, HOUR_MS, as_datetime
from airquilt.intake.devices.kinds.airrohr import LABELS
from airquilt.intake.feeds.client import MAX_REPLY_BYTES, Client, NoSuchPath, RateLimit
from airquilt.intake.feeds.declaration import (
    MINUTE_MS,
    Feed,
    Found,
    History,
    Latest,
    Measured,
    numbers,
    utc_ms,
)
from airquilt_agent.protocol.quantities import Label

HOST, ARCHIVE = "data.sensor.community", "archive.sensor.community"
COUNTERS = ("PPD42NS",)  # Their P1 and P2 are no masses.


class _Location(Struct, frozen=True):
    id: int
    latitude: Latitude
    longitude: Longitude
    indoor: int = 0


class _Type(Struct):
    name: str


class _Sensor(Struct):
    id: int
    sensor_type: _Type


class _Value(Struct):
    value_type: str
    value: object = None


class _Row(Struct):
    timestamp: datetime
    location: _Location
    sensor: _Sensor
    sensordatavalues: list[_Value]


class _Archived(Struct):
    timestamp: datetime
    location: int


def _measured(station: str, sensor: Sensor, at: datetime, values: dict[Label, float]) -> Measured:
    return Measured(station, f"{sensor.kind} {sensor.id}", utc_ms(at), 0, values, model_name(sensor.kind))


def latest(client: Client, area: Circle, _known: Sequence[Station] = ()) -> Iterator[Found]:
    """A box's chips share a location, which is the station."""
    path = f"/airrohr/v1/filter/area={area.lat:.4f},{area.lon:.4f},{area.radius_km:g}"
    boxes: defaultdict[_Location, set[Sensor]] = defaultdict(set)
    for row in client.rows(_Row, client.json(list[object], HOST, path, {})):
        sensor = Sensor(
            str(row.sensor.id), " ".join(re.findall(r"[A-Za-z0-9]+", row.sensor.sensor_type.name))[:40]
        )
        values = numbers(LABELS, ((value.value_type, value.value) for value in row.sensordatavalues))
        if values and not row.location.indoor and sensor.kind not in COUNTERS:
            boxes[row.location].add(sensor)
            yield _measured(str(row.location.id), sensor, row.timestamp, values)
    for box, sensors in boxes.items():
        yield Station(str(box.id), f"community-{box.id}", box.latitude, box.longitude, tuple(sorted(sensors)))


def _day_file(client: Client, sensor: Sensor, day: datetime) -> bytes:
    """A sensor that sent nothing has none. Once a year is over, its files are packed into a folder of their own."""
    kind = sensor.kind.lower().rpartition(" ")[2]
    path = f"/{day:%Y-%m-%d}/{day:%Y-%m-%d}_{kind}_sensor_{sensor.id}.csv"
    try:
        return client.get(ARCHIVE, path, {})
    except NoSuchPath:
        if day.year == as_datetime(client.clock.now_ms()).year:
            return b""
    try:
        with gzip.open(io.BytesIO(client.get(ARCHIVE, f"/{day.year}{path}.gz", {}))) as packed:
            return packed.read(MAX_REPLY_BYTES)
    except NoSuchPath:
        return b""
    except (OSError, EOFError, zlib.error):
        raise client.unreadable() from None


def archived(client: Client, station: Station, sensor: Sensor, period: Period) -> Iterator[Measured]:
    text = _day_file(client, sensor, as_datetime(period.start_ms)).decode(errors="replace")
    try:
        rows = list(csv.DictReader(text.splitlines(), delimiter=";", restkey="rest"))
    except csv.Error:
        raise client.unreadable() from None
    if text and "timestamp" not in text.partition("\n")[0]:
        raise client.unreadable()
    for row, cells in client.rows_with_cells(_Archived, rows):
        # A sensor keeps its id when it is moved to another location.
        if str(row.location) == station.id and (values := numbers(LABELS, cells.items())):
            yield _measured(station.id, sensor, row.timestamp, values)


FEED = Feed(
    kind="sensor-community",
    title="Sensor.Community",
    gives="Residents' outdoor particle, weather and noise sensors.",
    credit="Sensor.Community contributors (ODbL)",
    terms="Open Database License: credit the source, and share a database that you make from it on the same terms.",
    link="https://sensor.community",
    key="none",
    key_link="",
    limits=(RateLimit(20, 10),),  # It names none, and is run by volunteers.
    every_ms=2 * MINUTE_MS,  # So that one failed poll loses nothing.
    quiet_ms=HOUR_MS,
    stations=lambda client, area: [found for found in latest(client, area) if isinstance(found, Station)],
    latest=Latest(latest, lambda at_ms: Period(at_ms - 5 * MINUTE_MS, at_ms)),
    # A day's files are written during the next morning, unless the service is behind.
    history=History(
        archived, usual_days=7, span_ms=DAY_MS, step_ms=DAY_MS, lag_ms=10 * HOUR_MS, late_ms=3 * DAY_MS
    ),
)
