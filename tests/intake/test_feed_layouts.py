"""Replies in the services' own layouts, sound and spoiled."""

import gzip
import json
import math
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt.core.feeds import Circle, Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, HOUR_MS, iso, parse_time
from airquilt.intake.feeds import open_meteo, openaq, purpleair, sensor_community
from airquilt.intake.feeds.client import Client, Clock, FeedError, NoSuchPath
from airquilt.intake.feeds.declaration import Measured
from airquilt.intake.feeds.stations import spread_out

NOW_MS = parse_time("2026-01-15T08:05Z", "UTC")
KRAKOW = Circle(50.06, 19.94, 12)
SENSOR = Sensor("7", "SDS011")
STATION = Station("9900411", "a", 50.06, 19.94, (SENSOR,))
DAY = Period(NOW_MS - DAY_MS, NOW_MS)
READERS = {
    "openaq_hours": lambda client: openaq.hours(client, STATION, SENSOR, DAY),
    "purpleair_api_history": lambda client: purpleair.hours(client, STATION, SENSOR, DAY),
    "purpleair_api_sensors": lambda client: purpleair.latest(client, KRAKOW, [STATION]),
    "sensorcommunity_area": lambda client: sensor_community.latest(client, KRAKOW),
}
OTHER_READERS = {
    "openaq_locations": lambda client: openaq.stations(client, KRAKOW),
    "openmeteo_forecast": lambda client: open_meteo.latest(client, KRAKOW),
}


class Canned(Client):
    """It opens no connection."""

    def __init__(self, answer):
        super().__init__("it", clock=Clock(lambda: NOW_MS, print))
        self.get = lambda _host, path, *_, **__: answer(path)


def read(reader, body):
    with closing(Canned(lambda _: json.dumps(body).encode())) as client:
        return list(reader(client))


def sample(shared, name):
    return json.loads((shared / f"data/messages/{name}.json").read_text())


@pytest.mark.parametrize("name", READERS)
def test_a_sample_gives_its_values(shared, name):
    message = sample(shared, name)
    found = [
        (each.station, label.quantity, value, label.unit, iso(each.start_ms))
        for each in read(READERS[name], message["body"])
        if isinstance(each, Measured)
        for label, value in each.values.items()
        if not math.isnan(value)
    ]
    expected = [
        (e.get("device", STATION.id), e["quantity"], e["value"], e["unit"], e["time"])
        for e in message["expected"]
    ]
    assert sorted(found) == sorted(expected)


def test_samples_of_stations_and_weather(shared):
    body = sample(shared, "openaq_locations")["body"]
    (station,) = read(OTHER_READERS["openaq_locations"], body)
    assert (station.name, station.reference, station.credit, len(station.sensors)) == (
        "Example Avenue",
        True,
        "EEA",
        2,
    )
    body["results"][0]["datetimeLast"]["utc"] = "2024-01-01T00:00:00Z"
    assert not read(OTHER_READERS["openaq_locations"], body)

    now, _, last = read(OTHER_READERS["openmeteo_forecast"], sample(shared, "openmeteo_forecast")["body"])
    assert (now.hour, now.issued, last.issued) == (NOW_MS // HOUR_MS, None, now.hour)
    northerly = {
        "temperature": 7.4,
        "humidity": 74,
        "boundary_layer_height": 415,
        "wind_east": 0,
        "wind_north": -2.42,
    }
    assert last.values == pytest.approx(northerly)


def spoil(body, route, junk):
    if not route or not isinstance(body, dict | list) or not body:
        return junk
    key = list(body)[route[0] % len(body)] if isinstance(body, dict) else route[0] % len(body)
    body = body.copy()
    body[key] = spoil(body[key], route[1:], junk)
    return body


@pytest.mark.parametrize("name", READERS | OTHER_READERS)
@given(
    route=st.lists(st.integers(0, 20), min_size=2, max_size=6),
    junk=st.sampled_from(
        [None, "", "nan", "inf", "\0", -1, 10**400, 1e308, True, [], {}, "0001-01-01T00:00:00+23:00"]
    ),
)
def test_a_spoiled_reply_is_read_or_refused(shared, name, route, junk):
    with suppress(FeedError):
        found = read((READERS | OTHER_READERS)[name], spoil(sample(shared, name)["body"], route, junk))
        assert not any(math.isinf(value) for each in found for value in getattr(each, "values", {}).values())


def test_last_years_archive_is_packed_and_a_sensors_earlier_home_is_left_out():
    text = (
        "sensor_id;sensor_type;location;lat;lon;timestamp;P1;durP1;ratioP1;P2;durP2;ratioP2\n"
        "7;SDS011;9900411;50.06;19.94;2025-12-31T00:02:11;12.55;;;7.03;;\n"
        "7;SDS011;9900411;50.06;19.94;2025-12-31T00:04:43;nan;;;unavailable;;\n"
        "7;SDS011;123;48.1;11.5;2025-12-31T00:07:00;9;;;8;;\n"
        "7;SDS011;99004"
    )

    def answer(path):
        if path != "/2025/2025-12-31/2025-12-31_sds011_sensor_7.csv.gz":
            raise NoSuchPath(path)
        return gzip.compress(text.encode())

    with closing(Canned(answer)) as client:
        day = parse_time("2025-12-31", "UTC") // DAY_MS
        (found,) = sensor_community.archived(client, STATION, SENSOR, Period.of_days(day, day))
        assert not list(sensor_community.archived(client, STATION, SENSOR, Period.of_days(day + 1, day + 1)))
    assert (iso(found.start_ms), found.model, *found.values.values()) == (
        "2025-12-31T00:02:11Z",
        "sds011",
        12.55,
        7.03,
    )


def test_few_stations_are_chosen_far_apart_and_those_in_use_stay():
    line = [Station(str(n), "", 50 + n / 100, 20, ()) for n in range(9)]
    assert {station.id for station in spread_out(line, 3)} == {"0", "4", "8"}
    assert {station.id for station in spread_out(line, 3, {"0", "1"})} == {"0", "1", "8"}
