"""Guards what ingest takes from paho's internals. Run it before raising the pin on paho."""

from airquilt_agent.protocol.bulk_client import MAX_PACKET_BYTES, WRITE_MESSAGES, BulkConnection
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
