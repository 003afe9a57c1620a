"""The coordinator as several processes: on PostgreSQL, Mosquitto and Dask, and on one SQLite file."""

import itertools
import resource
import threading
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from airquilt.quality.verdicts import Faults
from airquilt.services.cycle import Cycle
from airquilt.services.results import Patterns
from airquilt.store import Store, health, results
from airquilt.store.backup import back_up
from airquilt.store.results import CycleReport
from airquilt.store.staleness import changed
from airquilt_sim.city import City
from postgres import PASSWORD, Server
from records import store_cube
from rig import cli, free_port, listens, wait_for


def worker(serving, target):
    """The child of a `serve` that runs this function."""
    children = psutil.Process(serving.popen.pid).children
    return wait_for(lambda: [c for c in children() if c.status() != "zombie" and target in str(c.cmdline())])[
        0
    ]


def counts(rig):
    return sorted(int(float(row["value"])) for row in rig.readings("--quantity", "count"))


@contextmanager
def speaking(boards):
    """Boards that count upwards between them. Gives the list of what they have said."""
    said, done = [], threading.Event()

    def speak():
        for value in itertools.count():
            boards[value % len(boards)].send(count=value)
            said.append(value)
            if done.wait(0.05):
                return

    speaker = threading.Thread(target=speak)
    speaker.start()
    try:
        yield said
    finally:
        done.set()
        speaker.join()


def await_more(rig, more=20):
    with Store(rig.data) as store:
        before = health.counters(store).get("readings", 0)
        wait_for(lambda: health.counters(store).get("readings", 0) >= before + more, 120)


def start_dask(rig):
    """A scheduler and two workers. Returns its address."""
    port = free_port()
    plain = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    settings = {"DASK_TEMPORARY_DIRECTORY": str(rig.folder), "OMP_NUM_THREADS": "1"}
    rig.run("dask", "scheduler", "--port", port, *plain, env=settings)
    for _ in range(2):
        rig.run(
            "dask", "worker", f"tcp://127.0.0.1:{port}", "--nthreads", 1, "--no-nanny", *plain, env=settings
        )
    return f"tcp://127.0.0.1:{port}"


def tasks_done(address):
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.timeout(400)
def test_the_whole_chain_outlives_a_worker_and_a_restart_of_postgresql(rig, program):
    server = rig.enter_context(Server())
    rig.mosquitto(program("mosquitto"))
    dask, city = start_dask(rig), City(2)
    shared = "--database", server.url, "--broker", rig.broker_url
    # Each has a folder of its own, as if on another machine.
    ingests = [
        rig.run("airquilt", "serve", "--data", rig.folder / n, "--role", "ingest", *shared) for n in "ab"
    ]
    rig.serve("--role", "web", *shared)
    with Store(rig.data) as store:
        store_cube(store, city.history(city.sites(6), np.datetime64("2022-03-01T00"), 24 * 4))
        back_up(store, rig.folder / "peer")
    analysts = [
        rig.run("airquilt", "serve", "--data", rig.data, "--role", "analysis", "--dask", dask, *shared[2:])
        for _ in range(2)
    ]

    with Store(rig.folder / "peer") as peer, Store(rig.data) as store:
        Cycle(peer).run()
        assert wait_for(lambda: results.load(store, CycleReport), 200).error == ""
        for kind in ([Faults], [Patterns, "hosvd"]):
            assert results.load(store, *kind) == results.load(peer, *kind)
    for table in ("map", "forecast"):
        assert rig.cli("export", table) == cli("export", table, "--data", rig.folder / "peer")
    done = tasks_done(dask)
    assert (len(done), sum(done) > 5) == (2, True)
    assert sum("connected to" in analyst.output() for analyst in analysts) == 1  # The one watcher.

    boards = [rig.board(f"board-{n}") for n in range(2)]
    agents = [rig.agent(rig.enrol(f"node-{n}"), board) for n, board in enumerate(boards)]
    with speaking(boards) as said:
        for ingest in ingests:
            ingest.await_output("connected to")
        await_more(rig)
        ingests[0].kill()
        await_more(rig)
        ingests[0].start()
        survivor = worker(ingests[1], "run_ingest")
        server.stop()
        ingests[1].await_output("cannot store readings")
        server.start()
        await_more(rig)
    wait_for(lambda: len(counts(rig)) >= len(said) and not any(a.status()["backlog"] for a in agents), 120, 1)
    assert counts(rig) == said
    assert survivor.is_running()
    assert rig.api("/healthz") == {"status": "ok"}
    with Store(rig.data) as store:
        assert health.clone_periods(store) == []
        changed(store)
        revision = store.revision
        wait_for(lambda: results.load(store, CycleReport).revision >= revision, 200)
    assert any("with it the job of analysis" in analyst.output() for analyst in analysts)
    assert not any(PASSWORD in process.log.read_text() for process in rig.processes)


def test_workers_on_sqlite_join_the_managed_mosquitto_and_follow_its_restart(rig, program):
    program("mosquitto")
    assert "--broker URL" in rig.cli("serve", "--role", "ingest", "--port", 0, fails=True)
    first = rig.serve("--broker", "mosquitto", "--role", "web")
    ingests = [rig.run("airquilt", "serve", "--data", rig.data, "--role", "ingest") for _ in range(2)]
    board = rig.board()
    rig.agent(rig.enrol("a"), board)
    with speaking([board]) as said:
        await_more(rig)
        first.stop()
        wait_for(lambda: not listens(rig.mqtt_port))
        url = f"postgresql://127.0.0.1:{free_port()}"
        assert "stop it first" in rig.cli("move-store", "--database", url, fails=True)
        first.start()
        wait_for(lambda: all(ingest.output().count("connected to") > 1 for ingest in ingests))
    wait_for(lambda: len(counts(rig)) >= len(said), 120, 1)
    assert counts(rig) == said


def test_a_full_disk_stops_receipts_says_so_and_loses_nothing(rig, program):
    rig.mosquitto(program("mosquitto"))
    serving = rig.run("airquilt", "serve", "--data", rig.data, "--role", "ingest", "--broker", rig.broker_url)
    serving.await_output("connected to")
    ingest, board = worker(serving, "run_ingest"), rig.board()
    agent = rig.agent(rig.enrol("a"), board)
    with speaking([board]) as said, Store(rig.data) as store:
        await_more(rig, 5)
        limits = ingest.rlimit(resource.RLIMIT_FSIZE)
        ingest.rlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))  # Room for its log, but not for one page.
        serving.await_output("cannot store readings")
        stored = health.counters(store)["readings"]
        wait_for(lambda: agent.status()["backlog"] > 40)
        assert health.counters(store)["readings"] == stored
        ingest.rlimit(resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: len(counts(rig)) >= len(said) and not agent.status()["backlog"], 120, 1)
    assert counts(rig) == said
    assert ingest.is_running()
