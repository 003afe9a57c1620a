"""The history of changes, and that no secret reaches it or any other answer to a viewer."""

import io
import json
import re

import pytest
from click.testing import CliRunner

from airquilt.cli.main import airquilt as commands
from airquilt.core.times import now_ms
from airquilt.store import devices, network, tokens
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World

STREET = """<osm version="0.6">
<node id="1" lat="41.9" lon="-15.1"/><node id="2" lat="42.1" lon="-14.9"/>
<way id="3"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way>
</osm>"""


@pytest.fixture
def run(folder):
    def command(*words):
        result = CliRunner(env={"SUDO_USER": "pi"}).invoke(commands, [*words, "--data", str(folder)])
        assert result.exit_code == 0, result.output
        return result.stdout

    return command


def test_each_change_and_each_undoing_is_listed_and_a_refusal_is_not(api, names):
    node, alert = {"node": names["first"]}, api.get("alerts", state="open")[0]["id"]
    gain = {"quantity": "pm25", "gain": 2}
    steps = [
        ("POST", f"alerts/{alert}/acknowledge", {}, "Acknowledged alert"),
        ("DELETE", f"alerts/{alert}/acknowledge", None, "Took back the acknowledgement"),
        ("POST", f"alerts/{alert}/snooze", {"hours": 72}, "Snoozed alert .* for 3 days"),
        (
            "PATCH",
            "settings",
            {"timezone": "Asia/Tokyo"},
            "Changed the setting timezone from UTC to Asia/Tokyo",
        ),
        (
            "POST",
            "node/exclude",
            node | {"from": "2020-03-01", "note": "Dust"},
            "Excluded .*00:00 JST on.*Dust",
        ),
        ("DELETE", "verdicts/1", None, "Undid verdict 1, which excluded all quantities"),
        ("POST", "calibrations/manual", node | gain, "Calibrated pm25"),
        ("DELETE", "calibrations/1", None, "Undid calibration 1"),
        ("POST", "corrections/model", node | {"to": "sps30"}, "Set the sensor model .* to sps30"),
        ("POST", "nodes", {"name": "new"}, "Enrolled new"),
        ("POST", "node/move", {"node": "new", "site": "twin"}, "Made change 1: new is at twin"),
        ("DELETE", "changes/1", None, "Undid change 1: new is at twin"),
        ("PATCH", "node", {"node": "new", "note": "Ladder"}, "Wrote a note on new: Ladder"),
        ("PATCH", "node", {"node": "new", "interval_s": 30}, "Set the interval of new to 30 s"),
        ("PATCH", "node", {"node": "new", "name": "old"}, "Renamed new to old"),
        ("POST", "node/rekey", {"node": "old"}, "Gave old a new key"),
        ("POST", "node/revoke", {"node": "old"}, "Revoked the key of old"),
        ("POST", "node/remove", {"node": "old", "confirm": True}, "Removed old"),
        ("POST", "tokens", {"name": "gis", "role": "viewer"}, "Made the token gis, with the role viewer"),
        ("DELETE", "tokens/2", None, "Revoked the token gis"),
    ]
    assert api.get("activity") == []
    for method, path, body, _ in steps:
        api(method, path, body)
    api("PATCH", "node", node | {"note": "Never stored", "name": "twin"}, status=400)
    rows = api.get("activity")
    for row, (*_, expected) in zip(reversed(rows), steps, strict=True):
        assert re.match(expected, row["summary"])
    assert {row["author"] for row in rows} == {"operator (token 1)"}
    assert api.get("activity", before=rows[1]["id"], limit=2) == rows[2:4]
    assert api.get("activity", search="%") == []


def test_feeds_areas_plans_land_use_devices_and_the_public_site_are_listed(api, store, names, monkeypatch):
    def upload(path, name, text):
        return api.post(path, data={"file": (io.BytesIO(text.encode()), name)})

    api.post(f"plan/trials/{api.finished(api.post('plan/trials', {'count': 2}))['id']}/adopt")
    site = {"site": api.get("advice")[0]["site"]}
    api.post("advice/decisions", site | {"state": "rejected", "note": "No power."})
    api.post("advice/decisions/undo", site)
    with StandIn(World(sensors=2)) as stand_in:
        monkeypatch.setenv("AIRQUILT_FEEDS_URL", stand_in.url)
        api.post("feeds", {"kind": "openaq", "key": KEY})
    api.post("feeds/remove", {"kind": "openaq", "delete": True, "confirm": True})
    school = {"type": "Point", "coordinates": [-15, 42]}
    feature = {"type": "Feature", "properties": {"name": "School"}, "geometry": school}
    upload("areas", "a.geojson", json.dumps({"type": "FeatureCollection", "features": [feature]}))
    api.post("areas/remove", {"everything": True, "confirm": True})
    assert api.finished(upload("landuse", "town.osm", STREET))["state"] == "done"
    (broker,) = api.post("devices/brokers", {"broker": "mqtt://user:hunter2@127.0.0.1:9"})
    api("DELETE", f"devices/brokers/{broker['id']}")
    api.post("nodes", {"name": "plug", "kind": "tasmota"})
    api("PATCH", "device", {"node": "plug", "device_id": "kitchen"})
    api.post("public/show", {"node": names["first"], "name": "Library"})
    api.post("public/hide", {"node": names["first"]})

    expected = [
        "Saved a plan, and pushed its advice of 2 sites",
        "Marked the advised site .* as rejected. No power",
        "Took back that the advised site .* was rejected",
        "Set up the feed OpenAQ",
        "Stopped the feed OpenAQ",
        "Deleted all that the feed OpenAQ had brought",
        "Added School to the districts and places",
        "Removed School from the districts and places",
        "Took the streets and land use from town.osm",
        "Added the broker mqtt://127.0.0.1:9",
        "Left the broker mqtt://127.0.0.1:9",
        "Enrolled plug",
        "Changed the id, broker or topic of plug",
        "Made .* public, as Library",
        "Made .* private",
    ]
    for row, pattern in zip(reversed(api.get("activity")), expected, strict=True):
        assert re.match(pattern, row["summary"])
        assert row["author"] == "operator (token 1)"


def test_a_job_and_a_command_have_their_authors(api, run):
    table = b"time,station,pm25\n2020-01-01T00:00Z,far,7\n2020-01-01T01:00Z,far,8\n"
    assert api.finished(api.post("imports", data={"file": (io.BytesIO(table), "a.csv")}))["state"] == "done"
    link = run("user", "add", "Ada", "--role", "editor")
    secret = run("token", "--role", "viewer").strip()
    run("user", "alerts", "ada", "--to", "json://127.0.0.1:9/x", "--topic", "air", "--digest", "7")
    assert api.app.test_client().get(link[link.index("/join") :].strip()).status_code == 200
    assert (
        api.client.get("/api/v1/status", environ_base={"HTTP_AUTHORIZATION": f"Bearer {secret}"}).json["role"]
        == "viewer"
    )
    assert [(row["author"], row["summary"]) for row in json.loads(run("activity", "--format", "json"))] == [
        ("pi (command)", "Chose that Ada gets air alerts and a digest at 07:00, at a new address."),
        ("pi (command)", "Made the token 3, with the role viewer."),
        ("pi (command)", "Added the user Ada, as an editor."),
        ("operator (token 1)", "Imported a.csv, with 2 new values."),
    ]


def test_no_answer_to_a_viewer_holds_a_secret(app, api, store, monkeypatch):
    with StandIn(World(sensors=2)) as stand_in:
        monkeypatch.setenv("AIRQUILT_FEEDS_URL", stand_in.url)
        api.post("feeds", {"kind": "openaq", "key": KEY})
    hidden = "hunter2"
    broker = f"mqtt://user:{hidden}@127.0.0.1:9"
    api("PATCH", "settings", {"notify": [f"json://127.0.0.1:9/{hidden}"], "home_assistant_broker": broker})
    for tiles in (f"https://tiles.example.org/{{z}}/{{x}}/{{y}}.png?key={hidden}", ""):
        api("PATCH", "settings", {"tile_url": tiles})
    api.post("devices/brokers", {"broker": broker})
    invitation = api.post("users", {"name": "Ada", "role": "viewer"})["link"].partition("=")[2]
    api.post("user/alerts", {"name": "Ada", "destination": f"json://127.0.0.1:9/{hidden}"})
    secrets = {hidden, KEY, invitation, api.token}
    nodes = {"box": "agent", "poster": "json", "publisher": "tasmota"}
    for name, kind in nodes.items():
        api.post("nodes", {"name": name, "kind": kind})
        secrets.add(network.get_node(store, name).key.hex())
        if kind != "agent":
            setup = api.get("device/setup", node=name)
            secrets.add(setup["password"] or setup["url"].rpartition("/")[2])
            sent = devices.traffic(store, [number := network.get_node(store, name).id])
            sent[number].last_body = f'{{"wifi": "{hidden}"}}'.encode()
            devices.save_traffic(store, sent)
            assert hidden in api.get("device", node=name)["last_message"]
    secrets.add(re.search('key = "(.*)"', api.get("node/file", node="box"))[1])

    monkeypatch.setattr(app.extensions["jobs"], "start", refuse_jobs)
    client, answered = app.test_client(), set()
    client.get(tokens.login_link(store, "", role="viewer", now_ms=now_ms()))
    paths = [rule.rule for rule in app.url_map.iter_rules() if "GET" in rule.methods and "<" not in rule.rule]
    for path in paths:
        for query in ({}, *({"node": name} for name in nodes)):
            with client.get(path, query_string=query) as answer:
                assert not [secret for secret in secrets if secret.encode() in answer.data], path
                answered |= {path} if answer.status_code == 200 else set()
    for table in ("readings", "hourly", "map", "forecast", "advice", "alerts"):
        with client.get(f"/api/v1/export/{table}?as_is=true") as answer:
            assert answer.status_code == 200
            assert not [secret for secret in secrets if secret.encode() in answer.data], table
    assert answered > {f"/api/v1/{name}" for name in ("settings", "feeds", "device", "node", "activity")}


def refuse_jobs(*_, **__):
    """Their answers are made of readings, and each would take a process."""
    raise InputError("not in this test")
