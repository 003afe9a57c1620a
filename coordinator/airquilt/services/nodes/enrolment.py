"""Enrolling nodes, and the one file that each needs."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

import tomli_w

from airquilt.intake.broker.mosquitto import node_password
from airquilt.store import Store, network
from airquilt.store.network import Node, Site
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.errors import InputError


class NodesBroker(TypedDict):
    url: str
    ca: str | None
    managed: bool


DEFAULT_BROKER = NodesBroker(url="mqtt://127.0.0.1:1883", ca=None, managed=False)

HEADING = """\
# An airquilt node. This file holds its key: keep it private, and use it on one machine only.
# Start with: airquilt-agent run --config THIS_FILE
"""
BOARD_EXAMPLE = """
# Name each board like this. `airquilt-agent doctor` lists the ports.
# [[board]]
# driver = "json"
# port = "/dev/ttyUSB0"
"""


def remember_broker(store: Store, broker: Broker, *, managed: bool) -> None:
    """Say what node files should carry. A `managed` broker is the Mosquitto that `serve` runs."""
    store.put("broker", {"url": broker.url, "ca": broker.ca, "managed": managed})


def broker_for_nodes(store: Store) -> NodesBroker:
    return cast(NodesBroker, store.get("broker", DEFAULT_BROKER))


def node_settings(store: Store, node: Node) -> dict[str, object]:
    """Return what the node's file says."""
    if node.source == "device":
        raise InputError(f"{node.name} is a device, which takes no file; see its setup instead")
    if not node.address or not node.key:
        raise InputError(f"{node.name} has no key; give it one with `airquilt node rekey`")
    broker = broker_for_nodes(store)
    settings: dict[str, object] = {
        "name": node.name,
        "id": node.address,
        "key": node.key.hex(),
        "broker": broker["url"],
    }
    if broker["managed"]:
        settings |= {"username": node.address, "password": node_password(node.key)}
    if broker["ca"]:
        settings["ca"] = broker["ca"]
    return settings | ({"board": node.boards} if node.boards else {})


def node_file(store: Store, node: Node) -> str:
    settings = node_settings(store, node._replace(boards=[]))
    boards = "".join(f"\n[[board]]\n{tomli_w.dumps(board)}" for board in node.boards)
    return HEADING + tomli_w.dumps(settings, multiline_strings=True) + (boards or BOARD_EXAMPLE)


def enrol_all(
    store: Store,
    sites: Sequence[Site],
    *,
    since_ms: int,
    now_ms: int,
    boards: Sequence[Mapping[str, str]] = (),
) -> list[Node]:
    """Enrol a node for each site, named like it, and ask no questions. Simulators use this."""
    with store.writing():
        return [
            network.enrol(store, site.name, site, since_ms=since_ms, now_ms=now_ms, boards=boards)
            for site in sites
        ]
