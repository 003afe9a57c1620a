"""Each kind of device is read rightly, and nothing that it could send stops the others."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airquilt.core.times import iso
from airquilt.intake.devices.kinds import NAMES
from airquilt.store import channels, network
from airquilt_agent.protocol.quantities import Label, conversion
from airquilt_sim.devices.messages import FIRMWARE, Air
from device_bench import Bench

SAMPLES = {
    "airrohr_post": "airrohr",
    "purpleair_post": "purpleair",
    "thingsstack_webhook": "ttn",
    "chirpstack_mqtt": "chirpstack",
    "tasmota_sensor": "tasmota",
    "esphome_state": "esphome",
    **dict.fromkeys(("airgradient_local", "airgradient_mqtt_two_lasers"), "airgradient"),
    **dict.fromkeys(("smartcitizen_raw", "smartcitizen_raw_late_no_pm"), "smartcitizen"),
}
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=70),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(st.characters()), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture
def bench(store):
    return Bench(store)


def send(bench, device, body, topic=""):
    return bench.post(device, body) if "url" in device else bench.publish(topic or device["topic"], body)


def simulated(device):
    air = Air(datetime(2026, 1, 15, 8, tzinfo=UTC), 0, device.get("topic", ""), 12.5, 21.0, 10.0, 70.0)
    return FIRMWARE[device["kind"]][0](air)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_gives_its_values_once(bench, shared, sample):
    message = json.loads((shared / "data" / "messages" / f"{sample}.json").read_text())
    device = bench.add("a", SAMPLES[sample])
    for _ in range(2):
        send(
            bench,
            device,
            message["body"],
            sample == "esphome_state" and device["topic"] + "/sensor/pm_2_5/state",
        )
    stored = bench.stored("a")
    assert len(stored) == len(message["expected"])
    for right in message["expected"]:
        assert [
            channel
            for channel, quantity, unit, value, start_ms, _ in stored
            if (quantity, unit, value) == (right["quantity"], right["unit"], right["value"])
            and (channel, iso(start_ms))
            == (right.get("channel", channel), right.get("time", iso(bench.time_ms)))
        ], right


@pytest.mark.parametrize("kind", NAMES)
def test_the_simulated_air_comes_out_in_our_units(bench, kind):
    device = bench.add("a", kind)
    for sent in simulated(device):
        send(bench, device, sent.body, sent.topic)
    air = {}
    for _, quantity, unit, value, *_ in bench.stored("a"):
        gain, offset = conversion(Label(quantity, unit))
        air.setdefault(quantity, round(value * gain + offset, 6))
    assert (air["pm25"], air["temperature"], air["humidity"], air.get("pressure", 992.4)) == (
        12.5,
        10,
        70,
        992.4,
    )
    assert not bench.record("a")["unreadable"]
    assert not [step for step in device["steps"] if "{" in step["text"] or "None" in step["code"]]


def test_what_is_no_measurement_is_left_out_and_each_chip_has_its_model(bench):
    pairs = {
        "P1": "900",
        "SPS30_P2": "nan",
        "SPS30_P1": "20",
        "PMS_P2": "-1",
        "PMS_P0": "3",
        "temperature": "-1",
    }
    listed = [{"value_type": name, "value": value} for name, value in pairs.items()]
    bench.post(bench.add("rohr", "airrohr"), {"sensordatavalues": listed})
    assert [row[:4] for row in bench.stored("rohr")] == [
        ("DHT22", "temperature", "°C", -1),
        ("PMS5003", "pm1", "ug/m3", 3),
        ("SPS30", "pm10", "ug/m3", 20),
    ]
    assert sorted(bench.store.sql.execute("SELECT model FROM channels")) == [
        ("dht22",),
        ("pms5003",),
        ("sps30",),
    ]

    bench.publish(
        bench.add("grad", "airgradient")["topic"], {"pm02": -1, "atmp": -1001, "rhum": -1, "pm10": 0}
    )
    assert [row[1:4] for row in bench.stored("grad")] == [("pm10", "ug/m3", 0)]

    chips = {
        "ESP32": {"Temperature": 120},
        "BMP280-76": {"Temperature": 50, "Pressure": 744, "Humidity": None},
    }
    units = {"TempUnit": "F", "PressureUnit": "mmHg"}
    bench.publish(
        bench.add("tas", "tasmota")["topic"], {"Time": "1970-01-01T00:00:09+00:00", **chips, **units}
    )
    assert [row[1:5] for row in bench.stored("tas")] == [
        ("pressure", "mmHg", 744, bench.time_ms),
        ("temperature", "°F", 50, bench.time_ms),
    ]


def test_a_purpleairs_lasers_come_first_as_twins(bench):
    device = bench.add("a", "purpleair")
    bench.post(device, simulated(device)[0].body)
    own = channels.of_nodes(bench.store)[network.get_node(bench.store, "a").id]
    assert [channel.name for channel in own] == ["atm a", "atm b", "cf1 a", "cf1 b", "weather"]


def replaced(tree, place, new):
    """With one part, however deep, replaced or renamed."""
    if not tree or not isinstance(tree, dict | list) or not place:
        return new
    key = [*(tree if isinstance(tree, dict) else range(len(tree)))][place[0] % len(tree)]
    if isinstance(tree, dict) and isinstance(new, str) and place == [place[0]] and place[0] % 2:
        tree[new] = tree.pop(key)
    else:
        tree[key] = replaced(tree[key], place[1:], new)
    return tree


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.lists(st.integers(0, 11), max_size=3), new=ANY_JSON, noise=st.binary(max_size=20))
def test_no_message_raises(bench, place, new, noise):
    bench.devices = getattr(bench, "devices", None) or [bench.add(kind, kind) for kind in NAMES]
    for device in bench.devices:
        sent = simulated(device)[0]
        body = (
            sent.body + noise
            if device["kind"] == "smartcitizen"
            else json.dumps(replaced(json.loads(sent.body), place, new))
        )
        send(bench, device, body, sent.topic)
        send(bench, device, noise, simulated(device)[-1].topic)
        assert bench.record(device["name"])["last_heard"] or not noise
