"""A device's secret and topics. All follow from its node's key, so that revoking or renewing that covers them."""

import base64
import hmac
import re
from collections import defaultdict
from collections.abc import Iterable

from airquilt.intake.devices.kinds import kind_named
from airquilt.store.devices import OWN_BROKER, Device

POST_PREFIX = "/in/"
SENDER = r"[A-Za-z0-9_.:@-]{1,64}"  # An id that is safe in a topic, a command and Mosquitto's rules.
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


def awaiting_id(devices: Iterable[Device]) -> dict[str, Device]:
    """By kind, the device that may publish under a serial number that we have not been told.

    A broker does not say whose login a message came by, so there is none while several of a kind wait.
    """
    waiting = defaultdict(list)
    for device in devices:
        kind = kind_named(device.kind)
        untold = kind.sender_is and kind.publish_steps and not (device.sender or device.topic)
        if untold and device.key and device.broker == OWN_BROKER:
            waiting[device.kind].append(device)
    return {name: own[0] for name, own in waiting.items() if len(own) == 1}


def post_path(device: Device) -> str:
    in_path = kind_named(device.kind).secret == "path"
    return POST_PREFIX + device.address + (f"/{password(device)}" if in_path else "")


def topic(device: Device) -> str:
    """The filter that its readings match. It is empty if it publishes none."""
    if device.topic or not re.fullmatch(SENDER, sender(device)):
        return device.topic
    return kind_named(device.kind).topic.format(sender=sender(device))


def writable(device: Device) -> list[str]:
    """What it may write on our brokers."""
    kind = kind_named(device.kind)
    if not kind.publish_steps or not topic(device):
        return []
    return [topic(device), *(other.format(sender=sender(device)) for other in kind.also_writes)]
