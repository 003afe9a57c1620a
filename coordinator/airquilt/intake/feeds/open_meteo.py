"""Open-Meteo: the weather at the area's centre, its forecast, and what was forecast a day before each past hour."""

import math
from collections.abc import Iterator, Sequence

from msgspec import Struct

from airquilt.core.feeds import Circle, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, iso
from airquilt.intake.feeds.client import Client, Query, RateLimit
from airquilt.intake.feeds.declaration import MINUTE_MS, Feed, History, Latest, its_hour
from airquilt.store.weather import MAX_LEAD, WeatherValue
from airquilt_agent.protocol.quantities import LabelError, conversion, make_label

FORECAST, ARCHIVE, PREVIOUS_RUNS = (
    f"{host}.open-meteo.com" for host in ("api", "archive-api", "previous-runs-api")
)
VARIABLES = {
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "surface_pressure": "pressure",
    "wind_speed_10m": "wind_speed",
    "wind_direction_10m": "wind_direction",
    "boundary_layer_height": "boundary_layer_height",
}
DAY_BEFORE = "_previous_day1"
ARCHIVE_LAG_MS = 7 * DAY_MS
PAST, FORECASTS = Sensor("weather"), Sensor("forecasts")


class _Reply(Struct):
    hourly_units: dict[str, str]
    hourly: dict[str, list[float | None]]


def _instants(
    client: Client, host: str, at: Circle | Station, query: Query, suffix: str = ""
) -> Iterator[tuple[int, dict[str, float]]]:
    """Each hour, counted from 1970, with its values in the analysis units and the wind as a vector."""
    asked = [name + suffix for name in VARIABLES if not (suffix and name == "boundary_layer_height")]
    query = {
        "latitude": at.lat,
        "longitude": at.lon,
        "hourly": ",".join(asked),
        "timeformat": "unixtime",
        **query,
    }
    path = "/v1/archive" if host == ARCHIVE else "/v1/forecast"
    if client.key:
        host, query = f"customer-{host}", {**query, "apikey": client.key}
    reply, series = client.json(_Reply, host, path, query), {}
    try:
        for variable in reply.hourly.keys() & asked:
            name = VARIABLES[variable.removesuffix(suffix)]
            if any(value is not None for value in reply.hourly[variable]):  # Else its unit is "undefined".
                gain, offset = conversion(make_label(name, reply.hourly_units[variable]))
                series[name] = [math.nan if v is None else gain * v + offset for v in reply.hourly[variable]]
        rows = list(zip((int(s or 0) // 3600 for s in reply.hourly["time"]), *series.values(), strict=True))
    except (KeyError, LabelError, ValueError, OverflowError):
        raise client.unreadable() from None
    for hour, *row in rows:
        values = {name: value for name, value in zip(series, row, strict=True) if math.isfinite(value)}
        speed, direction = values.pop("wind_speed", None), values.pop("wind_direction", None)
        if speed is not None and direction is not None:
            bearing = math.radians(direction)  # Where it comes from. The vector points where it blows to.
            values |= {"wind_east": -speed * math.sin(bearing), "wind_north": -speed * math.cos(bearing)}
        yield hour, values


def latest(client: Client, area: Circle, _known: Sequence[Station] = ()) -> list[WeatherValue]:
    instants = list(_instants(client, FORECAST, area, {"past_hours": 6, "forecast_hours": MAX_LEAD + 1}))
    running = client.clock.now_ms() // HOUR_MS
    return [WeatherValue(hour, running if hour > running else None, values) for hour, values in instants]


def stations(client: Client, area: Circle) -> list[Station]:
    latest(client, area)  # So that a wrong key shows when the feed is added.
    return [Station(f"{area.lat:.2f},{area.lon:.2f}", "the weather", area.lat, area.lon, (PAST, FORECASTS))]


def past(client: Client, station: Station, sensor: Sensor, period: Period) -> Iterator[WeatherValue]:
    query = {"start_date": iso(period.start_ms)[:10], "end_date": iso(period.end_ms - 1)[:10]}
    if sensor == FORECASTS:
        instants = _instants(client, PREVIOUS_RUNS, station, query, DAY_BEFORE)
    else:
        archived = period.end_ms < client.clock.now_ms() - ARCHIVE_LAG_MS
        instants = _instants(client, ARCHIVE if archived else FORECAST, station, query)
    for hour, values in instants:
        if period.start_ms <= hour * HOUR_MS < period.end_ms:
            yield WeatherValue(hour, hour - 24 if sensor == FORECASTS else None, values)


FEED = Feed(
    kind="open-meteo",
    title="Open-Meteo",
    gives="The town's weather and its forecast.",
    credit="Weather data by Open-Meteo.com (CC BY 4.0)",
    terms="Free for non-commercial use, with a link beside the data. Commercial use needs a paid key.",
    link="https://open-meteo.com",
    key="optional",
    key_link="https://open-meteo.com/en/pricing",
    limits=(RateLimit(60, 60),),  # A month counts as three of its 600 calls a minute.
    every_ms=25 * MINUTE_MS,  # So that every hour has a forecast, even if one poll is late.
    quiet_ms=3 * HOUR_MS,
    stations=stations,
    latest=Latest(latest, its_hour),
    history=History(past, usual_days=30, span_ms=31 * DAY_MS),
    has_nodes=False,
)
