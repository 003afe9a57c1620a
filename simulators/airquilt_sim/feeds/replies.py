"""Each service's replies, in its own layout. `faults` may hold "empty" and "revised"."""

import math
from collections.abc import Set
from datetime import UTC, datetime

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.core.feeds import Circle
from airquilt_sim.city.air import LATITUDE, LONGITUDE
from airquilt_sim.feeds.world import REVISION, Instrument, NotFound, Query, World, as_low_cost

TOWN = "Quilton"
OPENAQ_LAG_S = 3600
OPENAQ_PARAMETERS = ("pm25", "pm10", "no2")
COMMUNITY_EVERY_S, PURPLEAIR_EVERY_S = 145, 120
COMMUNITY_GAIN, PURPLEAIR_GAIN = 1.5, 1.8
CHIPS = {
    "SDS011": {"P1": "pm10", "P2": "pm25"},
    "BME280": {"temperature": "temperature", "humidity": "humidity"},
}
FIRST_ID = 990_000


def _text(unix_s: float, layout: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime(layout)


def _unix_s(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def towns(world: World, query: Query, faults: Set[str]) -> object:
    """The city, and a namesake with no sensor near it."""
    found = [
        {"name": TOWN, "latitude": lat, "longitude": LONGITUDE, "population": people, "admin1": region}
        | {"timezone": "Atlantic/Azores", "country": "Atlantis"}
        for lat, people, region in (
            (LATITUDE, 180_000, "Middle Deep"),
            (LATITUDE + 3, 900, "Northern Shoals"),
        )
    ]
    return (
        {"results": found} if TOWN.lower().startswith(query["name"].lower()) and "empty" not in faults else {}
    )


def _page(rows: list[dict[str, object]], query: Query, faults: Set[str]) -> object:
    limit, page = min(int(query.get("limit", 100)), 1000), int(query.get("page", 1))
    rows = [] if "empty" in faults else rows[(page - 1) * limit : page * limit]
    found = f">{limit}" if len(rows) == limit else len(rows)
    return {"meta": {"name": "openaq-api", "page": page, "limit": limit, "found": found}, "results": rows}


def _last_published_s(world: World) -> int:
    return int(world.now_s() - OPENAQ_LAG_S) // 3600 * 3600


def openaq_locations(world: World, query: Query, faults: Set[str]) -> object:
    lat, lon = map(float, query["coordinates"].split(","))
    if int(query["radius"]) > 25_000:
        raise ValueError("radius")
    rows: list[dict[str, object]] = [
        {
            "id": FIRST_ID + each.number,
            "name": f"{each.name.rpartition('-')[0].replace('-', ' ').title()} station",
            "provider": {"id": 1, "name": "Simulated agency"},
            "isMobile": False,
            "isMonitor": True,
            "sensors": [
                {"id": 10 * (FIRST_ID + each.number) + at, "parameter": {"name": name, "units": "µg/m³"}}
                for at, name in enumerate(OPENAQ_PARAMETERS)
            ],
            "coordinates": {"latitude": each.lat, "longitude": each.lon},
            "licenses": [
                {"id": 41, "name": "CC BY 4.0", "attribution": {"name": "Simulated agency", "url": None}}
            ],
            "datetimeLast": {"utc": _text(_last_published_s(world))},
        }
        for each in world.within("openaq", Circle(lat, lon, int(query["radius"]) / 1000))
    ]
    return _page(rows, query, faults)


def openaq_hours(world: World, query: Query, faults: Set[str], sensor: int) -> object:
    """Those that end after the first time, and not after the second. Validation withdraws each day's first."""
    name, station = OPENAQ_PARAMETERS[sensor % 10], world.find("openaq", sensor // 10 - FIRST_ID)
    last_s = min(_unix_s(query["datetime_to"]), _last_published_s(world))
    starts_s = range(_unix_s(query["datetime_from"]) // 3600 * 3600, last_s - 3599, 3600)
    values = world.hourly_truth(station, starts_s)[name] * (REVISION if "revised" in faults else 1)
    rows: list[dict[str, object]] = [
        {
            "value": None
            if (withdrawn := "revised" in faults and start_s % 86400 == 0)
            else float(f"{value:.3g}"),
            "flagInfo": {"hasFlags": withdrawn},
            "parameter": {"name": name, "units": "µg/m³"},
            "period": {"datetimeFrom": {"utc": _text(start_s)}, "datetimeTo": {"utc": _text(start_s + 3600)}},
        }
        for start_s, value in zip(starts_s, values.tolist(), strict=True)
    ]
    return _page(rows, query, faults)


def _samples(
    world: World, each: Instrument, start_s: float, end_s: float, every_s: int, gain: float
) -> tuple[range, dict[str, Floats]]:
    first_s = math.ceil(start_s)
    times = range(first_s + (each.number - first_s) % every_s, math.ceil(end_s), every_s)
    return times, as_low_cost(each, world.truth(each, np.array(times, np.float64)), times, gain)


def community_area(world: World, query: Query, faults: Set[str], area: str) -> object:
    rows, now_s = [], world.now_s()
    for each in (
        [] if "empty" in faults else world.within("sensor-community", Circle(*map(float, area.split(","))))
    ):
        times, air = _samples(world, each, now_s - 300, now_s, COMMUNITY_EVERY_S, COMMUNITY_GAIN)
        place = {"id": FIRST_ID + each.number, "latitude": f"{each.lat:.3f}", "longitude": f"{each.lon:.3f}"}
        rows += [
            {
                "id": (time_s * 10_000 + each.number) * 2 + pin,
                "timestamp": _text(time_s, "%Y-%m-%d %H:%M:%S"),
                "location": place | {"exact_location": 0, "indoor": 0},
                "sensor": {"id": 10 * (FIRST_ID + each.number) + pin, "sensor_type": {"name": chip}},
                "sensordatavalues": [
                    {"value_type": key, "value": f"{air[q][at]:.2f}"} for key, q in keys.items()
                ],
            }
            for at, time_s in enumerate(times)
            for pin, (chip, keys) in enumerate(CHIPS.items())
        ]
    return rows[::-1]


def community_archive(world: World, query: Query, faults: Set[str], day: str, name: str) -> str:
    sensor, start_s = int(name.removesuffix(".csv").rpartition("_")[2]), _unix_s(day)
    each, (chip, keys) = (
        world.find("sensor-community", sensor // 10 - FIRST_ID),
        list(CHIPS.items())[sensor % 10],
    )
    if (
        name != f"{day}_{chip.lower()}_sensor_{sensor}.csv"
        or start_s + 86400 > world.now_s()
        or "empty" in faults
    ):
        raise NotFound
    times, air = _samples(world, each, start_s, start_s + 86400, COMMUNITY_EVERY_S, COMMUNITY_GAIN)
    lines = [";".join(("sensor_id", "sensor_type", "location", "lat", "lon", "timestamp", *keys))]
    for time_s, *values in zip(times, *(air[quantity].tolist() for quantity in keys.values()), strict=True):
        cells = sensor, chip, sensor // 10, f"{each.lat:.3f}", f"{each.lon:.3f}", _text(time_s)[:-1]
        lines.append(";".join([*map(str, cells), *(f"{value:.2f}" for value in values)]))
    return "\n".join(lines) + "\n"


def _purpleair_cells(air: dict[str, Floats], at: int) -> dict[str, float]:
    pm25, humidity = float(air["pm25"][at]), float(air["humidity"][at])
    return {
        "pm2.5_atm_a": round(1.02 * pm25, 1),
        "pm2.5_atm_b": round(0.98 * pm25, 1),
        "humidity": round(humidity - 4),
    }


def _table(first: str, query: Query, rows: list[dict[str, float]], faults: Set[str]) -> object:
    fields = [first, *sorted(query["fields"].split(","))]  # Not in the order that was asked for.
    return {
        "fields": fields,
        "data": [] if "empty" in faults else [[row[name] for name in fields] for row in rows],
    }


def purpleair_sensors(world: World, query: Query, faults: Set[str]) -> object:
    rows, now_s = [], world.now_s()
    for each in world.instruments["purpleair"]:
        if "show_only" in query:
            chosen = str(FIRST_ID + each.number) in query["show_only"].split(",")
        else:
            south, north, west, east = (float(query[side]) for side in ("selat", "nwlat", "nwlng", "selng"))
            chosen = south <= each.lat <= north and west <= each.lon <= east
        if chosen:
            times, air = _samples(
                world, each, now_s - PURPLEAIR_EVERY_S, now_s, PURPLEAIR_EVERY_S, PURPLEAIR_GAIN
            )
            place = {"sensor_index": FIRST_ID + each.number, "latitude": each.lat, "longitude": each.lon}
            rows.append({**place, "last_seen": times[0], **_purpleair_cells(air, 0)})
    return _table("sensor_index", query, rows, faults)


def purpleair_history(world: World, query: Query, faults: Set[str], sensor: int) -> object:
    each = world.find("purpleair", sensor - FIRST_ID)
    starts_s = range(
        int(query["start_timestamp"]), min(int(query["end_timestamp"]), int(world.now_s())), 3600
    )
    air = as_low_cost(each, world.hourly_truth(each, starts_s), starts_s, PURPLEAIR_GAIN)
    rows = [{"time_stamp": start_s, **_purpleair_cells(air, at)} for at, start_s in enumerate(starts_s)]
    return _table("time_stamp", query, rows[1::2] + rows[::2], faults)


def weather(world: World, query: Query, faults: Set[str]) -> object:
    """A forecast's temperature is 0.05 °C too high for each hour that it looks ahead, and a revised one a degree."""
    running = int(world.now_s()) // 3600
    if "start_date" in query:
        hours = np.arange(_unix_s(query["start_date"]) // 3600, _unix_s(query["end_date"]) // 3600 + 24)
    else:
        hours = np.arange(running - int(query.get("past_hours", 0)), running + int(query["forecast_hours"]))
    hours = hours[:0] if "empty" in faults else hours
    air = world.truth(world.instruments["openaq"][0], 3600 * hours)
    ahead = 24 if "previous_day1" in query["hourly"] else np.maximum(hours - running, 0)
    series = {
        "temperature_2m": ("°C", air["temperature"] + 0.05 * ahead + ("revised" in faults)),
        "relative_humidity_2m": ("%", air["humidity"]),
        "surface_pressure": ("hPa", 1010 + 8 * np.sin(hours / 31)),
        "wind_speed_10m": ("km/h", 12 + 8 * np.sin(hours / 7)),
        "wind_direction_10m": ("°", (250 + 70 * np.sin(hours / 19)) % 360),
        "boundary_layer_height": ("m", 600 - 400 * np.cos(hours * np.pi / 12)),
    }
    asked = {name: series[name.removesuffix("_previous_day1")] for name in query["hourly"].split(",")}
    return {
        "hourly_units": {"time": "unixtime"} | {name: unit for name, (unit, _) in asked.items()},
        "hourly": {"time": (3600 * hours).tolist()}
        | {name: v.round(1).tolist() for name, (_, v) in asked.items()},
    }
