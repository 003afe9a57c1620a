"""The real agent, on pseudo-terminals, with boards and brokers that come and go."""

import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
import serial

from airquilt_agent import link
from airquilt_agent.boards.plantower import WAKE
from airquilt_agent.config import load_config
from airquilt_agent.doctor import examine, listen
from airquilt_agent.protocol.connection import Broker, Connection
from airquilt_agent.protocol.quantities import parse_label
from airquilt_agent.status import answering, live_status
from airquilt_sim.boards import VirtualPort
from rig import PROGRAMS, agent_status, listens, wait_for


def board_state(agent):
    return agent.status()["boards"][0]


def doctor(*arguments):
    """With the machine's own serial ports hidden, since opening one can reset the board on it."""
    program = "from airquilt_agent import cli, doctor; doctor.comports = list; cli.main()"
    command = [PROGRAMS / "python", "-c", program, "doctor", "--listen", "2", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == ("PROBLEM" in done.stdout), done.stderr
    return done.stdout


def test_with_no_broker_readings_wait_through_a_kill_and_bad_lines_are_counted(rig):
    board, config = rig.board(), rig.enrol("a")
    agent = rig.agent(config, board)
    os.write(board.master, b'\xff\x00boot noise\n{"pm25": 1}*0000\n')
    for value in range(50):
        board.send(pm25=value)
    wait_for(lambda: agent.status()["backlog"] == 50)
    assert board_state(agent)["errors"] >= 1
    assert "nothing listens" in agent.status()["problem"]
    agent.kill()
    assert agent_status(agent.state).items() >= {"running": False, "backlog": 50}.items()
    assert config.stat().st_mode & 0o777 == (agent.state / "cache.db").stat().st_mode & 0o777 == 0o600


def test_an_unplugged_board_is_found_again_while_the_others_go_on(rig):
    one, other = rig.board("one"), rig.board("other")
    agent = rig.agent(rig.enrol("a"), one, other)
    one.unplug()
    wait_for(lambda: "is not there" in board_state(agent)["problem"])
    other.send(noise=50)
    one.plug()
    wait_for(lambda: board_state(agent)["state"] == "starting")
    one.send(pm25=1)
    wait_for(lambda: agent.status()["backlog"] == 2)


def test_an_adapter_that_comes_back_under_another_number_is_followed(rig, monkeypatch):
    (sockets := rig.folder / "by-path").mkdir()
    monkeypatch.setattr(link, "BY_SOCKET", sockets)
    board, samples = rig.board("by-path/usb-1"), []
    first_name = str(board.path.resolve())
    config = load_config(rig.enrol("a"), boards=[f"json:{first_name}"])
    reader = link.Link(config.boards[0], lambda _, sample: samples.append(sample))
    reader.start()
    wait_for(lambda: reader.health.state == "starting")
    replugged = rig.board("replugged")
    board.unplug()
    replugged.path.rename(board.path)
    wait_for(lambda: replugged.send(pm25=1) or samples)
    assert str(board.path.resolve()) != first_name
    reader.stopping.set()
    reader.join()


def test_a_board_is_woken_on_opening_and_again_after_a_silence(rig, monkeypatch):
    monkeypatch.setattr("airquilt_agent.boards.instrument._GRACE_S", -2.7)  # Which leaves 0.3 s of patience.
    board, heard = rig.board(), bytearray()
    config = load_config(rig.enrol("a"), boards=[f"pms5003:{board.path}"])
    reader = link.Link(config.boards[0], print)
    reader.start()

    def woken_thrice():  # One conversation wakes it twice at most.
        with suppress(BlockingIOError):
            heard.extend(os.read(board.master, 100))
        return heard.count(WAKE) >= 3

    wait_for(woken_thrice)
    reader.stopping.set()
    reader.join()
    assert (reader.health.state, reader.health.errors) == ("silent", 0)


def test_a_second_reader_is_named_and_a_second_agent_refused(rig):
    board, config = rig.board(), rig.enrol("a")
    with serial.Serial(str(board.path), exclusive=True):
        agent = rig.agent(config, board)
        assert "another program" in board_state(agent)["problem"]
    second = rig.run("airquilt-agent", "run", "--config", config, "--state", agent.state)
    assert second.popen.wait(30) == 1
    assert "another agent is using" in second.output()


def test_a_fast_board_is_drained_and_stamped_as_it_speaks(rig):
    rig.serve()
    board = rig.board()
    rig.agent(rig.enrol("a"), board)
    os.set_blocking(board.master, True)
    for value in range(3000):
        board.send(pm25=value)
    sent_s = time.time()
    rows = wait_for(lambda: len(found := rig.readings()) == 3000 and found, every=0.5)
    assert sorted(float(row["value"]) for row in rows) == list(range(3000))
    assert max(row["time"] for row in rows) < time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(sent_s + 10))


def test_the_interval_averages_can_be_changed_from_afar_and_a_stop_keeps_its_last_part(rig):
    rig.serve()
    board = rig.board()
    agent = rig.agent(rig.enrol("a"), board, interval=3600)
    board.send(noise=50)
    board.send(noise=80)
    wait_for(lambda: board_state(agent)["samples"] == 2 and agent.status()["connected"])
    rig.cli("node", "interval", "a", 1800)
    wait_for(lambda: rig.node("a")["interval_s"] == 1800 and not rig.node("a")["interval_pending"])
    board.send(noise=60)
    wait_for(lambda: board_state(agent)["samples"] == 3)
    assert agent.stop() == 0
    assert [row["value"] for row in wait_for(lambda: rig.readings()[1:] and rig.readings())] == [
        "76.994",
        "60.0",
    ]
    agent.start()
    agent.await_output("is running")
    assert agent.status()["interval_s"] == 1800


def test_systemd_hears_that_the_agent_is_ready_and_alive(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{(name := f'airquilt-{rig.port}')}")
        systemd.settimeout(30)
        rig.agent(rig.enrol("a"), env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "400000"})
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_connection_outlives_failing_callbacks_a_dead_thread_and_a_broker_restart(rig, program):
    broker, heard = rig.mosquitto(program("mosquitto")), []

    def on_message(_topic, payload):
        heard.append(payload)
        raise SystemExit if payload == b"fatal" else ValueError

    with Connection(Broker.parse(rig.broker_url), "one", "echo", on_message=on_message) as connection:

        def echoes(payload):
            connection.revive()
            connection.publish("echo", payload)
            return payload in heard

        for payload in (b"raises", b"fatal", b"after"):
            wait_for(lambda payload=payload: echoes(payload), every=0.3)
        broker.kill()
        broker.start()
        wait_for(lambda: listens(rig.mqtt_port) and echoes(b"again"))
    assert not [thread for thread in threading.enumerate() if thread.name.endswith("client-one")]


def test_doctor_says_what_is_wrong_and_then_that_all_is_well(rig):
    config, state = rig.enrol("a"), ("--state", rig.folder / "state")
    with VirtualPort("pms5003", dict, every_s=0.2, warm_up_s=0) as port:
        said = doctor(
            "--config", config, *state, "--board", f"sds011:{port.path}", "--board", "json:/no/such/port"
        )
        assert "broker: nothing listens" in said
        assert "board json: /no/such/port is not there" in said
        assert "bytes arrive but no valid frame" in said
        assert "sounds like the driver pms5003" in said

    coordinator, quiet = rig.serve(), rig.board()
    config.write_text(rig.cli("node", "file", "a"))
    with VirtualPort("json", lambda: {parse_label("temperature"): 20}, every_s=0.2) as port:
        said = wait_for(
            lambda: (
                "PROBLEM" not in (text := doctor("--config", config, *state, "--board", f"json:{port.path}"))
                and text
            )
        )
    assert "key: the coordinator knows a" in said
    assert "it reads temperature" in said
    assert rig.node("a")["state"] == "waiting"

    rig.cli("node", "rekey", "a")
    said = doctor("--config", config, *state, "--board", f"json:{quiet.path}")
    assert "has another key now" in said
    assert "no bytes arrive" in said
    coordinator.stop(signal.SIGINT)


def test_doctor_names_a_refusal_that_came_before_it_looked(rig, monkeypatch):
    class Quick(Connection):
        def __enter__(self):
            super().__enter__()
            wait_for(lambda: not self.untried, every=0.01)
            return self

    monkeypatch.setattr("airquilt_agent.doctor.Connection", Quick)
    findings = examine(rig.enrol("a"), rig.folder, [], rig.broker_url, 0)
    assert "nothing listens" in next(found.text for found in findings if found.subject == "broker")


def test_listening_to_an_unknown_port_writes_nothing_to_it(rig):
    board = rig.board()
    assert "says nothing unasked" in listen(str(board.path), 0.4).text
    with pytest.raises(BlockingIOError):
        os.read(board.master, 1)


def test_status_answers_from_a_folder_that_cannot_be_entered_and_for_a_long_path(tmp_path, monkeypatch):
    (deep := tmp_path / ("long" * 30)).mkdir()
    with answering(deep, lambda: {"node": "a"}):
        assert live_status(deep) == {"node": "a"}
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with tempfile.TemporaryDirectory() as state, answering(Path(state), lambda: {"node": "a"}):
        assert live_status(Path(state)) == {"node": "a"}


def test_a_broker_that_takes_the_call_and_says_nothing_does_not_hold_up_a_stop(rig):
    config = rig.enrol("a")
    with socket.create_server(("127.0.0.1", rig.mqtt_port)) as mute:
        config.write_text(config.read_text().replace("mqtt://", "mqtts://"))
        agent = rig.agent(config)
        mute.settimeout(30)
        with mute.accept()[0]:
            assert agent.stop() == 0


def test_a_connection_that_keeps_being_thrown_off_says_so(rig, program, caplog):
    rig.mosquitto(program("mosquitto"))
    twins = [Connection(Broker.parse(rig.broker_url), "twin", "topic", on_message=print) for _ in range(2)]
    with twins[0], twins[1]:
        wait_for(lambda: "keeps dropping" in caplog.text)
