"""Flipped bits anywhere in the cache, and the upgrade that gave it checksums."""

import math
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from airquilt_agent.cache import CACHE_NAME, Cache, Reading, migrations, salvage
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.status import stored_status
from wire import FakeClock

FLIPS = int(os.environ.get("AIRQUILT_FLIPS", "150"))
PAGE = 4096
NOTES = {"anchors of boot-0": [[5, 1_800_000_000_000]], "command": {"message": {"interval_s": 30}}}
RELEASED = Path(__file__).with_name("cache_1.sql")


def reading(number):
    labels = ("pm25 (ug/m3)", "no2 (ppb)")[: 1 + number % 2]
    values = (number / 7, number + 0.5)[: len(labels)]
    return Reading(
        "json", labels, values, 60_000, 60_000 * number, 1_800_000_000_000 + number, number % 3 > 0
    )


def opened(folder, boot="boot"):
    return closing(Cache(folder, "node", boot, math.inf))


def content(cache):
    """All that the cache would send if the coordinator had nothing. A read may find damage, so twice."""
    for _ in range(2):
        found = {
            (stream.token, stream.node, stream.boot, seq): each
            for stream in cache.streams
            for span in stream.kept
            for seq, each in (cache.read(stream, span) if span in stream.kept else [])
        }
    return found


def waiting(cache):
    return {
        (stream.token, stream.node, stream.boot, seq)
        for stream in cache.streams
        for span in stream.waiting
        for seq in range(*span)
    }


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Three starts, with receipts, notes, and pages that were freed."""
    folder = tmp_path_factory.mktemp("sound")
    for start in range(3):
        with opened(folder, f"boot-{start}") as cache:
            cache.stream.token = f"{start + 10:x}" * 16
            cache.add(map(reading, range(1000 * start, 1000 * start + (150 if start else 400))))
            cache.set_held(cache.stream, [(0, 40 if start else 300)])
            for name, value in NOTES.items():
                cache.note(name, value)
            cache.commit()
            if start == 2:
                cache._evict()
    with opened(folder) as cache:
        return SimpleNamespace(
            data=(folder / CACHE_NAME).read_bytes(), all=content(cache), waiting=waiting(cache)
        )


def flip(path, bit):
    with path.open("r+b") as card:
        byte = card.read()[bit // 8]
        card.seek(bit // 8)
        card.write(bytes([byte ^ 1 << bit % 8]))


def chosen_bits(data):
    """Spread over the pages alike, so that the few bytes that all readings depend on are hit often."""
    chance = Random(int(os.environ.get("AIRQUILT_SEED", "0")))
    for _ in range(FLIPS):
        page = chance.randrange(0, len(data), PAGE)
        head = range(page, page + (12 if page else 112))
        used = [at for at in range(page, page + PAGE) if data[at]]
        yield 8 * chance.choice(used if used and chance.random() < 0.7 else head) + chance.randrange(8)


def survive(folder, sound, bit, *, running=False):
    """Check the rules for one flip, and return how many readings it cost."""
    folder.mkdir()
    (folder / CACHE_NAME).write_bytes(sound.data)
    if not running:
        flip(folder / CACHE_NAME, bit)
    later = [reading(number) for number in range(5000, 5120)]
    with opened(folder) as cache:
        if running:
            flip(folder / CACHE_NAME, bit)
            cache._file._sql.execute("PRAGMA shrink_memory")
        token = cache.stream.token
        for first in range(0, len(later), 60):
            cache.add(later[first : first + 60])
            cache.commit()
    with opened(folder) as cache:
        found = content(cache)
        assert [found.pop((token, "node", "boot", seq), None) for seq in range(len(later))] == later
        assert found.items() <= sound.all.items()
        lost = sound.all.keys() - found.keys()
        assert cache.dropped == len(lost & sound.waiting)
        assert waiting(cache) & sound.all.keys() == sound.waiting - lost
        assert NOTES.items() <= cache.notes.items()
        assert "damaged" in cache.problem or not lost
    shutil.rmtree(folder)
    return len(lost)


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_no_flipped_bit_changes_a_reading_or_costs_a_later_one(tmp_path, sound, running):
    losses = []
    for bit in chosen_bits(sound.data):
        try:
            losses.append(survive(tmp_path / "node", sound, bit, running=running))
        except Exception as error:
            error.add_note(f"bit {bit % 8} of byte {bit // 8 % PAGE} in page {bit // 8 // PAGE + 1}")
            raise
    assert 1 in losses
    assert sum(loss <= 1 for loss in losses) > 0.85 * FLIPS


@pytest.mark.parametrize(
    "text",
    [b"pm25", b"b" * 16, b"boot-1", b"1800000000000", b"[[0, 150]]", b"SQLite format", b"CREATE TABLE"],
)
def test_a_flip_in_what_many_readings_depend_on_costs_none(tmp_path, sound, text):
    places = [at for at in range(len(sound.data)) if sound.data.startswith(text, at)]
    assert places
    assert not any(survive(tmp_path / "node", sound, 8 * (at + 3)) for at in places)


def test_a_lost_root_page_costs_only_the_readings_in_it(tmp_path, sound):
    (tmp_path / CACHE_NAME).write_bytes(sound.data)
    with closing(sqlite3.connect(tmp_path / CACHE_NAME)) as card:
        (root,) = card.execute("SELECT rootpage FROM sqlite_master WHERE name = 'readings'").fetchone()
    page = sound.data[PAGE * (root - 1) :]
    assert survive(tmp_path / "node", sound, 8 * PAGE * (root - 1)) == int.from_bytes(page[3:5]) < 10


def test_a_header_that_turns_read_only_is_damage(tmp_path, sound):
    assert survive(tmp_path / "node", sound, 8 * 18) == 0


@pytest.mark.parametrize("target", ["layout", "token", "clock"])
def test_the_coordinator_gets_each_reading_once_and_at_its_time(wire, target):
    node = wire.node(clock=FakeClock("first", error_ms=-(10**9), is_set=False))
    node.measure(1, 2)
    wire.drain()
    node.measure(3)
    stream, anchor = node.cache.stream, node.uplink.newest_anchor()
    node.cache.close()
    text = {"layout": "pm25", "token": stream.token, "clock": str(anchor.offset_ms)}[target]
    flip(node.folder / CACHE_NAME, 8 * ((node.folder / CACHE_NAME).read_bytes().index(text.encode()) + 3))
    with pytest.raises(InputError, match="cannot be read"):
        stored_status(node.folder)
    node.clock = FakeClock("second")
    node.start()
    node.measure(4)
    node.crash()
    assert "set aside as damaged-1.db" in node.cache.problem == stored_status(node.folder)["cache_problem"]
    wire.drain()
    values, starts, flags = zip(*wire.stored(), strict=True)
    assert (values, any(flags), node.cache.dropped) == ((1, 2, 3, 4), False, 0)
    assert max(starts) - min(starts) < 60_000
    node.cache.close()
    node.start()
    assert not node.cache.problem


@pytest.mark.parametrize("free", [0, 100_000])
def test_a_full_disk_and_a_flip_together_lose_no_waiting_reading(tmp_path, sound, monkeypatch, free):
    (tmp_path / CACHE_NAME).write_bytes(sound.data)
    flip(tmp_path / CACHE_NAME, 8 * sound.data.index(b"b" * 16))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    with opened(tmp_path) as cache:
        assert "damaged" in cache.problem
        assert content(cache).keys() == (sound.waiting if free else sound.all.keys())


def test_a_power_cut_between_the_two_renames_loses_nothing(tmp_path, sound):
    (tmp_path / salvage.NEW_NAME).write_bytes(sound.data)
    with opened(tmp_path) as cache:
        assert content(cache) == sound.all


@pytest.fixture
def released(tmp_path):
    """A cache as 0.2 wrote it, with the readings 0 to 5 in one stream and 6 to 11 in another."""
    with closing(sqlite3.connect(tmp_path / CACHE_NAME)) as card:
        card.executescript(RELEASED.read_text(encoding="utf-8"))
    return tmp_path


def assert_whole(cache):
    assert list(content(cache).values()) == [reading(number) for number in range(12)]
    assert [ranges.size(stream.waiting) for stream in cache.streams] == [4, 4, 0]
    assert NOTES.items() <= cache.notes.items()


def test_a_released_cache_opens_whole_and_is_checked_from_then_on(released):
    with opened(released) as cache:
        assert_whole(cache)
        assert not cache.problem
    with closing(sqlite3.connect(released / CACHE_NAME)) as card, card:
        card.execute("UPDATE readings SET wall_ms = wall_ms + 4096 WHERE stream = 1 AND seq = 3")
    with opened(released) as cache:
        assert list(content(cache).values()) == [reading(number) for number in range(12) if number != 3]
        assert cache.dropped == 1


def test_an_upgrade_that_is_cut_short_carries_on(released, monkeypatch):
    def cut(*_):
        raise SystemExit

    monkeypatch.setattr(migrations, "READINGS_PER_COMMIT", 4)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "put_row", cut)
        with pytest.raises(SystemExit):
            opened(released)
    with opened(released) as cache:
        assert_whole(cache)
        assert not cache.problem


@pytest.mark.parametrize("text", [b"SQLite format", b"CREATE TABLE readings", b"m001_cache"])
def test_a_released_cache_that_is_too_damaged_to_upgrade_is_salvaged(released, text):
    flip(released / CACHE_NAME, 8 * (released / CACHE_NAME).read_bytes().index(text))
    with opened(released) as cache:
        assert_whole(cache)
        assert "set aside" in cache.problem


def test_a_layout_that_was_spoilt_before_the_upgrade_costs_no_later_reading(released):
    flip(released / CACHE_NAME, 8 * (released / CACHE_NAME).read_bytes().index(b'["json", "pm25 (ug/m3)"]'))
    with opened(released) as cache:
        cache.add([reading(12)])
        cache.commit()
        assert list(content(cache).values()) == [*map(reading, range(1, 12, 2)), reading(12)]
        assert "set aside" in cache.problem


def test_only_the_newest_damaged_caches_are_kept(tmp_path, sound):
    (path := tmp_path / CACHE_NAME).write_bytes(sound.data)
    (tmp_path / "damaged-by-hand.db").touch()
    for _ in range(11):
        flip(path, 0)
        with opened(tmp_path) as cache:
            assert content(cache) == sound.all
    kept = sorted(path.name for path in tmp_path.glob("damaged-*"))
    assert kept == ["damaged-10.db", "damaged-11.db", "damaged-by-hand.db"]
