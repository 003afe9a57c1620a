"""Feeds through the API, against stand-ins."""

import pytest

from airquilt_sim.feeds.faults import KEY
from airquilt_sim.feeds.server import StandIn
from airquilt_sim.feeds.world import World


@pytest.fixture
def stand_in(monkeypatch):
    with StandIn(World(sensors=6)) as running:
        monkeypatch.setenv("AIRQUILT_FEEDS_URL", running.url)
        yield running


def test_a_feed_is_added_around_the_network_credited_and_removed_and_its_key_is_never_shown(api, stand_in):
    assert {feed["state"] for feed in api.get("feeds")} == {"off"}
    assert not stand_in.asked
    nodes = api.get("status")["nodes"]
    assert len(api.post("feeds/preview", {"kind": "openaq", "key": KEY})["stations"]) == 4
    answers = [
        api.post("feeds", {"kind": "openaq", "key": "mistaken-key"}, status=400),
        api.post("feeds", {"kind": "openaq", "key": KEY, "url": stand_in.url}, status=400),
        api.post("feeds", {"kind": "openaq", "key": KEY, "lat": 45, "lon": -15}, status=409),
    ]
    assert api.get("status")["nodes"] == nodes
    answers += [api.post("feeds", {"kind": "openaq", "key": key}) for key in (KEY, "")]
    answers += [api.get(path) for path in ("feeds", "settings", "nodes", "status")]
    assert KEY not in str(answers)
    assert "mistaken-key" not in str(answers)
    assert answers[-1]["nodes"] == nodes + 4
    api("PATCH", "settings", {"public_view": True})
    assert api.client.get("/public/map.json").json["credit"] == answers[-1]["credits"][0]["text"]

    api.post("feeds/remove", {"kind": "openaq", "delete": True}, status=409)
    assert api.post("feeds/remove", {"kind": "openaq", "delete": True, "confirm": True}) == {"nodes": 4}
    api.post("feeds/remove", {"kind": "openaq"}, status=404)
    assert (api.get("status")["nodes"], api.get("status")["credits"]) == (nodes, [])
