"""Enrolling a node of any kind, and saying where a device is heard."""

import re

from paho.mqtt.client import topic_matches_sub

from airquilt.intake.devices import credentials
from airquilt.intake.devices.kinds import NAMES, kind_named
from airquilt.services.devices import brokers
from airquilt.services.devices.requests import AGENT, NewNode, Rerouting, Route
from airquilt.services.nodes import deploying
from airquilt.store import Store, activity, devices, network
from airquilt.store.devices import OWN_BROKER, Device
from airquilt.store.network import Node
from airquilt_agent.protocol.errors import InputError

RESERVED = ("airquilt", "homeassistant")  # With such a prefix, a device would write on topics of ours.


def enrol(store: Store, asked: NewNode, *, now_ms: int) -> Node:
    if asked.kind not in (AGENT, *NAMES):
        raise InputError(f"there is no kind '{asked.kind}'; choose from {', '.join((AGENT, *NAMES))}")
    if asked.kind == AGENT and any(getattr(asked, name) for name in Route.model_fields):
        raise InputError("an agent takes no device id, broker or topic; say which kind of device this is")
    if asked.kind != AGENT and asked.boards:
        raise InputError("only an agent has boards; leave the board out")
    with store.writing():
        node = deploying.enrol(store, asked, now_ms=now_ms)
        if asked.kind != AGENT:
            devices.add(store, node.id, asked.kind, pace_ms=1000 * kind_named(asked.kind).pace_s)
            _route(store, get_device(store, node.name), asked, now_ms)
        return network.get_node(store, node.name)


def reroute(store: Store, asked: Rerouting, *, now_ms: int) -> None:
    with store.writing():
        _route(store, get_device(store, asked.node), asked, now_ms)
        activity.note(store, f"Changed the id, broker or topic of {asked.node}.")


def rekey(store: Store, name: str) -> Node:
    """A token that the operator chose is a secret too, so it gives way to one that follows from the new key."""
    with store.writing():
        node = network.rekey(store, name)
        device = devices.find(store, node.id)
        if device and device.broker == OWN_BROKER and kind_named(device.kind).secret == "topic":
            devices.route(store, device._replace(sender=""))
        return node


def get_device(store: Store, name: str) -> Device:
    node = network.get_node(store, name)
    if device := devices.find(store, node.id):
        return device
    raise InputError(
        f"{node.name} is not a device; its readings come from {'an' if node.source == AGENT else 'a'} {node.source}"
    )


def _route(store: Store, device: Device, asked: Route, now_ms: int) -> None:
    kind = kind_named(device.kind)
    if not kind.topic and (asked.broker or asked.topic or asked.device_id):
        raise InputError(
            f"{kind.title} posts to an address of its own, and takes no device id, broker or topic"
        )
    if asked.broker:
        device = device._replace(
            broker=brokers.remember(store, asked.broker, asked.broker_ca, discover=False, now_ms=now_ms)
        )
    elif asked.broker == "":
        device = device._replace(broker=OWN_BROKER, topic="")
    if asked.device_id:
        device = device._replace(sender=_checked_id(store, device, asked.device_id.strip()))
    if asked.topic:
        device = device._replace(topic=_checked_topic(asked.topic.strip()))
    if device.broker != OWN_BROKER and kind.sender_is and not (device.sender or device.topic):
        raise InputError(f"on your broker, it is known by its {kind.sender_is}; give that as its device id")
    if topic := (device.sender or device.topic) and credentials.topic(device):
        others = (d for d in devices.listing(store) if d.node != device.node and d.broker == device.broker)
        if other := next((d for d in others if _overlap(topic, credentials.topic(d))), None):
            raise InputError(
                f"{other.name} is that device already; give another id or topic, or remove that node"
            )
    devices.route(store, device)


def _checked_id(store: Store, device: Device, sender: str) -> str:
    kind = kind_named(device.kind)
    # One that came by discovery is heard on the topics that it announced, and its id may be any text.
    announced = {(a.broker, a.kind, a.sender) for a in devices.announcements(store) if a.kind == "json"}
    if (device.broker, device.kind, sender) in announced:
        return sender
    sender = sender.lower().replace(":", "") if kind.sender_is else sender
    if not re.fullmatch(credentials.SENDER, sender) or sender in RESERVED:
        raise InputError(f"'{sender}' cannot be a device's id; use up to 64 letters, digits, dots and dashes")
    if kind.secret == "topic" and len(sender) != credentials.TOKEN_LENGTH:
        raise InputError(
            f"a kit's token has {credentials.TOKEN_LENGTH} characters; leave it out to get a new one"
        )
    return sender


def _checked_topic(topic: str) -> str:
    levels = topic.split("/")
    if (
        not topic.isprintable()
        or levels[0] in ("airquilt", "+")
        or any(re.search("#|.[+]|[+].", level) for level in levels)
    ):
        raise InputError(
            "write the topic like sensors/roof; + may stand for a level but the first, and airquilt/ is taken"
        )
    return topic


def _overlap(topic: str, other: str) -> bool:
    return bool(other) and (
        topic == other or topic_matches_sub(topic, other) or topic_matches_sub(other, topic)
    )
