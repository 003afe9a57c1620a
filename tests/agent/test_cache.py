"""The card is small, full, read-only or damaged."""

import logging
import math
import resource
import sqlite3
from contextlib import closing

import pytest
from sqlite_utils import Migrations

from airquilt_agent.cache import CACHE_NAME, Cache, file, salvage
from airquilt_agent.cache import cache as cache_module
from airquilt_agent.cache import migrations as schema
from airquilt_agent.protocol.console import NoRepeats
from airquilt_agent.protocol.errors import InputError


def test_a_full_cache_drops_receipted_readings_first(wire):
    node = wire.node(limit_mb=0.2)
    node.measure(*range(3000))
    wire.drain()
    node.measure(*range(3000, 6000))
    assert node.cache.stream.kept[0][0] > 0
    assert (node.cache.backlog, node.cache.dropped) == (3000, 0)
    wire.drain()
    assert wire.values() == list(range(6000))


def test_a_cache_full_of_waiting_readings_counts_the_oldest_as_dropped(wire):
    node = wire.node(limit_mb=0.2)
    for first in range(0, 20_000, 1000):
        node.measure(*range(first, first + 1000))
    node.crash()
    dropped = node.cache.dropped
    assert 0 < dropped == 20_000 - node.cache.backlog
    assert (node.folder / CACHE_NAME).stat().st_size < 300_000
    wire.drain()
    assert wire.values() == list(range(dropped, 20_000))


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = 1"])
def test_readings_are_still_sent_when_the_card_cannot_be_written(wire, pragma):
    node = wire.node()
    node.measure(0)
    node.cache._file._sql.execute(f"PRAGMA {pragma}")
    node.measure(*range(1, 2000))
    assert str(node.folder) in node.cache.problem
    with closing(sqlite3.connect(node.folder / CACHE_NAME)) as card:
        assert card.execute("SELECT count(*) FROM readings").fetchone() == (1,)
    assert [seq for seq, _ in node.cache.read(node.cache.stream, (0, 2000))] == list(range(2000))

    node.measure(2000)  # The card has come back.
    assert not node.cache.problem
    node.crash()
    wire.drain()
    assert wire.values() == list(range(2001))


def test_a_node_that_starts_on_a_full_card_sends_its_backlog_and_its_new_readings(wire):
    node = wire.node()
    node.measure(1)
    node.cache.close()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    logging.disable()  # Nor could a log grow.
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        node.start()
        node.measure(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        logging.disable(logging.NOTSET)
    assert "stay in memory" in node.cache.problem
    wire.drain()
    assert wire.values() == [1, 2]


def test_a_commit_that_reports_failure_but_reached_the_card_doubles_nothing(wire, monkeypatch):
    def write_then_fail(*arguments, write=file.CacheFile.write):
        write(*arguments)
        raise sqlite3.OperationalError("disk I/O error")

    node = wire.node()
    node.measure(1)
    monkeypatch.setattr(file.CacheFile, "write", write_then_fail)
    node.measure(2)
    wire.drain()
    assert wire.values() == [1, 2]


def test_memory_is_bounded_while_the_card_stays_away(wire, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    node = wire.node()
    monkeypatch.setattr(file.CacheFile, "write", fail)
    monkeypatch.setattr(cache_module, "MAX_UNSAVED", 500)
    for first in range(0, 2000, 400):
        node.measure(*range(first, first + 400))
        wire.drain()
    assert (wire.values(), node.cache.dropped) == (list(range(2000)), 0)
    node.measure(*range(2000, 4000))
    assert node.cache.backlog <= 500
    assert node.cache.dropped + node.cache.backlog == 2000


def test_a_cache_that_is_not_a_database_is_set_aside(wire):
    node = wire.node()
    node.measure(1)
    wire.drain()
    node.cache.close()
    (node.folder / CACHE_NAME).write_bytes(b"garbage" * 1000)
    node.start()
    assert "damaged-1.db" in node.cache.problem
    assert (node.folder / "damaged-1.db").read_bytes().startswith(b"garbage")
    node.measure(2)  # It is number 0 again, but of a new stream.
    wire.drain()
    assert wire.values() == [1, 2]


def test_what_can_be_read_of_a_damaged_cache_is_delivered_and_the_rest_counted(wire):
    node = wire.node()
    node.measure(*range(5000))
    node.cache.close()
    with (node.folder / CACHE_NAME).open("r+b") as card:
        card.seek(4096 * 25)
        card.write(b"\xff" * 4096)
    node.start()
    wire.drain(skipping_s=4)
    assert "set aside" in node.cache.problem
    assert 0 < node.cache.dropped < 300
    assert len(set(wire.values())) == len(wire.values()) == 5000 - node.cache.dropped


@pytest.mark.parametrize(
    "rot",
    [
        "UPDATE streams SET token = token || x'07' WHERE id = 1",
        "UPDATE streams SET boot = CAST(x'ff' AS TEXT), kept = 1 WHERE id = 1",
        "UPDATE notes SET value = CAST(x'ff' AS TEXT)",
        "ALTER TABLE streams RENAME COLUMN held TO hemd",
    ],
)
def test_bytes_that_change_unseen_by_sqlite_never_stop_the_node(wire, rot):
    node = wire.node()
    node.measure(1)
    node.crash()
    node.measure(2)
    node.cache._file._sql.execute(rot)
    node.crash()
    node.measure(3)
    wire.drain()
    assert wire.values()[-2:] == [2, 3]
    assert "set aside" in node.cache.problem


def test_a_power_cut_while_salvaging_loses_nothing(wire, monkeypatch):
    def cut(*_, **__):
        raise SystemExit

    node = wire.node()
    node.measure(1, 2)
    node.cache._file._sql.execute("UPDATE notes SET value = '{'")
    with monkeypatch.context() as patch:
        patch.setattr(salvage, "intact_readings", cut)
        with pytest.raises(SystemExit):
            node.crash()
    node.start()
    wire.drain()
    assert wire.values() == [1, 2]


def test_one_spoilt_reading_does_not_hold_up_its_neighbours(wire):
    node = wire.node()
    node.measure(*range(10))
    node.cache._file._sql.execute("UPDATE readings SET numbers = x'00' WHERE seq = 4")
    node.cache._file._sql.execute("UPDATE readings SET wall_ms = 'x' WHERE seq = 6")
    wire.drain()
    assert (wire.values(), node.cache.dropped) == ([0, 1, 2, 3, 5, 7, 8, 9], 2)


def test_a_folder_that_cannot_be_written_is_named_at_the_start(tmp_path):
    (tmp_path / CACHE_NAME).mkdir()
    with pytest.raises(InputError, match=f"{tmp_path / CACHE_NAME} cannot be written"):
        Cache(tmp_path, "node", "boot", math.inf)


def test_a_later_release_migrates_the_cache_and_an_earlier_one_then_refuses_it(wire, monkeypatch):
    node = wire.node()
    node.measure(1, 2)
    later = Migrations("agent")
    later._migrations += schema.migrations._migrations
    assert len(later._migrations) == file.SCHEMA_VERSION
    later(name="m003_more")(lambda db: db.execute("CREATE TABLE more (x)"))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "migrations", later)
        patch.setattr(file, "SCHEMA_VERSION", len(later._migrations))
        node.crash()
        wire.drain()
    assert wire.values() == [1, 2]
    with pytest.raises(InputError, match="newer airquilt"):
        node.crash()
    assert not list(node.folder.glob("damaged*"))


def test_a_lasting_fault_is_logged_once_in_ten_minutes():
    quiet = NoRepeats()
    records = [
        logging.makeLogRecord({"msg": "unplugged", "created": float(second)}) for second in range(1300)
    ]
    assert [record.created for record in records if quiet.filter(record)] == [0, 600, 1200]
