"""The MQTT listener for devices, as firmware and scripts use it."""

import queue
import socket
import ssl
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import Client, MQTTv5, MQTTv31, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from airquilt.core.processes import Child, stop_all
from airquilt.intake.broker import packets
from airquilt.intake.broker.certificates import new_authority, new_server
from airquilt.store import network
from device_bench import Bench
from rig import free_port, listens, wait_for


@pytest.fixture
def port(store):
    child = Child(
        "airquilt.intake.broker.listener:run_listener", store.folder, "127.0.0.1", port := free_port()
    )
    wait_for(lambda: listens(port))
    yield port
    stop_all([child])


@contextmanager
def connected(port, setup, protocol=MQTTv311, keepalive=60):
    """The client's `events` are the reasons that it was given, and "gone" once it has been hung up on."""
    client = Client(CallbackAPIVersion.VERSION2, "firmware", protocol=protocol, reconnect_on_failure=False)
    client.events = events = queue.SimpleQueue()
    client.on_connect = client.on_publish = lambda *given: events.put(str(given[3]))
    client.on_subscribe = client.on_unsubscribe = lambda *given: events.put([*map(str, given[3])])
    client.on_disconnect = lambda *_: events.put("gone")
    client.on_log = lambda _client, _data, _level, text: "PINGRESP" in text and events.put("pong")
    client.username_pw_set(setup.get("username"), setup.get("password"))
    client.will_set("status", b"\xffoffline", qos=1, retain=True)
    client.connect("127.0.0.1", port, keepalive)
    client.loop_start()
    client.next = lambda: events.get(timeout=60)
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
        client._reset_sockets()


def test_it_serves_what_firmware_does_and_acknowledges_only_what_is_stored(store, port):
    bench = Bench(store)
    for protocol in MQTTv31, MQTTv311, MQTTv5:
        setup = bench.add(name := protocol.name, "esphome")
        state, five = f"{setup['topic']}/sensor/x/state", protocol == MQTTv5
        config = f'{{"stat_t": "{state}", "dev_cla": "pm25", "unit_of_meas": "µg/m³"}}'
        properties = Properties(PacketTypes.PUBLISH)
        properties.UserProperty = "note", "long" * 100
        with connected(port, setup, protocol) as client:
            assert client.next() == "Success"
            client.subscribe([(f"cmnd/{at}", 1) for at in range(200)])
            assert client.next() == ["Granted QoS 0"] * 200
            client.unsubscribe("cmnd/1")
            assert client.next() == ["Success"] * five
            client.publish("esphome/discover/x", "{}", qos=1, retain=True)
            assert client.next() == ("Not authorized" if five else "Success")
            client.publish(f"{setup['topic']}/sensor/node/x/config", config, qos=1, retain=True)
            assert client.next() == "Success"
            for qos in 1, 2:
                client.publish(state, str(qos), qos, retain=True, properties=properties if five else None)
                assert client.next() == "Success"
                assert bench.values(name, "pm25") == [1, 2][:qos]
            assert not bench.record(name)["refused"]
            with connected(port, setup, protocol) as astray:
                astray.publish("another/sensor/x/state", "4")
                astray.publish(state, "3", qos=1)
                assert [astray.next(), astray.next(), astray.next()] == ["Success"] * 3
                astray.publish("another/sensor/x/state", "4", qos=1)
                assert astray.next() == ("Not authorized" if five else "gone")
            network.revoke(store, name)
            client.publish(state, "4", qos=1)
            assert client.next() == "gone"
        with connected(port, setup, protocol) as client:
            assert client.next() == "Not authorized"

    script, kit = bench.add("script", "json"), bench.add("kit", "smartcitizen")
    with connected(port, script) as client:
        client.publish(script["topic"], bytes(300_000), qos=1)
        assert [client.next(), client.next()] == ["Success", "gone"]
    wait_for(lambda: "256 KB" in str(bench.record("script")["refused"]))
    with connected(port, kit, keepalive=2) as client:
        client.publish(kit["topic"], "{t:2026-01-15T08:05:00Z,87:2}")
        wait_for(lambda: client.next() == "pong", every=0)
    assert bench.values("kit", "pm25") == [2]

    silent = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x01\x00\x00"  # It promises a ping each second.
    for sent, answer in (
        (silent, b"\x20\x02\x00\x00"),
        (b"GET / HTTP/1.1\r\n" * 9, b""),
        (b"\x10\xff\xff\x7f", b""),
    ):
        with (
            socket.create_connection(("127.0.0.1", port), 60) as link,
            closing(link.makefile("rb")) as replies,
        ):
            link.sendall(sent)
            assert replies.read() == answer


def packet(header, *fields):
    body = b"".join(
        len(field).to_bytes(2) + field.encode() if isinstance(field, str) else field for field in fields
    )
    return bytes([header, len(body) & 0x7F | 0x80, len(body) >> 7]) + body


def test_a_client_that_leaves_at_once_loses_nothing_and_one_that_never_reads_is_dropped(store, tmp_path):
    bench, authority = Bench(store), new_authority()
    server, setup = new_server(authority, ["127.0.0.1"]), bench.add("a", "json")
    (tmp_path / "server.pem").write_text(server.certificate)
    (tmp_path / "server.key").write_text(server.key)
    target, secure, plain = "airquilt.intake.broker.listener:run_listener", free_port(), free_port()
    children = [Child(target, store.folder, "127.0.0.1", *at) for at in ((secure, tmp_path), (plain,))]

    def connect(keepalive_s):
        return packet(
            0x10, "MQTT", bytes([4, 0xC2, 0, keepalive_s]), "a", setup["username"], setup["password"]
        )

    with ExitStack() as stack:
        stack.callback(stop_all, children)
        wait_for(lambda: listens(secure) and listens(plain))
        tls = ssl.create_default_context(cadata=authority.certificate)
        with tls.wrap_socket(
            socket.create_connection(("127.0.0.1", secure), 60), server_hostname="127.0.0.1"
        ) as link:
            link.sendall(connect(60))
            assert link.recv(4) == b"\x20\x02\x00\x00"
            for at in range(1000):  # More than the listener buffers.
                reading = f'{{"time": {1_750_000_000 + at}, "pm25": 1}}'.ljust(300)
                link.sendall(packet(0x30, setup["topic"], reading.encode()))
        wait_for(lambda: bench.record("a")["messages"] == 1000)

        link = stack.enter_context(socket.socket())
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)  # So that the kernel holds little.
        link.connect(("127.0.0.1", plain))
        link.settimeout(60)
        with pytest.raises(ConnectionError):
            link.sendall(connect(1) + 2000 * packet(0x82, bytes(2 + 3 * 5000)))  # Subscriptions.


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, 255), st.sampled_from([b"", b"\x00\x04MQTT\x05", b"\x00\x01a"]), st.binary(max_size=40))
def test_any_bytes_are_read_or_called_malformed(header, start, rest):
    with suppress(packets.Malformed):
        assert packets.read_connect(0x10, start + rest).version in (4, 5)
    for version in 4, 5:
        with suppress(packets.Malformed):
            assert (start + rest).endswith(packets.read_publish(header, start + rest, version).body)
        with suppress(packets.Malformed):
            if reply := packets.reply(header, start + rest, version):
                assert packets.length(reply[1:2]) == len(reply) - 2
