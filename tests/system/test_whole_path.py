"""From a serial board, or a recording, to advice that nodes have confirmed."""

import json
import signal
import subprocess
from collections import Counter

import pytest

from rig import PROGRAMS, cli, csv_rows, wait_for


@pytest.fixture(params=["embedded", "mosquitto"])
def coordinator(request, rig, program):
    if request.param == "embedded":
        return rig.serve()
    rig.mosquitto(program("mosquitto"))
    return rig.serve("--broker", rig.broker_url)


def test_a_line_on_a_serial_port_is_stored_as_it_came(rig, coordinator):
    board = rig.board()
    agent = rig.agent(rig.enrol("Café +/#"), board)
    board.send(temperature=21.4, no2_ppb=18, battery=3.71)
    rows = wait_for(rig.readings)
    assert {(r["station"], r["channel"], r["quantity"], r["value"], r["unit"], r["flag"]) for r in rows} == {
        ("Café +/#", "json", "temperature", "21.4", "°C", ""),
        ("Café +/#", "json", "no2", "18.0", "ppb", ""),
        ("Café +/#", "json", "battery", "3.71", "", ""),
    }
    wait_for(lambda: agent.status()["backlog"] == 0)
    assert rig.node("Café +/#")["latest"]["no2"]["value"] == pytest.approx(18 * 1.8804, rel=1e-4)

    published = rig.subscribe("airquilt/latest/+")
    topic, payload = wait_for(lambda: [m for m in published.heard if b"temperature" in m[1]])[0]
    assert topic == "airquilt/latest/Caf%C3%A9%20%2B%2F%23"
    assert json.loads(payload)["temperature"] == 21.4

    assert coordinator.stop(signal.SIGINT) == 0
    assert not coordinator.group_is_alive()


def test_a_replayed_network_is_stored_once_and_ends_in_confirmed_advice(rig, coordinator, shared):
    network = shared / "data/networks/beijing2018"
    for _ in range(2 if "--broker" in coordinator.command else 1):
        replay = rig.run("airquilt-sim", "replay", network, "--data", rig.data)
        assert replay.popen.wait(220) == 0, replay.output()

    imported = rig.folder / "imported"
    cli("import", network / "readings.csv.gz", "--stations", network / "stations.csv", "--data", imported)
    ours, theirs = (
        Counter(
            line.rpartition(",")[0]
            for line in cli("export", "readings", "--as-is", "--data", data).splitlines()
        )
        for data in (rig.data, imported)
    )
    assert ours == theirs
    assert (len(ours), max(ours.values())) == (1 + 269_428, 1)

    cells = rig.api("/api/v1/map.geojson?quantity=pm25")["features"]
    known = [cell["properties"] for cell in cells if cell["properties"]["value"] is not None]
    assert len(known) > 1000
    assert all(cell["low"] <= cell["value"] <= cell["high"] and cell["aqi"] > 0 for cell in known)
    wait_for(lambda: [alert for alert in rig.api("/api/v1/alerts") if alert["cause"] == "event"])
    assert all(node["advice_confirmed"] for node in rig.api("/api/v1/nodes"))

    advised = [row["site"] for row in csv_rows(rig.cli("export", "advice")) if row["action"] == "add"]
    assert len(advised) == 5
    listener = rig.subscribe("airquilt/advice")
    wait_for(lambda: any([s["site"] for s in json.loads(m[1])["sites"]] == advised for m in listener.heard))
    state = next((rig.data / "simulated").iterdir())
    status = subprocess.check_output([PROGRAMS / "airquilt-agent", "status", "--state", state], text=True)
    assert "0 readings waiting" in status
    assert all(site in status for site in advised)


def test_a_new_subscriber_gets_only_the_retained_messages_that_it_asked_for(rig, coordinator):
    board = rig.board()
    rig.agent(rig.enrol("a"), board)
    board.send(pm25=4)
    everything = rig.subscribe("airquilt/#")
    wait_for(lambda: {"airquilt/latest/a", "airquilt/status"} <= {topic for topic, _ in everything.heard})
    status = rig.subscribe("airquilt/status")
    wait_for(lambda: ("airquilt/status", b"online") in status.heard)
    assert {topic for topic, _ in status.heard} == {"airquilt/status"}
