"""What only PostgreSQL does, and the ways there and back."""

import sys
import threading
from contextlib import ExitStack

import numpy as np
import pytest

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store, arrivals, backup, health, network, results, tokens
from airquilt.store.backend import Unavailable
from airquilt.store.compaction import compact
from airquilt.store.postgres import Postgres
from airquilt.store.results import CycleReport
from airquilt.store.retention import delete_before
from airquilt.store.roll_up import mark_new_hours
from airquilt.store.schema import tables
from airquilt.web.app import create_app
from airquilt_agent.protocol.database import locked
from airquilt_sim.city import City
from postgres import PASSWORD
from records import START, deliver, enrol, hourly, store_cube
from rig import cli

on_postgres = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def url(postgres):
    return postgres.empty()


@pytest.fixture
def used(wire):
    """A SQLite store with compacted and uncompacted readings."""
    node = wire.node("Żółw's ?1 %s")
    for value in (1, 2):
        compact(wire.store)
        node.measure(value)
        wire.drain()
    for name in ("kept", "revoked"):
        tokens.issue(wire.store, "api", name, now_ms=0)
    tokens.revoke(wire.store, 2)
    return wire


def contents(folder):
    with Store(folder) as store:
        return {table.name: sorted(store.run(table.select()), key=repr) for table in tables()}


@on_postgres
def test_ingest_runs_side_by_side_and_an_earlier_id_that_commits_later_is_compacted(store):
    first, second = enrol(store, "a"), enrol(store, "b")

    def arrive(on, node):
        arrival = arrivals.Arrival(node.id, "json", ("pm25",), True, [(START * HOUR_MS, 0, 1, node.id)])
        arrivals.add(on, [arrival], now_ms=0)
        on.backend.flush()

    with Store(store.folder) as slow, ExitStack() as unfinished:
        unfinished.enter_context(slow.writing(nodes=[first.id]))
        arrive(slow, first)
        with store.writing(nodes=[second.id]):
            arrive(store, second)
        assert store.sql.execute("SELECT id FROM inbox").fetchall() == [(2,)]
        compaction = threading.Thread(target=compact, args=(store,))
        compaction.start()
        compaction.join(0.3)
        unfinished.close()
        compaction.join()
    assert hourly(store, "pm25") == {"a": [1], "b": [2]}


@on_postgres
def test_readings_lie_in_a_partition_for_each_quarter(store):
    enrol(store, "a")
    for day in (-5, 18_992, 18_993, 19_082, 19_083, 90_000):
        deliver(store, "a", {"pm25": [1]}, start=24 * day)
    compact(store)
    query = "SELECT tableoid::regclass::text FROM blocks ORDER BY day"
    names = [name.removeprefix("blocks_") for (name,) in store.sql.execute(query)]
    assert names == ["early", "2021_q4", "2022_q1", "2022_q1", "2022_q2", "late"]
    delete_before(store, 19_083)
    assert len(store.sql.execute(query).fetchall()) == 2


@on_postgres
def test_a_connection_comes_back_but_a_leader_that_lost_its_lock_writes_no_more(store, postgres):
    stop = threading.Event()
    with store.leadership("job", stop):
        postgres.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'airquilt'"
        )
        assert stop.wait(30)
        for _ in range(2):
            with pytest.raises(Unavailable):
                store.put("by", "the old leader")
    assert store.get("by") is None


def test_a_store_moves_to_postgresql_and_comes_back_as_a_backup(used, url, tmp_path):
    data = used.store.folder
    before, file = contents(data), (data / "airquilt.db").read_bytes()
    assert "move-store" in cli("node", "list", "--data", data, "--database", url, fails=True)
    with locked(data / backup.SERVING_LOCK):
        assert "stop it first" in cli("move-store", "--data", data, "--database", url, fails=True)
    cli("move-store", "--data", data, "--database", url)
    assert (data / "database.url").stat().st_mode & 0o777 == 0o600
    cli("backup", tmp_path / "copy", "--data", data)
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["airquilt.db"]
    assert contents(data) == contents(tmp_path / "copy") == before

    for folder in (tmp_path / "copy", data):
        used.open(folder)
        tokens.issue(used.store, "api", now_ms=0)
        assert [token.id for token in tokens.listing(used.store, now_ms=0)] == [1, 3]
    used.nodes[0].measure(3)
    used.drain()
    assert used.store.writes_in_parallel
    assert used.values() == [1, 2, 3]
    assert (data / "airquilt.db").read_bytes() == file
    assert "other airquilt data" in cli(
        "move-store", "--data", tmp_path / "copy", "--database", url, fails=True
    )


def test_a_copy_that_differs_is_not_kept(used, url, monkeypatch):
    data, load = used.store.folder, Postgres.load

    def spoil(self, table, columns, rows):
        spoilt = [[cell[::-1] if isinstance(cell, bytes) else cell for cell in row] for row in rows]
        load(self, table, columns, spoilt if table == "blocks" else rows)

    with monkeypatch.context() as patch:
        patch.setattr(Postgres, "load", spoil)
        assert "blocks did not arrive" in cli("move-store", "--data", data, "--database", url, fails=True)
    assert not (data / "database.url").exists()
    cli("move-store", "--data", data, "--database", url)


def test_the_environment_names_the_database_and_errors_keep_its_password_back(url, tmp_path, monkeypatch):
    data = "--data", tmp_path / "data"
    monkeypatch.setenv("AIRQUILT_DATABASE", url)
    assert "holds none" in cli("node", "list", *data, fails=True)
    cli("node", "add", "a", "--lat", 50, "--lon", 20, *data)
    assert "a" in cli("node", "list", *data).split()
    assert not list(tmp_path.rglob("*.db"))
    wrongs = [url.replace(PASSWORD, spelling.format(PASSWORD)) for spelling in ("x{}", "a@{}", "a/{}", "%{}")]
    for wrong in (
        *wrongs,
        url.replace("/postgres?", "/none?"),
        url + "&what=1",
        url.replace("postgresql", "mysql"),
    ):
        assert PASSWORD not in cli("node", "list", *data, "--database", wrong, fails=True)
    monkeypatch.delitem(sys.modules, "airquilt.store.postgres")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "cluster]" in cli("node", "list", *data, fails=True)


@on_postgres
def test_imports_a_cycle_exports_and_the_page_work_as_on_sqlite(store, tmp_path):
    city = City(2)
    cube = city.history(city.sites(6), np.datetime64("2022-04-02T00"), 24 * 4)
    site, data = cube.sites.ids[0], ("--data", store.folder)
    with Store(tmp_path / "peer", create=True) as peer:
        for each in (store, peer):
            store_cube(each, cube)
            cycle_if_due(each)
            assert results.load(each, CycleReport).error == ""
    for what in ("readings", "hourly", "map"):
        assert cli("export", what, *data) == cli("export", what, "--data", peer.folder)

    app = create_app(store.folder)
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {tokens.issue(store, 'api', now_ms=now_ms())}"
    paths = [rule.rule for rule in app.url_map.iter_rules() if "GET" in rule.methods]
    statuses = {}
    for path in (path.replace("<name>", site).replace("<path:name>", site) for path in paths):
        if "<" not in path:
            with client.get(path) as response:
                statuses[path], _ = response.status_code, response.data
    assert statuses["/healthz"] == statuses["/metrics"] == statuses["/api/v1/nodes"] == 200
    assert max(statuses.values()) < 500, statuses

    cli("exclude", site, "--from", "2022-04-01", *data)
    cli("imports", "--undo", 1, *data)
    # The one station with the operator's own work on it stays.
    assert ([node.name for node in network.nodes(store)], health.latest(store)) == (["market-1"], {})


@on_postgres
def test_a_queue_that_was_last_seen_empty_is_not_scanned_for_each_id(store, monkeypatch):
    def fill(count):
        with store.writing():
            store.load("inbox", "channel, dated, labels, numbers", [(1, 1, "[]", b"")] * count)

    fill(3000)
    store.sql.execute("DELETE FROM inbox WHERE id > 1")
    store.sql.execute("ANALYZE inbox")
    fill(3000)
    plans, for_rows = [], store.for_rows
    monkeypatch.setattr(
        store, "for_rows", lambda query, rows: plans.extend(for_rows(f"EXPLAIN {query}", rows))
    )
    store.delete("inbox", range(3001, 3251))
    assert plans
    assert "Nested Loop" not in str(plans)


@on_postgres
def test_marking_days_as_stale_never_scans_a_queue_that_was_last_seen_empty(store):
    store.sql.execute("VACUUM ANALYZE stale")
    with store.writing() as sql:
        query = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relid = 'stale'::regclass"
        before = sql.execute(query).fetchone()
        mark_new_hours(store, [(channel, 0, 0) for channel in range(300)])
        assert sql.execute(query).fetchone() == before
