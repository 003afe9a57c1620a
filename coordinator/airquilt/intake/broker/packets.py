"""The packets of MQTT 3.1, 3.1.1 and 5 that a server needs if it only receives. It owns no socket."""

import secrets
from enum import IntEnum
from typing import NamedTuple

MQTT_5 = 5
PROTOCOLS = {("MQIsdp", 3), ("MQTT", 4), ("MQTT", MQTT_5)}
BRIDGE_BIT = 0x80  # Mosquitto sets it in the version when it connects as a bridge.
HAS_WILL, HAS_PASSWORD, HAS_USERNAME = 0x04, 0x40, 0x80
ASSIGNED_CLIENT_ID = 0x12


class Type(IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13


class Reason(IntEnum):
    """MQTT 5's codes."""

    SUCCESS = 0
    NOT_AUTHORIZED = 0x87
    UNAVAILABLE = 0x88


CONNACK_BEFORE_5 = {Reason.SUCCESS: 0, Reason.UNAVAILABLE: 3, Reason.NOT_AUTHORIZED: 5}


class Malformed(Exception):
    """The client has broken the protocol, which ends its connection."""


class Connect(NamedTuple):
    version: int
    client_id: str
    keepalive_s: int
    username: str
    password: str


class Publish(NamedTuple):
    topic: str
    body: bytes
    qos: int
    packet_id: bytes


class _Fields:
    """Reads a packet's body from its start."""

    def __init__(self, body: bytes) -> None:
        self._body, self._at = body, 0

    @property
    def left(self) -> int:
        return len(self._body) - self._at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise Malformed("a field is cut short")
        self._at += size
        return self._body[self._at - size : self._at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def text(self) -> str:
        return self.take(self.number(2)).decode(errors="replace")

    def skip_properties(self, version: int) -> None:
        if version == MQTT_5:
            digits = self.take(1)
            while (size := length(digits)) is None:
                digits += self.take(1)
            self.take(size)


def length(digits: bytes) -> int | None:
    """Decode a variable byte integer, or return None if it needs another byte."""
    if digits[-1] < 0x80:
        return sum((digit & 0x7F) << (7 * at) for at, digit in enumerate(digits))
    if len(digits) == 4:
        raise Malformed("a length has more than four bytes")
    return None


def read_connect(header: int, body: bytes) -> Connect:
    """The will is passed over, since nobody could receive it."""
    fields = _Fields(body)
    name, version = fields.text(), fields.number(1) & ~BRIDGE_BIT
    if header >> 4 != Type.CONNECT or (name, version) not in PROTOCOLS:
        raise Malformed("it does not start with an MQTT connection")
    flags, keepalive_s = fields.number(1), fields.number(2)
    fields.skip_properties(version)
    client_id = fields.text()
    if flags & HAS_WILL:
        fields.skip_properties(version)
        fields.text(), fields.text()
    username, password = (fields.text() if flags & flag else "" for flag in (HAS_USERNAME, HAS_PASSWORD))
    return Connect(version, client_id, keepalive_s, username, password)


def read_publish(header: int, body: bytes, version: int) -> Publish:
    fields, qos = _Fields(body), header >> 1 & 3
    topic, packet_id = fields.text(), fields.take(2 if qos else 0)
    if qos > 2 or not topic or {*topic} & {*"+#\0"}:
        raise Malformed("a publication has no valid topic or QoS")
    fields.skip_properties(version)
    return Publish(topic, fields.take(fields.left), qos, packet_id)


def connack(connect: Connect, reason: Reason) -> bytes:
    """It never claims a session, since none is needed: all that was acknowledged is stored."""
    if connect.version != MQTT_5:
        return _packet(Type.CONNACK, bytes([0, CONNACK_BEFORE_5[reason]]))
    assigned = (
        b"" if connect.client_id else bytes([ASSIGNED_CLIENT_ID, 0, 16]) + secrets.token_hex(8).encode()
    )
    return _packet(Type.CONNACK, bytes([0, reason, len(assigned)]) + assigned)


def acknowledgement(publish: Publish, reason: Reason, version: int) -> bytes:
    """Before MQTT 5, it cannot give a reason."""
    body = publish.packet_id + (bytes([reason]) if version == MQTT_5 else b"")
    return _packet(Type.PUBACK if publish.qos == 1 else Type.PUBREC, body) if publish.qos else b""


def reply(header: int, body: bytes, version: int) -> bytes | None:
    """Answer a packet that needs no decision, or return None for one that ends the connection.

    A subscription is granted and brings nothing, since firmware that is refused one asks for ever.
    """
    kind, fields = header >> 4, _Fields(body)
    if kind == Type.PINGREQ:
        return _packet(Type.PINGRESP, b"")
    if kind == Type.PUBREL:
        return _packet(Type.PUBCOMP, fields.take(2))
    if kind not in (Type.SUBSCRIBE, Type.UNSUBSCRIBE):
        return None
    packet_id, filters = fields.take(2), 0
    fields.skip_properties(version)
    while fields.left:
        fields.text(), fields.take(kind == Type.SUBSCRIBE)
        filters += 1
    zeros = 1 + filters if version == MQTT_5 else filters * (kind == Type.SUBSCRIBE)
    return _packet(Type(kind + 1), packet_id + bytes(zeros))  # No properties, and success for each filter.


def _packet(kind: Type, body: bytes) -> bytes:
    size, digits = len(body), []
    while size >= 0x80:
        size, digit = divmod(size, 0x80)
        digits.append(digit | 0x80)
    return bytes([kind << 4, *digits, size]) + body
