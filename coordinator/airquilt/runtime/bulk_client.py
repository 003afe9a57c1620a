"""The ingest process's connection, which reads and writes in bulk. The agent never loads it.

paho makes five system calls for each message, which costs more than checking and storing it, and it
buffers a message of any size. So messages at QoS 0 are split off and put together here, and paho
has all other packets. That takes its private `_sock_recv` and `_packet_queue`, so the coordinator
pins its minor version.
"""

import time
from collections.abc import Callable, Sequence
from itertools import starmap

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from airquilt_agent.protocol.connection import Connection
from airquilt_agent.protocol.signing import MAX_MESSAGE_BYTES

READ_BYTES = 65_536
PAUSE_S = 0.005  # After a short read, so that a burst is read in a few turns and not in thousands.
WRITE_MESSAGES = 500
MAX_PACKET_BYTES = MAX_MESSAGE_BYTES + 70_000  # With the longest topic, still enough to be seen as too large.
PLAIN_PUBLISH = (0x30, 0x31)  # At QoS 0, and the same retained.

Packet = tuple[int, bytes, bytes]  # Its first byte, its length bytes, and its body.


class Splitter:
    """Bytes in, MQTT packets out. The end of an oversized one is dropped as it arrives."""

    def __init__(self) -> None:
        self._pending = b""
        self._to_drop = 0

    def feed(self, chunk: bytes) -> list[Packet]:
        dropped = min(self._to_drop, len(chunk))
        self._to_drop -= dropped
        data, at, packets = self._pending + chunk[dropped:], 0, []
        while header := _header(data, at):
            start, size = header
            end = start + min(size, MAX_PACKET_BYTES)
            if end > len(data):
                break
            packets.append((data[at], data[at + 1 : start], data[start:end]))
            at = min(start + size, len(data))
            self._to_drop = start + size - at
        self._pending = data[at:]
        return packets


def _header(data: bytes, at: int) -> tuple[int, int] | None:
    """Where the body of the packet at `at` starts, and its size; None until that has arrived."""
    size = 0
    for place, byte in enumerate(data[at + 1 : at + 5]):
        size |= (byte & 127) << 7 * place
        if byte < 128 or place == 3:
            return at + 2 + place, size
    return None


def publish_packet(topic: str, payload: bytes) -> bytes:
    name = topic.encode()
    header, size = [PLAIN_PUBLISH[0]], 2 + len(name) + len(payload)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes((*header, size, *divmod(len(name), 256))) + name + payload


class BulkClient(Client):
    """`on_payload` gets the topic and payload of each message at QoS 0, and must not raise."""

    def __init__(self, client_id: str, on_payload: Callable[[str, bytes], None]) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id)
        self._on_payload, self._ended = on_payload, False
        self._splitter, self._for_paho = Splitter(), b""

    def reconnect(self) -> MQTTErrorCode:
        self._splitter, self._for_paho = Splitter(), b""
        return super().reconnect()

    def publish_all(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """At QoS 0. paho takes each run of packets for one."""
        for at in range(0, len(messages), WRITE_MESSAGES):
            packets = b"".join(starmap(publish_packet, messages[at : at + WRITE_MESSAGES]))
            self._packet_queue(PLAIN_PUBLISH[0], packets, 0, 0, MQTTMessageInfo(0))

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        chunk, ended = self._read_waiting()
        for first, length, body in self._splitter.feed(chunk):
            if first in PLAIN_PUBLISH:
                end = 2 + int.from_bytes(body[:2])
                self._on_payload(body[2:end].decode(errors="replace"), body[end:])
            elif code := self._let_paho_read(bytes([first]) + length + body):
                return code
        if ended:
            return self._let_paho_read(b"")
        if len(chunk) < READ_BYTES:
            time.sleep(PAUSE_S)
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _read_waiting(self) -> tuple[bytes, bool]:
        """What has arrived, and whether the connection has ended. With TLS, each call gives only one message."""
        chunk = bytearray()
        try:
            while len(chunk) < READ_BYTES:
                if not (more := super()._sock_recv(READ_BYTES)):
                    return bytes(chunk), True
                chunk += more
        except OSError as error:
            return bytes(chunk), not isinstance(error, BlockingIOError)
        return bytes(chunk), False

    def _let_paho_read(self, packet: bytes) -> MQTTErrorCode:
        """No bytes tell it that the connection has ended."""
        self._for_paho, self._ended = packet, not packet
        return super().loop_read()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._for_paho and not self._ended:
            raise BlockingIOError
        taken, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return taken


class BulkConnection(Connection):
    _client: BulkClient

    def publish_all(self, messages: Sequence[tuple[str, bytes]]) -> None:
        if self.ready:
            self._client.publish_all(messages)

    def _new_client(self) -> BulkClient:
        return BulkClient(self._client_id, self._received)
