"""SIGKILL for agents, broker and coordinator, alone and in pairs. AIRQUILT_KILLS sets how many rounds."""

import itertools
import os
import random
import shutil
import signal
import sqlite3
import struct
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from airquilt.core.processes import Child
from rig import wait_for

KILLS = int(os.environ.get("AIRQUILT_KILLS", "7"))
VICTIMS = [
    group for size in (1, 2) for group in itertools.combinations(("agent", "broker", "coordinator"), size)
]


def committed(state):
    """Read from the card itself, so as not to take the agent's word for it."""
    with closing(sqlite3.connect(state / "cache.db")) as card:
        return [
            struct.unpack("<d", numbers)[0] for (numbers,) in card.execute("SELECT numbers FROM readings")
        ]


def stored(rig):
    return sorted(float(row["value"]) for row in rig.readings())


@pytest.mark.timeout(120 + 10 * KILLS)
def test_no_committed_reading_is_lost_or_stored_twice(rig, program):
    chance = random.Random(int(os.environ.get("AIRQUILT_SEED", "0")))
    broker = rig.mosquitto(program("mosquitto"))
    coordinator = rig.serve("--broker", rig.broker_url)
    boards = [rig.board(f"board-{n}") for n in range(2)]
    agents = [rig.agent(rig.enrol(f"node-{n}"), board) for n, board in enumerate(boards)]
    done, plugs = threading.Event(), threading.Lock()

    def speak():
        for value in itertools.count():
            with plugs, suppress(BlockingIOError):
                boards[value % 2].send(count=value)
            if done.wait(0.005):
                return

    speaker = threading.Thread(target=speak)
    speaker.start()
    rig.callback(done.set)
    for number in range(KILLS):
        if number % len(VICTIMS) == 0:
            chance.shuffle(order := list(VICTIMS))
        time.sleep(chance.uniform(0.5, 4))
        processes = {"agent": chance.choice(agents), "broker": broker, "coordinator": coordinator}
        victims = [processes[name] for name in order[number % len(VICTIMS)]]
        for victim in victims:
            victim.kill()
        if number % 3 == 0:
            with plugs:
                (board := chance.choice(boards)).unplug()
                board.plug()
        time.sleep(chance.uniform(0, 1))
        for victim in victims:
            victim.start()
    done.set()
    speaker.join()

    wait_for(
        lambda: all((status := agent.status())["connected"] and not status["backlog"] for agent in agents),
        100,
    )
    assert [agent.status()["dropped"] for agent in agents] == [0, 0]
    assert [agent.stop() for agent in agents] == [0, 0]
    on_cards = sorted(value for agent in agents for value in committed(agent.state))
    print(f"{KILLS} rounds, {len(on_cards)} readings committed")
    assert len(on_cards) == len(set(on_cards)) > 100 * KILLS
    assert stored(rig) == on_cards
    assert "clone" not in {alert["cause"] for alert in rig.rows("alerts", "--all")}


def test_a_coordinator_restored_from_a_backup_is_refilled_over_its_own_tls(rig, program):
    program("mosquitto")
    coordinator, board = rig.serve("--broker", "mosquitto"), rig.board()
    agent = rig.agent(rig.enrol("a"), board)
    board.send(count=1)
    wait_for(lambda: stored(rig) == [1])
    rig.cli("backup", rig.folder / "backup")
    assert (rig.folder / "backup/airquilt.db").stat().st_mode & 0o777 == 0o600
    board.send(count=2)
    wait_for(lambda: stored(rig) == [1, 2] and not agent.status()["backlog"])

    coordinator.stop(9)  # Only `serve` itself: its workers and its Mosquitto must follow.
    wait_for(lambda: not coordinator.group_is_alive())
    shutil.rmtree(rig.data)
    rig.data = rig.folder / "backup"
    assert stored(rig) == [1]
    rig.serve("--broker", "mosquitto")
    wait_for(lambda: stored(rig) == [1, 2])


def test_two_live_clones_lose_nothing_raise_an_alert_and_stay_out_of_analysis(rig):
    rig.serve()
    boards, config = [rig.board("one"), rig.board("other")], rig.enrol("a")
    first = rig.agent(config, boards[0])
    boards[0].send(pm25=1)
    wait_for(lambda: stored(rig) == [1])
    first.stop()
    shutil.copytree(first.state, rig.folder / "copy")
    rig.agent(config, boards[0])
    clone = rig.agent(config, boards[1], state=rig.folder / "copy")
    # The clone's start is known only to within a heartbeat's delay, so the readings come well after it.
    wait_for(lambda: [(alert["cause"], alert["node"]) for alert in rig.rows("alerts")] == [("clone", "a")])
    boards[0].send(pm25=2)
    boards[1].send(pm25=3)
    wait_for(lambda: stored(rig) == [1, 2, 3])
    assert [row["flag"] for row in rig.readings()] == ["", "clone", "clone"]
    assert rig.rows("export", "hourly")[-1]["flag"] == "clone"

    clone.stop()
    rig.cli("node", "resolve", "a")
    wait_for(lambda: not rig.rows("alerts"))


def children(process):
    pid = process.popen.pid
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def test_a_worker_that_dies_is_started_again(rig):
    coordinator, board = rig.serve(), rig.board()
    rig.agent(rig.enrol("a"), board)
    for child in children(coordinator):
        os.kill(child, signal.SIGKILL)
    board.send(count=1)
    wait_for(lambda: stored(rig) == [1])


def test_a_worker_that_is_still_starting_leaves_ctrl_c_to_its_parent():
    worker = Child("threading:Event.is_set")
    worker.process.send_signal(signal.SIGINT)
    assert worker.process.wait(30) == 0
    worker.close()
