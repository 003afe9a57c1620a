"""The agent's uplink against the coordinator's ingest, over a wire that misbehaves."""

import json
import random
import shutil
from itertools import cycle

import pytest

from airquilt.core.times import DAY_MS, FOREVER_MS, HOUR_MS, now_ms
from airquilt.store import flags, health, network, results
from airquilt.store.backup import back_up
from airquilt.store.retention import delete_before
from airquilt_agent.cache import Reading
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.messages import Advice, BoardHealth, Command, Heartbeat, Receipt, encode
from airquilt_agent.protocol.signing import seal, unseal
from records import START, deliver
from wire import FakeClock


def kinds(messages, kind):
    return [message for message in messages if message[0].endswith(kind)]


def refusals(wire):
    return {(trouble.node, trouble.reason) for trouble in health.refusals(wire.store)}


@pytest.mark.parametrize("seed", range(8))
def test_each_reading_is_stored_once_whatever_the_wire_does(wire, seed):
    chance, ways = random.Random(seed), cycle([[], []])

    def meddle(messages):
        on_the_way = next(ways)
        on_the_way += [message for message in messages for _ in range(chance.choice([0, 1, 1, 1, 2]))]
        chance.shuffle(on_the_way)
        return [on_the_way.pop() for _ in range(chance.randint(len(on_the_way) // 2, len(on_the_way)))]

    node, count = wire.node(), 0
    for _ in range(60):
        more = chance.choice([0, 1, 1, 5, 1500])
        node.measure(*range(count, count := count + more))
        if chance.random() < 0.1:
            node.crash()
        wire.step(meddle)
        wire.skip(chance.choice([0, 1, 5]))
    wire.drain(meddle, skipping_s=2)
    assert wire.values() == list(range(count))


def test_nothing_is_receipted_unless_it_is_committed(wire, monkeypatch):
    node = wire.node()
    wire.step()
    node.measure(1)
    with monkeypatch.context() as patch:
        patch.setattr("airquilt.store.arrivals.count_traffic", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            wire.step()
    assert (wire.down, wire.values(), node.cache.backlog) == ([], [], 1)
    wire.drain(skipping_s=4)
    assert wire.values() == [1]


def test_a_backlog_goes_in_a_small_window_and_does_not_starve_the_newest(wire):
    node = wire.node()
    node.measure(*range(20_000))
    wire.step()
    node.uplink.pump()
    assert len(kinds(wire.up, "batch")) == 4
    wire.step()
    node.measure(20_000)
    wire.step()
    assert {0, 19_999, 20_000} <= set(wire.values())
    assert node.cache.backlog > 10_000


def test_a_broker_that_drops_large_messages_gets_smaller_ones(wire):
    node = wire.node()
    node.measure(*(values := sorted(random.Random(0).sample(range(10**9), 3000))))
    wire.drain(lambda messages: [message for message in messages if len(message[1]) < 900], skipping_s=4)
    assert wire.values() == values


def test_a_batch_that_never_arrives_does_not_block_those_behind_it(wire):
    node = wire.node()

    def censor(messages):
        return [m for m in messages if "/up/" not in m[0] or b"cursed" not in unseal(node.record.key, *m)]

    node.measure(-1, channel="cursed")
    node.measure(*range(5000))
    for _ in range(80):
        wire.step(censor)
        wire.skip(4)
    assert (wire.values(), node.cache.backlog) == (list(range(5000)), 1)


def test_a_restored_coordinator_is_refilled(wire):
    node = wire.node()
    node.measure(1, 2)
    wire.drain()
    back_up(wire.store, wire.folder / "backup")
    node.measure(3)
    wire.drain()
    node.crash()
    node.measure(4)
    wire.drain()

    wire.open(wire.folder / "backup")
    assert wire.values() == [1, 2]
    wire.skip(61)
    wire.drain()
    assert wire.values() == [1, 2, 3, 4]


def test_a_node_enrolled_after_the_backup_refills_it_once_it_is_enrolled_again(wire):
    back_up(wire.store, wire.folder / "backup")
    node = wire.node("late")
    node.measure(1, 2)
    wire.drain()
    node.cache.close()
    wire.nodes.remove(node)

    wire.open(wire.folder / "backup")
    wire.node("late").crash()
    wire.drain()
    assert wire.values() == [1, 2]


def test_what_retention_deleted_is_not_sent_again(wire):
    node = wire.node()
    node.measure(1, ago_ms=3 * DAY_MS)
    node.measure(2)
    wire.drain()
    delete_before(wire.store, now_ms() // DAY_MS - 1)
    node.crash()
    wire.drain()
    assert wire.values() == [2]


@pytest.mark.parametrize("error_ms", [0, -14 * DAY_MS, -57 * 365 * DAY_MS, 3 * DAY_MS])
def test_the_coordinators_time_dates_a_boots_readings_even_the_earlier_ones(wire, error_ms):
    node = wire.node(clock=FakeClock(error_ms=error_ms, is_set=False))
    node.measure(1, ago_ms=3_600_000)
    taken_ms = now_ms() - 3_600_000
    node.crash()
    wire.drain()
    ((_, start_ms, flag),) = wire.stored()
    assert (start_ms, flag) == (pytest.approx(taken_ms, abs=1500), "")


@pytest.mark.parametrize("error_ms", [3000, -3000, 1_200_000])
def test_a_corrected_clock_leaves_an_hourly_mean_in_its_hour(wire, error_ms):
    node = wire.node(clock=FakeClock(error_ms=error_ms))
    hour_ms = (now_ms() // HOUR_MS - 2) * HOUR_MS
    uptime_ms = hour_ms - node.clock.wall_offset_ms()
    node.cache.add([Reading("json", ("pm25",), (1,), HOUR_MS, uptime_ms, hour_ms, clock_set=True)])
    wire.drain()
    assert [start_ms // HOUR_MS for _, start_ms, _ in wire.stored()] == [hour_ms // HOUR_MS]


def test_a_boot_that_once_had_the_time_keeps_it_after_a_power_cut(wire):
    node = wire.node(clock=FakeClock(error_ms=-DAY_MS, is_set=False))
    wire.drain()
    node.measure(1)
    node.crash(FakeClock("next boot", error_ms=-2 * DAY_MS, is_set=False))
    wire.drain()
    assert wire.stored() == [(1, pytest.approx(now_ms(), abs=5000), "")]


@pytest.mark.parametrize(
    ("error_ms", "is_set", "flag"),
    [(-DAY_MS, True, ""), (-DAY_MS, False, "undated"), (DAY_MS, True, "undated")],
)
def test_a_boot_that_never_connected_is_dated_only_by_a_clock_known_to_be_set(wire, error_ms, is_set, flag):
    node = wire.node(clock=FakeClock(error_ms=error_ms, is_set=is_set))
    node.measure(1)
    node.crash(FakeClock("next boot"))
    wire.drain()
    assert wire.stored() == [(1, pytest.approx(now_ms() + error_ms, abs=5000), flag)]
    assert wire.store.sql.execute("SELECT count(*) FROM hours").fetchone()[0] == (flag == "")


def test_a_reply_that_was_long_on_its_way_does_not_set_the_time(wire):
    node = wire.node(clock=FakeClock(is_set=False))
    node.measure(1)
    node.uplink.pump()
    wire.ingest.refresh()
    (reply,) = wire.ingest.handle(wire.up)
    wire.skip(600)
    node.uplink.receive(*reply)
    assert node.uplink.newest_anchor() is None
    assert not node.uplink.in_touch


def test_other_keys_are_refused(wire):
    node, other, revoked = wire.node("a"), wire.node("b"), wire.node("c")
    wire.drain()
    network.revoke(wire.store, "c")
    revoked.measure(3)
    other.measure(2)
    other.uplink.pump()
    body = unseal(other.record.key, *wire.up.pop())
    for address in (node.record.address, "f" * 16):
        wire.up.append((topic := topics.up(address, "batch"), seal(other.record.key, topic, body)))
    wire.step()
    assert wire.values() == []
    assert refusals(wire) == {("a", "wrong key"), ("", "unknown node"), ("c", "revoked key")}


@pytest.mark.parametrize(("change", "why"), [(network.revoke, "is revoked"), (network.rekey, "another key")])
def test_a_node_learns_why_it_is_refused_and_keeps_its_readings(wire, change, why):
    node = wire.node()
    wire.drain()
    node.uplink.receive(topics.down(node.record.address, topics.REFUSAL), b"revoked key")
    assert (node.uplink.in_touch, node.uplink.refusal) == (True, "")
    change(wire.store, "a")
    node.measure(1)
    for _ in range(3):
        wire.skip(61)
        wire.step()
    assert why in node.uplink.refusal
    assert node.cache.backlog == 1


def test_a_forged_refusal_is_logged_once_lapses_and_holds_back_no_reading(wire, caplog):
    node = wire.node()
    node.measure(1)
    for said in 50 * [b"revoked key", b"wrong key", b"\xff run this", b""]:
        node.uplink.receive(topics.down(node.record.address, topics.REFUSAL), said)
    assert ["is revoked" in line for line in caplog.messages] == [True]
    assert "another key" in node.uplink.refusal
    for _ in range(2):
        wire.skip(61)
        wire.step(lambda _: [])
    assert node.uplink.refusal == ""
    node.uplink.receive(topics.down(node.record.address, topics.REFUSAL), b"revoked key")
    wire.drain(skipping_s=61)
    assert (wire.values(), node.uplink.refusal) == ([1], "")


def test_forged_and_replayed_receipts_are_ignored(wire):
    node = wire.node()
    wire.drain()
    node.measure(1)
    node.uplink.pump()
    nonce = json.loads(unseal(node.record.key, *wire.up.pop()))["nonce"]
    topic, everything = topics.down(node.record.address, "receipt"), {node.cache.stream.token: [(0, 99)]}
    node.uplink.receive(topic, seal(b"another key", topic, encode(Receipt([nonce], everything))))
    node.uplink.receive(
        topic, seal(node.record.key, topic, encode(Receipt(["an earlier nonce"], everything)))
    )
    assert node.cache.backlog == 1


def test_advice_and_commands_are_kept_confirmed_and_never_rolled_back(wire):
    node, overheard = wire.node(), []
    wire.drain()
    for interval_s in (10, 20):
        network.command_interval(wire.store, "a", interval_s, now_ms=now_ms())
        move = {"node": "a", "site": f"site {interval_s}"}
        results.add_advice(wire.store, {"sites": [], "moves": [move]}, now_ms=now_ms())
        wire.drain(lambda messages: overheard.extend(messages) or messages)
    node.crash()
    for message in reversed(kinds(overheard, "command") + kinds(overheard, "advice")):
        node.uplink.receive(*message)
    assert node.uplink.kept(Command)["interval_s"] == 20
    assert node.uplink.kept(Advice)["move"] == move
    (pulse,) = health.pulses(wire.store).values()
    assert pulse.advice_version == results.latest_advice(wire.store).version
    assert pulse.command_version == network.get_node(wire.store, "a").command_version


def test_a_replayed_heartbeat_is_no_sign_of_life(wire):
    node = wire.node()
    node.uplink.pump()
    heartbeat = list(wire.up)
    wire.drain()
    wire.store.sql.execute("UPDATE heartbeats SET heard_ms = 5")
    wire.ingest.handle(heartbeat)
    assert [pulse.heard_ms for pulse in health.pulses(wire.store).values()] == [5]


GOOD = {
    "channel": "json",
    "labels": ["pm25"],
    "dated": True,
    "seq": [0],
    "start_ms": [10**12],
    "period_ms": [0],
}
GOOD |= {"columns": [{"decimals": 0, "numbers": [7]}]}


@pytest.mark.parametrize(
    "spoilt",
    [
        {"labels": ["no2"]},
        {"labels": 5},
        {"labels": ["pm25", "PM2.5"], "columns": GOOD["columns"] * 2},
        {"channel": ""},
        {"channel": "a\0b"},
        {"start_ms": [10**400]},
        {"start_ms": []},
        {"period_ms": [-1]},
        {"columns": [{"decimals": 999, "numbers": [1]}]},
        {"columns": [{"decimals": None, "numbers": [float("nan")]}]},
        {"columns": [{"decimals": 0, "numbers": ["text"]}]},
    ],
)
def test_a_bad_block_is_set_aside_and_its_batch_still_receipted(wire, spoilt):
    node = wire.node().record
    batch = {
        "nonce": "n",
        "stream": "s",
        "first": 0,
        "stop": 2,
        "blocks": [GOOD | {"seq": [1]} | spoilt, GOOD],
    }
    topic = topics.up(node.address, "batch")
    wire.ingest.refresh()
    junk = [(topic, b""), *((topic, seal(node.key, topic, body)) for body in (b"[", b"{}", b"[" * 100_000))]
    (receipt,) = wire.ingest.handle([*junk, (topic, seal(node.key, topic, json.dumps(batch).encode()))])
    assert json.loads(unseal(node.key, *receipt)) == {"nonces": ["n"], "held": {"s": [[0, 2]]}}
    assert wire.values() == [7]
    assert [trouble.node for trouble in health.set_aside(wire.store)] == ["a"]


def test_a_restart_is_not_a_clone(wire):
    node = wire.node()
    for _ in range(3):
        wire.drain()
        node.crash()
    assert health.clone_periods(wire.store) == []


def test_clones_lose_nothing_and_are_noticed_until_resolved(wire):
    node = wire.node()
    node.measure(1)
    node.cache.close()
    shutil.copytree(node.folder, wire.folder / "copy")
    node.start()
    wire.drain()
    clone = wire.node(folder=wire.folder / "copy", clock=FakeClock("another boot"))
    node.measure(2)
    clone.measure(3)
    wire.drain()
    assert wire.values() == [1, 2, 3]
    assert [end_ms for _, _, end_ms in health.clone_periods(wire.store)] == [FOREVER_MS]

    wire.nodes.remove(clone)
    health.resolve_clones(wire.store, "a", now_ms=now_ms())
    wire.skip(61)
    wire.drain()
    assert [end_ms < FOREVER_MS for _, _, end_ms in health.clone_periods(wire.store)] == [True]


def test_a_card_that_becomes_another_node_sends_only_what_was_never_delivered(wire):
    node = wire.node("a")
    node.measure(1)
    wire.drain()
    node.measure(2)
    wire.nodes.remove(node)
    wire.node("b", folder=node.folder)
    wire.drain()
    assert wire.values() == [1, 2]


def test_a_flood_of_large_batches_is_committed_in_bounded_parts(wire, monkeypatch):
    monkeypatch.setattr("airquilt.intake.agents.ingest.MAX_COMMIT_BYTES", 100)
    node = wire.node()
    wire.drain()
    node.measure(*range(4000))
    node.uplink.pump()
    receipts = wire.ingest.handle(wire.up * 2)
    assert [len(json.loads(unseal(node.record.key, *receipt))["nonces"]) for receipt in receipts] == [1] * 8
    assert wire.values() == list(range(4000))


def test_the_newest_dated_reading_is_the_latest_however_a_group_is_ordered(wire):
    node = wire.node()
    wire.drain()
    node.measure(1, ago_ms=5000, label="pm10 (ug/m3)")
    node.measure(2, ago_ms=1000)
    node.measure(3, ago_ms=9000, label="pm1 (ug/m3)")
    node.measure(4, ago_ms=-DAY_MS)
    wire.drain()
    node.measure(5, ago_ms=7000)
    wire.drain()
    assert wire.values() == [1, 2, 3, 4, 5]
    ((latest,),) = wire.store.sql.execute("SELECT latest FROM channels").fetchall()
    assert json.loads(latest) == {"pm25 (ug/m3)": 2}


def test_a_new_order_of_boards_has_their_shared_days_examined_again(wire):
    node = wire.node()

    def restart_with(*channels):
        flags.mark_examined(wire.store, flags.unexamined(wire.store), 0)
        node.crash()
        node.health.boards = [BoardHealth(channel) for channel in channels]
        wire.drain()
        return list(flags.unexamined(wire.store))

    restart_with("a", "b")
    deliver(wire.store, "a", {"pm25": [1] * 48}, channel="a")
    deliver(wire.store, "a", {"pm25": [2]}, channel="b")
    wire.stored()
    revision = wire.store.revision
    assert (restart_with("a", "b"), wire.store.revision) == ([], revision)
    assert (restart_with("b", "a"), wire.store.revision) == ([START // 24], revision + 1)


def test_what_a_heartbeat_leaves_out_is_stored_with_its_default(wire):
    node = wire.node()
    said = vars(node.health) | {"boards": [{"channel": "c"}]}
    body = json.dumps(vars(Heartbeat("n", "s", 1, 1, [], 0, 0, said))).encode()
    topic = topics.up(node.record.address, "heartbeat")
    wire.ingest.refresh()
    wire.ingest.handle([(topic, seal(node.record.key, topic, body))])
    ((stored,),) = wire.store.sql.execute("SELECT health FROM heartbeats").fetchall()
    assert json.loads(stored)["boards"] == [vars(BoardHealth("c"))]


def settled_node(wire):
    node = wire.node()
    node.measure(0)
    wire.drain()
    return node


def test_a_routine_reading_needs_no_receipt(wire):
    node, seen = settled_node(wire), []
    for minute in range(1, 6):
        wire.skip(31)
        node.measure(minute)
        wire.step(lambda messages: seen.extend(messages) or messages)
        assert (wire.values()[-1], node.uplink.backlog) == (minute, 0)
        wire.skip(29)
        wire.step(lambda messages: seen.extend(messages) or messages)
    assert [len(kinds(seen, kind)) for kind in ("routine", "batch", "receipt")] == [5, 0, 0]
    assert node.cache.backlog == 0


def test_a_coordinator_that_does_not_offer_it_gets_no_routine_message(wire):
    node, seen = wire.node(), []

    def as_released(messages):
        seen.extend(messages)
        for topic, payload in messages:
            body = json.loads(unseal(node.record.key, topic, payload))
            body.pop("takes_routine", None)
            yield topic, seal(node.record.key, topic, json.dumps(body).encode())

    for minute in range(4):
        node.measure(minute)
        wire.drain(lambda messages: [*as_released(messages)])
        wire.skip(31)
    assert (wire.values(), kinds(seen, "routine")) == ([0, 1, 2, 3], [])


@pytest.mark.parametrize("seed", range(4))
def test_routine_readings_are_stored_once_and_exactly_whatever_the_wire_does(wire, seed):
    chance, node, values, seen = random.Random(seed), settled_node(wire), [0], []

    def meddle(messages):
        seen.extend(kinds(messages, "routine"))
        return [m for m in [*messages, *chance.sample(seen, min(1, len(seen)))] if chance.random() < 0.85]

    for _ in range(25):
        wire.skip(31)
        for channel in ("json", "sds011")[: chance.randint(1, 2)]:
            values.append(chance.random() * 10 ** chance.randint(-12, 20))
            node.measure(values[-1], channel=channel, label=f"{channel}_raw (V)")
        for _ in range(3):
            wire.step(meddle)
            wire.skip(4)
    wire.drain(skipping_s=61)
    assert len(seen) > 5
    assert wire.values() == sorted(values)


@pytest.mark.parametrize(
    "run",
    [
        '["json", ["pm25 (ug/m3)"], true, [[1, 1e12, 60000]]]',
        '["json", ["pm25 (ug/m3)"], true, [[1]]]',
        '["json", ["pm25 (ug/m3)"], true, [[1, 1e12, 60000, 1e999]]]',
        '["json", ["pm25 (ug/m3)"], true, [[1, 1e12, 60000, NaN]]]',
        '["json", ["pm25 (ug/m3)"], true, [[1, 1e12, -1, 5]]]',
        '["json", ["pm25 (ug/m3)"], true, [[1, 1e30, 60000, 5]]]',
        '["json", ["pm25 (ug/m3)", "pm25 (ug/m3)"], true, [[1, 1e12, 60000, 5, 6]]]',
        '["", ["pm25 (ug/m3)"], true, [[1, 1e12, 60000, 5]]]',
        "null",
    ],
)
def test_an_unsound_routine_message_is_not_held_so_that_its_readings_come_again(wire, run):
    node = settled_node(wire)
    topic = topics.up(node.record.address, "routine")
    body = f'{{"stream": "{node.cache.stream.token}", "first": 1, "stop": 2, "runs": [{run}]}}'
    wire.ingest.handle([(topic, seal(node.record.key, topic, body.encode()))])
    assert refusals(wire) == {("a", "unreadable")}
    node.measure(7)
    wire.drain(skipping_s=61)
    assert wire.values() == [0, 7]


def test_a_lost_routine_reading_is_sent_again_after_the_next_heartbeat(wire):
    node = settled_node(wire)
    wire.skip(31)
    node.measure(1)
    wire.step(lambda _: [])
    wire.skip(30)
    wire.step()
    assert node.uplink.backlog == 1
    wire.step()
    assert (wire.values(), node.cache.backlog) == ([0, 1], 0)


def test_a_node_that_stops_has_its_routine_readings_confirmed_first(wire):
    node = settled_node(wire)
    wire.skip(31)
    node.measure(1)
    wire.step()
    assert node.cache.backlog == 1
    node.uplink.hurry()
    wire.step()
    assert node.cache.backlog == 0
