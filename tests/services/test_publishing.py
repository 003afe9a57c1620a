"""What goes out on MQTT for other tools."""

import json

import pytest
from jinja2.sandbox import SandboxedEnvironment

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.publishing.publisher import Publisher, latest_message
from airquilt.services.settings import change_settings
from airquilt.store import flags, network
from records import START, deliver, enrol
from rig import wait_for

NAME = "{{ 1 / 0 }} roof/#"


@pytest.fixture
def retained(store):
    """A broker's retained messages, after each call."""
    messages = {}
    publisher = Publisher(store, messages.__setitem__)
    enrol(store, NAME)
    deliver(
        store, NAME, {"co_ppm": [0.5], "pm25": [12], "humidity": [250]}, start=now_ms() / HOUR_MS, period_s=60
    )

    def update(after_ms=0):
        publisher.update(now_ms() + after_ms)
        return {topic: payload.decode() for topic, payload in messages.items() if payload}

    return update


def test_a_flagged_value_is_not_published_and_discovery_is_off_by_default(retained):
    (topic, payload), status = (messages := retained()).popitem(), messages
    assert status == {"airquilt/status": "online"}
    assert (topic.count("/"), "#" in topic) == (2, False)
    latest = json.loads(payload)
    assert (latest["node"], latest["pm25"], latest["units"]["co"]) == (NAME, 12, "ug/m3")
    assert ("humidity" in latest, latest["flags"]) == (False, {"humidity": "impossible"})


@pytest.mark.parametrize(("reading", "examined"), [(0, 0), (0, 30), (9, 0)])
def test_a_value_keeps_its_flag_when_its_node_or_the_analysis_falls_behind(store, reading, examined):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [17]}, start=START + reading)
    stuck = flags.DayFlags(START // 24, network.deployments(store)[0].id, 0, "pm25", ["stuck"] + [""] * 23)
    flags.replace(store, stuck.day, stuck.day, [stuck])
    store.put("examined", {"revision": 0, "hour": START + examined})
    assert latest_message(node_rows(store, now_ms=now_ms())[0])["flags"] == {"pm25": "stuck"}


def test_an_unplugged_board_leaves_no_value_standing(wire):
    wire.node("a")
    wire.drain()
    deliver(wire.store, "a", {"pm25": [17]})
    assert "pm25" in node_rows(wire.store, now_ms=now_ms())[0]["latest"]
    wire.store.sql.execute("UPDATE channels SET heard_ms = heard_ms - ?", (3 * HOUR_MS,))
    assert node_rows(wire.store, now_ms=now_ms())[0]["latest"] == {}


def test_home_assistant_can_read_what_it_is_told_of(store, retained):
    def states(messages):
        found = {}
        for config in (json.loads(text) for topic, text in messages.items() if topic.endswith("/config")):
            latest = json.loads(messages[config["state_topic"]])
            templates = config["value_template"], config["availability"][1]["value_template"]
            rendered = [
                SandboxedEnvironment().from_string(text).render(value_json=latest) for text in templates
            ]
            found[config["device_class"]] = (*rendered, config["unit_of_measurement"])
        return found

    change_settings(store, {"home_assistant": True})
    assert states(retained()) == {
        "carbon_monoxide": ("0.5", "online", "ppm"),
        "pm25": ("12.0", "online", "µg/m³"),
        "humidity": ("None", "online", "%"),
    }
    assert states(retained(HOUR_MS))["pm25"][1] == "offline"
    network.deploy(store, network.get_node(store, NAME), None, at_ms=now_ms())
    assert states(retained())["pm25"][1] == "offline"
    network.revoke(store, NAME)
    assert retained() == {"airquilt/status": "online"}


def test_discovery_is_repeated_when_home_assistant_restarts_and_the_will_says_offline(rig, program):
    rig.mosquitto(program("mosquitto"))
    rig.cli("config", "home-assistant", "true")
    coordinator, board = rig.serve("--broker", rig.broker_url), rig.board()
    rig.agent(rig.enrol("a"), board)
    board.send(pm25=1)
    assistant, status = rig.subscribe("homeassistant/sensor/+/pm25/config"), rig.subscribe("airquilt/status")
    wait_for(lambda: len(assistant.heard) == 1)
    assistant.publish("homeassistant/status", b"online")
    wait_for(lambda: len(assistant.heard) == 2)
    coordinator.kill()
    wait_for(lambda: status.heard[-1][1] == b"offline")
