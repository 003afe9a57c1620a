"""Publishing to the broker that Home Assistant has already: a second, real Mosquitto with a login."""

import json
import subprocess
from contextlib import closing

import pytest

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.publishing.assistant_link import PATIENCE_MS, AssistantLink, link_state, link_troubles
from airquilt.services.settings import change_settings
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.connection import Broker
from records import deliver, enrol
from rig import free_port, listens, wait_for


@pytest.fixture
def theirs(rig, program):
    """Its process, with the `url` that logs in."""
    port, passwords = free_port(), rig.folder / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, "airquilt", "se/cret"], check=True)
    (config := rig.folder / "theirs.conf").write_text(
        f"user root\nlistener {port} 127.0.0.1\npassword_file {passwords}\n"
    )
    process = rig.run(program("mosquitto"), "-c", config)
    wait_for(lambda: listens(port))
    process.url = f"mqtt://airquilt:se%2Fcret@127.0.0.1:{port}"
    return process


def standing(client):
    return {topic: payload for topic, payload in dict(client.heard).items() if payload}


def test_it_follows_the_setting_and_the_brokers_life_and_shows_no_password(rig, theirs):
    coordinator, board = rig.serve(), rig.board()
    rig.agent(rig.enrol("a"), board)
    board.send(pm25=7)
    said = rig.cli("config", "home_assistant_broker", theirs.url.replace("cret", "cretary"))

    def link():
        return rig.api("/api/v1/settings")["home_assistant_link"] or {"problem": "untried"}

    wait_for(lambda: "refused the login" in link()["problem"])
    said += rig.cli("config", "home_assistant_broker", theirs.url)
    assistant = rig.subscribe("#", Broker.parse(theirs.url))

    def all_is_there():
        found = standing(assistant)
        configs = [json.loads(found[topic]) for topic in found if topic.endswith("/pm25/config")]
        latest = json.loads(found.get(configs[0]["state_topic"], "{}")) if configs else {}
        return latest.get("pm25") == 7 and found["airquilt/status"] == b"online" and not link()["problem"]

    wait_for(all_is_there)
    theirs.kill()
    wait_for(lambda: link()["problem"])
    assistant.heard.clear()
    theirs.start()
    wait_for(all_is_there)

    said += rig.cli("config") + str(rig.api("/api/v1/settings")) + coordinator.output()
    assert "cret" not in said
    rig.cli("config", "home_assistant_broker", "")
    wait_for(lambda: standing(assistant) == {"airquilt/status": b"offline"})


def test_a_broker_that_stays_away_is_an_alert_until_it_is_no_longer_wanted(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1]}, start=now_ms() / HOUR_MS, period_s=60)
    change_settings(store, {"home_assistant_broker": f"mqtt://me:secret@127.0.0.1:{free_port()}"})

    def troubles(after_ms):
        return [c.message for c in link_troubles(store, load_settings(store), {}, now_ms() + after_ms)]

    with closing(AssistantLink(store, on_withdrawn=print)) as link:
        wait_for(lambda: link.update(now_ms()) or link_state(store, load_settings(store)))
        assert troubles(0) == []
        (message,) = troubles(PATIENCE_MS)
        assert message.startswith("Home Assistant gets no values: nothing listens at mqtt://127.0.0.1:")
        change_settings(store, {"home_assistant": False})
        assert troubles(PATIENCE_MS) == []
