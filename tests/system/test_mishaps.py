"""A real coordinator with a wrong clock, a hung process or a full disk."""

import signal
import subprocess
import threading
import time
from datetime import datetime
from types import SimpleNamespace

import psutil
import pytest

from airquilt.core import processes
from airquilt.core.processes import Child, stop_all
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms
from airquilt.runtime import watch
from airquilt.runtime.supervisor import Coordinator, Options
from airquilt.store import Store
from airquilt.store.compaction import compact
from airquilt_agent.protocol.connection import Broker
from records import deliver, enrol
from rig import PROGRAMS, csv_rows, wait_for

# Only the processes that are started with this on their path see the wrong time.
WRONG_CLOCK = """
import pathlib, time
real_ns, error = time.time_ns, pathlib.Path(__file__).with_name("error_ms")
time.time_ns = lambda: real_ns() + 10**6 * int(error.read_text())
time.time = lambda: time.time_ns() / 1e9
"""


def causes(rig):
    return sorted(
        (alert["cause"], alert["node"]) for alert in rig.rows("alerts") if alert["state"] != "closed"
    )


def test_a_wrong_clock_deletes_nothing_and_dates_nothing(rig, monkeypatch):
    def set_error(ms):
        (rig.folder / "next").write_text(str(ms))
        (rig.folder / "next").replace(rig.folder / "error_ms")

    config, board = rig.enrol("a", "--since", "2020-01-01"), rig.board()
    with Store(rig.data) as store:
        store.put("settings", {"retention_days": 365})
        deliver(store, "a", {"pm25": [1, 2]}, start=now_ms() // HOUR_MS - 48, period_s=60)
    agent = rig.agent(config, board)
    (rig.folder / "sitecustomize.py").write_text(WRONG_CLOCK)
    set_error(0)
    monkeypatch.setenv("PYTHONPATH", str(rig.folder))
    rig.serve()
    wait_for(lambda: agent.status()["connected"])

    set_error(730 * DAY_MS)
    taken_s = time.time()
    board.send(pm25=3)
    wait_for(lambda: not agent.status()["connected"])
    assert "730 days ahead" in rig.api("/healthz")["error"]
    assert "airquilt_clock_in_doubt 1.0" in rig.api("/metrics")
    assert (causes(rig), agent.status()["backlog"]) == ([("time", None)], 1)

    set_error(0)
    wait_for(lambda: not agent.status()["backlog"] and not causes(rig))
    assert rig.api("/healthz") == {"status": "ok"}
    readings = rig.readings()
    assert [float(row["value"]) for row in readings] == [1, 2, 3]
    assert datetime.fromisoformat(readings[-1]["time"]).timestamp() == pytest.approx(taken_s, abs=3)


def test_a_stopped_ingest_is_reported_and_replaced(rig):
    coordinator, board = rig.serve(), rig.board()
    agent = rig.agent(rig.enrol("a"), board)
    wait_for(lambda: agent.status()["connected"])
    (ingest,) = [
        c for c in psutil.Process(coordinator.popen.pid).children() if "run_ingest" in c.cmdline()[-1]
    ]
    ingest.send_signal(signal.SIGSTOP)
    board.send(pm25=1)
    assert "ingest process is hung" in wait_for(lambda: rig.api("/healthz").get("error"), 8)
    wait_for(rig.readings)
    assert rig.api("/healthz") == {"status": "ok"}
    assert not ingest.is_running()
    wait_for(lambda: not causes(rig))


def test_a_child_whose_loop_stops_turning_is_replaced(tmp_path, monkeypatch):
    (tmp_path / "stuck.py").write_text(
        "from airquilt.core.processes import report_progress\n"
        "def run(stop):\n    report_progress()\n    stop.wait()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(processes, "LATE_S", 0.2)
    monkeypatch.setattr(processes, "HUNG_S", 1)
    stuck, idle = children = Child("stuck:run"), Child("threading:Event.wait")
    first = [child.process.pid for child in children]
    try:
        wait_for(lambda: stuck.revive() or idle.revive() or stuck.failing)
        wait_for(lambda: stuck.revive() or idle.revive() or stuck.process.pid != first[0])
        assert (idle.process.pid, idle.failing) == (first[1], False)
    finally:
        stop_all(children)


def test_a_child_that_ends_at_each_try_of_a_node_is_failing(monkeypatch):
    clock = SimpleNamespace(now_s=0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(processes, "time", clock)
    child, failing = Child("threading:Event.wait"), []
    try:
        for life_s in (20, 20, 20, 600):
            clock.now_s += life_s
            child.process.kill()
            child.process.wait()
            child.revive()
            failing.append(child.failing)
    finally:
        stop_all([child])
    assert failing == [False, False, True, False]


def test_a_start_that_takes_minutes_is_not_given_up(rig, monkeypatch):
    monkeypatch.setattr(
        "airquilt.runtime.supervisor.time", SimpleNamespace(monotonic=lambda: 1000 * time.monotonic())
    )
    with Coordinator(Options(rig.data, rig.port, rig.mqtt_port, roles=["web"])):
        assert rig.api("/healthz") == {"status": "ok"}


def test_nodes_are_spared_after_a_full_disk_but_not_until_the_time_of_a_wrong_clock(rig, store, monkeypatch):
    stop, times_ms, spared_from_ms = threading.Event(), [9 * DAY_MS, 1000, 2000, 3000], []

    def review(_, broker, *, now_ms):
        spared_from_ms.append(broker.since_ms)
        if len(times_ms) == 1:
            stop.set()
        elif times_ms.pop(0) == 2000:
            raise OSError("full")

    monkeypatch.setattr(watch, "review", review)
    monkeypatch.setattr(watch, "now_ms", lambda: times_ms[0])
    monkeypatch.setattr(watch, "EVERY_S", 0)
    watch.run_watch(stop, store.folder, Broker.parse(rig.broker_url))
    assert spared_from_ms == [9 * DAY_MS, 1000, 1000, 3000]


def without_room(*arguments):
    """No file may grow, as on a full disk."""
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", PROGRAMS / "airquilt", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def test_on_a_full_disk_every_reading_is_exported_and_serve_names_the_folder(rig):
    with Store(rig.data, create=True) as store:
        enrol(store, "a")
        deliver(store, "a", {"pm25": [1, 3]})
        compact(store)
        deliver(store, "a", {"pm25": [4]}, start=now_ms() // HOUR_MS - 1)
    exported = without_room("export", "readings", "--as-is", "--data", rig.data)
    assert [float(row["value"]) for row in csv_rows(exported.stdout)] == [1, 3, 4], exported.stderr
    refused = without_room("serve", "--data", rig.data, "--port", rig.port, "--mqtt-port", rig.mqtt_port)
    assert f"cannot start on {rig.data}" in refused.stderr
    assert "Traceback" not in refused.stderr
