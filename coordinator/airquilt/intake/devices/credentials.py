"""A device's secret and topics. All follow from its node's key, so that revoking or renewing that covers them."""

import base64
import hmac
import re

from airquilt.intake.devices.kinds import kind_named
from airquilt.store.devices import Device

POST_PREFIX = "/in/"
SENDER = r"[A-Za-z0-9_.:@-]{1,64}"  # An id that is safe in a topic and in a command.
TOKEN_LENGTH = 6  # All that a Smart Citizen Kit takes.


def password(device: Device) -> str:
    assert device.key
    return hmac.digest(device.key, b"device password", "sha256").hex()[:32]


def sender(device: Device) -> str:
    """The id that it goes by. It is empty while that is left to the first post."""
    kind = kind_named(device.kind)
    if device.sender or kind.sender_at:
        return device.sender
    if kind.secret != "topic":
        return device.address
    digest = hmac.digest(device.key, b"token", "sha256") if device.key else b""
    return base64.b32encode(digest).decode().lower()[:TOKEN_LENGTH]


def post_path(device: Device) -> str:
    in_path = kind_named(device.kind).secret == "path"
    return POST_PREFIX + device.address + (f"/{password(device)}" if in_path else "")


def topic(device: Device) -> str:
    """The filter that its readings match. It is empty if it publishes none."""
    if device.topic or not re.fullmatch(SENDER, sender(device)):
        return device.topic
    return kind_named(device.kind).topic.format(sender=sender(device))


def writable(device: Device) -> list[str]:
    """The topics that are taken from its login, with that of its readings first."""
    kind = kind_named(device.kind)
    if not kind.publish_steps or not topic(device):
        return []
    return [topic(device), *([kind.announces_on.format(sender=sender(device))] if kind.announces_on else [])]
