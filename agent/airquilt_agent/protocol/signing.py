"""The envelope of every message between a node and the coordinator: version, signature, compressed body."""

import hmac
import zlib

VERSION = b"\x01"
SIGNATURE_BYTES = 16
# A full batch of six quantities takes about 13 kB, and 40 kB expanded. Hosted brokers stop at 128 kB.
MAX_MESSAGE_BYTES = 120_000
MAX_BODY_BYTES = 1_000_000

KEY_REFUSALS = {  # As the coordinator gives the reason, and as a node explains it.
    "revoked key": "the coordinator says that this node's key is revoked; give it a new one, and copy its file here",
    "wrong key": "the coordinator says that this node has another key now; copy its current file here",
}


class Refused(Exception):
    """A peer's message that is not to be trusted or cannot be read."""


class TooLarge(Exception):
    """A message of ours that the peer would refuse."""


def _signature(key: bytes, topic: str, packed: bytes) -> bytes:
    return hmac.digest(key, b"".join((VERSION, topic.encode(), b"\0", packed)), "sha256")[:SIGNATURE_BYTES]


def compressed(content: bytes, level: int) -> bytes:
    """Setting up zlib's full-size tables costs more than compressing a short content does."""
    packer = zlib.compressobj(level, zlib.DEFLATED, 11, 3) if len(content) < 2048 else zlib.compressobj(level)
    return packer.compress(content) + packer.flush()


def seal(key: bytes, topic: str, body: bytes) -> bytes:
    # A receipt or one reading is too short to repay expanding. Higher levels double the work for a few percent.
    packed = compressed(body, 0 if len(body) < 300 else 4)
    payload = VERSION + _signature(key, topic, packed) + packed
    if len(payload) > MAX_MESSAGE_BYTES or len(body) > MAX_BODY_BYTES:
        raise TooLarge(f"{len(body)} bytes for {topic}")
    return payload


def unseal(key: bytes, topic: str, payload: bytes) -> bytes:
    """Return the body. Nothing is expanded before its signature has been checked."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refused("too large")
    if payload[:1] != VERSION:
        raise Refused("unknown format version")
    signature, packed = payload[1 : 1 + SIGNATURE_BYTES], payload[1 + SIGNATURE_BYTES :]
    if not hmac.compare_digest(signature, _signature(key, topic, packed)):
        raise Refused("wrong key")
    expander = zlib.decompressobj()
    try:
        body = expander.decompress(packed, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise Refused("unreadable") from None
    if len(body) > MAX_BODY_BYTES:
        raise Refused("expands too far")
    if not expander.eof:
        raise Refused("unreadable")
    return body
