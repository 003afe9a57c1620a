"""Guards what ingest takes from paho's internals. Run it before raising the pin on paho."""

from hypothesis import given
from hypothesis import strategies as st

from airquilt.runtime.bulk_client import (
    MAX_PACKET_BYTES,
    WRITE_MESSAGES,
    BulkConnection,
    Splitter,
    publish_packet,
)
from airquilt_agent.protocol.connection import Broker
from rig import wait_for


def test_it_talks_with_stock_paho_both_ways_before_and_after_a_broker_restart(rig, program):
    broker, heard = rig.mosquitto(program("mosquitto")), []
    messages = [(f"down/é{n}", bytes([n % 256]) * (n % 300)) for n in range(WRITE_MESSAGES + 100)]
    with BulkConnection(
        Broker.parse(rig.broker_url), "bulk", "up", on_message=lambda *m: heard.append(m)
    ) as bulk:

        def converse():
            wait_for(lambda: bulk.ready)
            stock = rig.subscribe("down/#")
            bulk.publish_all(messages)
            assert bulk.deliver("down/last", b"acknowledged")
            wait_for(lambda: len(stock.heard) > len(messages))
            assert stock.heard == [*messages, ("down/last", b"acknowledged")]

            heard.clear()
            for payload in (b"before", bytes(5_000_000), b"after"):
                stock.publish("up", payload)
            wait_for(lambda: len(heard) == 3)
            assert heard[::2] == [("up", b"before"), ("up", b"after")]
            assert len(heard[1][1]) < MAX_PACKET_BYTES  # paho would have held all of it.

        converse()
        broker.kill()
        wait_for(lambda: not bulk.ready)
        broker.start()
        converse()


@given(st.lists(st.integers(1, 100_000), min_size=1, max_size=6))
def test_packets_are_split_alike_at_any_cut_and_an_oversized_one_is_cut_short(sizes):
    lengths = {0: b"\x00", 127: b"\x7f", 128: b"\x80\x01", 2**21: b"\x80\x80\x80\x01", 2: b"\x02"}
    stream = b"".join(b"\x30" + length + bytes([size % 251]) * size for size, length in lengths.items())
    splitter, packets, at = Splitter(), [], 0
    for size in [*sizes, *[1] * 300, len(stream)]:
        packets += splitter.feed(stream[at : (at := at + size)])
    expected = [
        (0x30, length, bytes([size % 251]) * min(size, MAX_PACKET_BYTES)) for size, length in lengths.items()
    ]
    assert packets == expected


@given(
    st.lists(st.tuples(st.text("aé/", max_size=300), st.sampled_from([0, 1, 124, 125, 126, 16_382, 20_000])))
)
def test_packets_that_are_written_together_come_apart_again(messages):
    packets = Splitter().feed(b"".join(publish_packet(topic, b"x" * size) for topic, size in messages))
    assert [(first, body) for first, _, body in packets] == [
        (0x30, len(topic.encode()).to_bytes(2) + topic.encode() + b"x" * size) for topic, size in messages
    ]
