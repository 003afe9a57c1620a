"""Simulated devices against a real coordinator, real brokers, and a kill."""

import getpass
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner
from paho.mqtt.publish import single

from airquilt.intake.broker.certificates import new_authority, new_server
from airquilt.intake.devices.kinds import NAMES
from airquilt.store import Store, devices, health
from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_sim.cli import simulate
from airquilt_sim.devices.messages import Sent
from airquilt_sim.devices.sending import post, publisher
from rig import free_port, listens, wait_for


def add(rig, name, kind, *more):
    return rig.rows(
        "node", "add", name, "--kind", kind, "--lat", 50, "--lon", 20, "--since", "2025-01-01", "-y", *more
    )


def play(setup, *more):
    result = CliRunner().invoke(simulate, ["device", "--interval", "0", *more], input=json.dumps(setup))
    assert not result.exit_code, result.output


def pm25(rig):
    """How many values each node has."""
    counts = {}
    for row in rig.readings("--quantity", "pm25"):
        counts[row["station"]] = counts.get(row["station"], 0) + 1
    return counts


def status_of(port, method, path, headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, headers=headers or {})
        return connection.getresponse().status


def test_every_kind_delivers_with_the_defaults_and_a_kill_loses_nothing_that_was_answered(rig, monkeypatch):
    monkeypatch.setattr("airquilt_sim.devices.command.stop_on_signals", threading.Event)
    serve = rig.serve()
    setups = {kind: add(rig, kind, kind) for kind in NAMES}
    for setup in setups.values():
        assert {"url"} <= setup.keys() or {"broker", "topic"} <= setup.keys()
        play(setup, "--count", "1", "--repeat")
    play(setups["json"], "--count", "1", "--mqtt")
    expected = dict.fromkeys(NAMES, 1) | {"purpleair": 4, "json": 2}
    wait_for(lambda: pm25(rig) == expected, every=0.5)
    assert {(row["kind"], row["state"]) for row in rig.rows("node", "list")} == {(k, "online") for k in NAMES}
    assert re.search(r"dust +[\d.]+ +stored, but not analysed", rig.cli("device", "show", "ttn"))
    rig.cli("device", "map", "ttn", "dust=pm10")
    assert rig.readings("--quantity", "pm10", "--site", "ttn")

    assert "Server: 127.0.0.1" in rig.cli("node", "swap", "airrohr", "spare", "-y")
    assert "runs no agent" in rig.cli("node", "interval", "spare", 5, fails=True)

    secret = {"Authorization": f"Bearer {setups['json']['password']}"}
    path = "/in/" + setups["json"]["username"]
    assert status_of(rig.port, "GET", "/api/v1/nodes", secret) == 401
    assert status_of(rig.port, "GET", path, secret) == 405
    assert status_of(rig.port, "POST", path, secret | {"Content-Length": str(2**28)}) == 413

    answered = []

    def flood(setup):
        for at in range(100_000):
            problem = post(setup, Sent(json.dumps({"time": 1_750_000_000 + at, "pm25": at}).encode()))
            if problem.startswith("no answer"):
                return
            answered.extend([] if problem else [(setup["name"], at)])

    with ThreadPoolExecutor(8) as pool:
        floods = pool.map(flood, [add(rig, f"flood-{at}", "json") for at in range(8)])
        try:
            wait_for(lambda: len(answered) > 300, every=0.01)
        finally:
            serve.kill()
        list(floods)
    stored = [(row["station"], float(row["value"])) for row in rig.readings() if "flood" in row["station"]]
    assert {*answered} <= {*stored}
    assert len(stored) == len({*stored})
    assert not [
        setup
        for setup in setups.values()
        if setup.get("password", setup.get("url", "-" * 32))[-32:] in serve.output()
    ]


def test_devices_write_only_their_own_topics_and_the_plain_listeners_reach_nothing_else(rig, program):
    program("mosquitto")
    http, mqtt = free_port(), free_port()
    plain = "--plain-http", f"127.0.0.1:{http}", "--plain-mqtt", f"127.0.0.1:{mqtt}"
    agent = rig.rows("node", "add", "agent", "--lat", 50, "--lon", 20)
    for kind in "tasmota", "smartcitizen", "json", "airrohr":
        add(rig, kind, kind)
    rig.enter_context(socket.create_server(("127.0.0.1", rig.mqtt_port + 1)))  # Another program's.
    serve = rig.serve("--broker", "mosquitto", *plain)
    assert f"cannot listen on port {rig.mqtt_port + 1} " in serve.output()
    agent, tasmota, kit, script, rohr = (
        rig.rows("node", "file", name) for name in ("agent", "tasmota", "smartcitizen", "json", "airrohr")
    )
    assert tasmota["broker"] == f"mqtt://127.0.0.1:{mqtt}"
    assert f"devices with TLS publish to {script['broker']}" in serve.output()
    assert rohr["url"].startswith(f"http://127.0.0.1:{http}/in/")
    assert post(rohr, Sent(b'{"sensordatavalues": [{"value_type": "SDS_P2", "value": "3"}]}')) == ""
    token = {"Authorization": f"Bearer {rig.cli('token').strip()}"}
    assert {status_of(http, "GET", path, token) for path in ("/", "/api/v1/nodes", "/healthz")} == {404}

    def login(setup, **changes):
        setup = setup | changes
        return Broker.parse(setup["broker"], setup.get("username"), setup.get("password"), setup.get("ca"))

    will = {"topic": tasmota["topic"].replace("SENSOR", "LWT"), "payload": "Offline"}
    auth = {name: tasmota[name] for name in ("username", "password")}
    single(will["topic"], "Online", qos=1, hostname="127.0.0.1", port=mqtt, auth=auth, will=will)
    spies = [rig.subscribe("#", login(setup)) for setup in (tasmota, kit, script)]
    own_down = rig.subscribe(f"airquilt/nodes/{agent['id']}/down/+", login(agent))
    telemetry = b'{"Time": "2026-01-15T09:05:12", "SDS0X1": {"PM2.5": 1}}'
    for setup, body in (
        (tasmota, telemetry),
        (kit, b"{t:2026-01-15T08:05:00Z,87:2}"),
        (script, b'{"pm25": 4}'),
    ):
        with publisher(setup) as publish:
            for topic in {tasmota["topic"], kit["topic"], script["topic"]} - {setup["topic"]}:
                publish(Sent(b"forged", topic))
            for node in agent["id"], setup.get("username", "x"):
                publish(Sent(b"forged", f"airquilt/nodes/{node}/up/batch"))
                publish(Sent(b"forged", f"airquilt/nodes/{node}/down/command"))
            publish(Sent(body))
            wait_for(lambda name=setup["name"]: name in pm25(rig), every=0.3)
    assert [rig.rows("device", "show", name)["messages"] for name in ("tasmota", "smartcitizen", "json")] == [
        1
    ] * 3
    assert not [link.heard for link in (*spies, own_down) if link.heard]
    with Store(rig.data) as store:
        assert {refusal.node for refusal in health.refusals(store)} <= {"tasmota", "json"}
    for stranger in (
        login(agent, broker=tasmota["broker"]),
        login(agent, broker=script["broker"]),
        login(script, broker=agent["broker"]),
        login(script, username=None),
        login(tasmota, password="mistyped"),
    ):
        with Connection(stranger, "stranger", "#", on_message=print) as link:
            wait_for(lambda link=link: "refused the login" in link.problem)
    wait_for(lambda: "wrong password" in rig.cli("device", "show", "tasmota"))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_roles_share_their_plain_listeners_and_an_airgradient_tells_its_own_serial_number(
    rig, program, database
):
    program("mosquitto")
    http, other, mqtt = free_port(), free_port(), free_port()
    known, untold = "airgradient/readings/02da3b7c41e8", "airgradient/readings/02da3b7c5a10"
    add(rig, "known", "airgradient", "--device-id", known[-12:])
    for kind in "airgradient", "airrohr":
        add(rig, kind, kind)
    rig.serve("--broker", "mosquitto", "--role", "web", "--plain-http", f"127.0.0.1:{http}")
    for port in other, mqtt:
        worker = "--data", rig.data, "--role", "ingest", "--plain-mqtt", f"127.0.0.1:{port}"
        rig.run("airquilt", "serve", *worker).await_output("connected to")
    monitor, rohr = (rig.rows("node", "file", name) for name in ("airgradient", "airrohr"))
    assert monitor["broker"] == f"mqtt://127.0.0.1:{mqtt}"
    assert post(rohr, Sent(b'{"sensordatavalues": [{"value_type": "SDS_P2", "value": "3"}]}')) == ""
    with publisher(rig.rows("node", "file", "known") | {"broker": f"mqtt://127.0.0.1:{other}"}) as publish:
        publish(Sent(b'{"pm02": 2}'))
        wait_for(lambda: "known" in pm25(rig), every=0.3)
    with publisher(monitor) as publish:
        for topic in known, untold:
            publish(Sent(b'{"pm02": 1}', topic))
        wait_for(lambda: "airgradient" in pm25(rig), every=0.3)
    assert pm25(rig) == {"airgradient": 1, "airrohr": 1, "known": 1}
    assert rig.rows("node", "file", "airgradient")["topic"] == untold


def test_the_operators_broker_offers_devices_and_keeps_qos_1_through_a_kill(rig, program):
    port = free_port()
    authority, secure = new_authority(), free_port()
    server = new_server(authority, ["127.0.0.1"])
    (ca := rig.folder / "ca.pem").write_text(authority.certificate)
    (keys := rig.folder / "server.pem").write_text(server.certificate + server.key)
    (config := rig.folder / "theirs.conf").write_text(
        f"user {getpass.getuser()}\nallow_anonymous true\nlistener {port} 127.0.0.1\n"
        f"listener {secure} 127.0.0.1\ncertfile {keys}\nkeyfile {keys}\n"
    )
    theirs = rig.run(program("mosquitto"), "-c", config)
    wait_for(lambda: listens(port))

    def publish(topic, body, **more):
        single(topic, body, qos=1, hostname="127.0.0.1", port=port, **more)

    sensor = {
        "dev_cla": "pm25",
        "unit_of_meas": "μg/m³",
        "stat_t": "balcony/sensor/fine/state",
        "dev": {"ids": "1"},
    }
    publish("homeassistant/sensor/balcony/fine/config", json.dumps(sensor), retain=True)
    publish(sensor["stat_t"], "16", retain=True)
    serve = rig.serve()
    rig.cli("device", "broker", "add", url := f"mqtts://ha:hunter2@127.0.0.1:{secure}")
    wait_for(lambda: "is not trusted" in rig.rows("device", "broker", "list")[0]["problem"], every=0.3)
    rig.cli("device", "broker", "add", url, "--broker-ca", ca)
    (offer,) = wait_for(lambda: rig.rows("device", "offers"), every=0.3)
    add(rig, "balcony", offer["kind"], "--device-id", offer["device_id"], "--broker", offer["broker"])
    publish(sensor["stat_t"], "17", retain=True)
    wait_for(lambda: pm25(rig), every=0.3)
    serve.kill()
    publish(sensor["stat_t"], "18", retain=True)
    restarted = rig.serve()
    wait_for(lambda: pm25(rig) == {"balcony": 2}, every=0.3)
    theirs.kill()
    with Store(rig.data) as store:
        wait_for(lambda: devices.brokers(store)[0].problem)
    assert [float(row["value"]) for row in rig.readings()] == [17, 18]
    assert "hunter2" not in serve.output() + restarted.output() + rig.cli("device", "broker", "list")


def test_devices_are_heard_where_the_whole_network_runs_on_the_operators_broker(rig, program):
    rig.mosquitto(program("mosquitto"))
    rig.serve("--broker", rig.broker_url)
    setup = add(rig, "script", "json")
    assert setup["broker"] == rig.broker_url
    with Store(rig.data) as store:
        wait_for(lambda: store.get(devices.LISTENING))
    single(setup["topic"], '{"pm25": 1}', qos=1, hostname="127.0.0.1", port=rig.mqtt_port)
    wait_for(lambda: pm25(rig) == {"script": 1}, every=0.3)
