"""Revoking and re-keying nodes that are connected to Mosquitto over TLS, and a Mosquitto that is confined."""

import os
import shlex

import pytest

from airquilt.intake.broker import mosquitto
from airquilt_agent.config import load_config
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Connection
from airquilt_agent.protocol.errors import InputError
from rig import await_agent, wait_for


@pytest.mark.parametrize("revoked_first", [True, False])
def test_the_old_key_is_shut_out_and_the_new_one_brings_every_reading_once(rig, program, revoked_first):
    program("mosquitto")
    coordinator = rig.serve("--broker", "mosquitto", "--public-host", "localhost")
    config, board, other_board = rig.enrol("a"), rig.board(), rig.board("other")
    agent, neighbour = rig.agent(config, board), rig.agent(rig.enrol("b"), other_board)
    old = load_config(config)
    thief = rig.subscribe(topics.down(old.id, "+"), old.broker)

    def values(name):
        return [float(row["value"]) for row in rig.readings() if row["station"] == name]

    board.send(pm25=1)
    wait_for(lambda: values("a") == [1])
    new_file = rig.cli("node", "revoke" if revoked_first else "rekey", "a")
    wait_for(
        lambda: "refused the login" in agent.status()["problem"] and "refused the login" in thief.problem
    )
    thief.heard.clear()
    board.send(pm25=2)
    other_board.send(pm25=9)
    wait_for(lambda: agent.status()["backlog"] == 1 and values("b") == [9])
    assert "lost the connection" not in neighbour.output()

    if revoked_first:
        coordinator.stop()
        coordinator.start()
        coordinator.await_output("is running")
        with Connection(old.broker, "again", "#", on_message=print) as again:
            wait_for(lambda: "refused the login" in again.problem)
        assert (values("a"), rig.node("a")["state"]) == ([1], "revoked")
        new_file = rig.cli("node", "rekey", "a")
    agent.stop()
    config.write_text(new_file)
    assert load_config(config).broker.password != old.broker.password
    agent.start()
    await_agent(agent)
    board.send(pm25=3)
    wait_for(lambda: len(values("a")) >= 3 and not agent.status()["backlog"])
    assert (values("a"), rig.node("a")["state"]) == ([1, 2, 3], "online")
    assert (thief.ready, thief.heard) == (False, [])
    assert "clone" not in [alert["cause"] for alert in rig.rows("alerts")]


def test_a_confined_mosquitto_is_told_from_a_free_one_and_the_remedy_is_printed(
    store, tmp_path, program, monkeypatch
):
    real, profile = program("mosquitto"), tmp_path / "apparmor.d/mosquitto"
    monkeypatch.setattr(mosquitto, "APPARMOR_PROFILE", profile)
    profile.parent.mkdir()
    profile.touch()
    mosquitto.Mosquitto(store, None, 0)

    # The real one says the same of a file that is not there as of one that it may not read.
    (confined := tmp_path / "mosquitto").write_text(f'#!/bin/sh\nexec {shlex.quote(real)} -c "$2.hidden"\n')
    confined.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(InputError) as refused:
        mosquitto.Mosquitto(store, None, 0)
    assert str(refused.value).splitlines()[1:] == [
        f"""  echo '"{store.folder}/mosquitto/*" r,' | sudo tee -a {profile.parent}/local/mosquitto""",
        f"  sudo apparmor_parser -r {profile}",
    ]
    profile.unlink()
    with pytest.raises(InputError, match="whatever confines it"):
        mosquitto.Mosquitto(store, None, 0)
