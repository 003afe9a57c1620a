"""Several workers on one store."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airquilt.core.times import DAY_MS, now_ms
from airquilt.intake.agents.ingest import Ingest
from airquilt.store import Store, health
from airquilt.store.compaction import compact
from wire import FakeClock


class Workers:
    """Stands in for a wire's ingest. Messages are dealt out in turn, and each worker may lag, or answer late."""

    def __init__(self, wire, lagging):
        self.each = [Ingest(wire.enter_context(Store(wire.store.folder))) for _ in range(2)]
        self.waiting, self.unsent, self.lagging, self.dealt = [[], []], [[], []], lagging, 0

    def refresh(self):
        return [message for worker in self.each for message in worker.refresh()]

    def handle(self, messages):
        for message in messages:
            self.waiting[self.dealt % 2].append(message)
            self.dealt += 1
        answers = []
        for at, worker in enumerate(self.each):
            if not self.lagging(at):
                self.unsent[at] += worker.handle(self.waiting[at])
                self.waiting[at] = []
            if not self.lagging(at):
                answers, self.unsent[at] = answers + self.unsent[at], []
        return answers


@pytest.mark.parametrize("seed", range(3))
def test_answers_from_two_workers_neither_lose_readings_nor_keep_a_node_sending(wire, seed):
    chance = random.Random(seed)
    node, count = wire.node(), 0
    wire.ingest = workers = Workers(wire, lambda at: chance.random() < (0.2, 0.7)[at])
    for _ in range(50):
        node.measure(*range(count, count := count + chance.choice([0, 1, 5, 300])))
        if chance.random() < 0.15:
            node.crash()
        wire.step()
        wire.skip(chance.choice([0, 1, 5]))
    wire.drain(skipping_s=1)
    workers.lagging = lambda _: False
    for _ in range(3):
        wire.drain()
    dealt = workers.dealt
    wire.drain()
    assert workers.dealt == dealt
    assert wire.values() == list(range(count))
    assert health.clone_periods(wire.store) == []


def test_a_last_heartbeat_that_a_slow_worker_handles_after_a_restart_is_no_clone(wire):
    node, slow = wire.node(), Ingest(wire.store)
    wire.drain()
    wire.skip(61)
    node.uplink.pump()
    late, wire.up = wire.up, []
    node.crash()
    wire.drain()
    slow.refresh()
    assert slow.handle(late)
    wire.skip(61)
    wire.drain()
    assert health.clone_periods(wire.store) == []


def test_two_workers_still_notice_a_clone_though_each_hears_only_one_of_the_pair(wire, monkeypatch):
    wire.node()
    wire.node(folder=wire.folder / "copy", clock=FakeClock("another boot"))
    wire.ingest = Workers(wire, lambda _: False)
    for _ in range(4):
        wire.drain()
        wire.skip(400)
        monkeypatch.setattr(
            "airquilt.intake.agents.ingest.now_ms", lambda: now_ms() + wire.nodes[0].clock.skipped_ms
        )
    assert len(health.clone_periods(wire.store)) == 1


def test_workers_that_get_the_same_batches_at_once_store_each_reading_once(wire):
    nodes = [wire.node(f"n{number}") for number in range(12)]
    wire.drain()
    for turn in range(3):
        for number, node in enumerate(nodes):
            node.measure(100 * number + turn, ago_ms=DAY_MS)
            node.uplink.pump()
    messages = [*wire.up, *((topic, b"forged") for topic, _ in wire.up)]
    revision, together = wire.store.revision, threading.Barrier(4)

    def work(seed):
        order = random.Random(seed).sample(messages, len(messages))
        with Store(wire.store.folder) as store:
            (ingest := Ingest(store)).refresh()
            together.wait()
            for at in range(0, len(order), 6):
                ingest.handle(order[at : at + 6])
                if seed == 0:
                    compact(store)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert wire.values() == [100 * number + turn for number in range(12) for turn in range(3)]
    assert health.counters(wire.store)["readings"] == 36
    assert sum(refusal.times for refusal in health.refusals(wire.store)) == 4 * 36
    assert wire.store.revision > revision


def test_a_standby_takes_over(store):
    stop, led = threading.Event(), threading.Event()

    def stand_by():
        with Store(store.folder) as other, other.leadership("job", stop):
            led.set()

    with ThreadPoolExecutor() as pool:
        with store.leadership("job", stop) as leading:
            pool.submit(stand_by)
            assert leading
            assert not led.wait(0.3)
        assert led.wait(30)
