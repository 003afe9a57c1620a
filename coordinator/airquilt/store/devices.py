"""What is known of each device, and of the brokers that devices are heard on."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, case, delete, func, select, update

from airquilt.core.times import DAY_MS, FOREVER_MS
from airquilt.store.database import Store
from airquilt.store.schema.delivery import set_aside
from airquilt.store.schema.devices import announced, device_brokers, devices
from airquilt.store.schema.network import nodes

OWN_BROKER = 0
LISTENING = "listening for devices"  # Under this name, the store has since when they could be heard.
MAX_KEPT = 1000  # Of a device's unreadable messages: two days of an airRohr's.
MAX_ANNOUNCED, MAX_OVERHEARD = 20_000, 2000
OFFERED_MS = 7 * DAY_MS  # After an overheard device was last heard.


class Device(NamedTuple):
    """`key` is None once revoked. An empty `sender` or `topic` is the usual one for its kind."""

    node: int
    name: str
    address: str
    key: bytes | None
    kind: str
    sender: str
    broker: int
    topic: str


class Field(msgspec.Struct, array_like=True):
    """What a device's own name for a number means: an empty `label` if nothing that is analysed."""

    label: str
    chosen: bool = False  # By the operator.


class Memory(msgspec.Struct, omit_defaults=True):
    gaps_ms: list[int] = []
    burst_ms: int = 0
    # The checksum and time of a message, by what it may be a repeat of.
    recent: dict[int, tuple[int, int]] = {}
    fields: dict[str, Field] = {}


class Traffic(msgspec.Struct):
    """What a device has sent."""

    sender: str
    heard_ms: int | None
    pace_ms: int
    messages: int
    unreadable: int
    last_body: bytes | None
    memory: Memory


class Pace(NamedTuple):
    """`audible_ms` is since when we could have heard it, and FOREVER_MS while its broker is down."""

    kind: str
    heard_ms: int | None
    pace_ms: int
    audible_ms: int


class Kept(NamedTuple):
    heard_ms: int
    reason: str
    body: bytes


class OperatorBroker(NamedTuple):
    id: int
    url: str
    username: str | None
    password: str | None
    ca: str | None
    discover: bool
    problem: str
    since_ms: int


class Announced(NamedTuple):
    """One sensor of a device that has announced itself. With no `field`, a device that was only overheard."""

    broker: int
    origin: str
    field: str
    kind: str
    sender: str
    title: str = ""
    topic: str = ""
    path: str = "[]"
    label: str = ""
    heard_ms: int = 0


_DEVICES = select(
    nodes.c.id, nodes.c.name, nodes.c.address, nodes.c.key, *devices.c["kind", "sender", "broker", "topic"]
).join_from(devices, nodes)
_TRAFFIC = (
    select(devices.c.node, *devices.c[Traffic.__struct_fields__])
    .join(nodes)
    .where(devices.c.node.in_(bindparam("nodes", expanding=True)))
)
_SAVE_TRAFFIC = update(devices).where(devices.c.node == bindparam("of_node"))
_MEMORY = msgspec.json.Decoder(Memory)


def listing(store: Store) -> list[Device]:
    return store.records(Device, _DEVICES.order_by(nodes.c.id))


def find(store: Store, node: int) -> Device | None:
    row = store.run(_DEVICES.where(nodes.c.id == node)).first()
    return Device._make(row) if row else None


def add(store: Store, node: int, kind: str, *, pace_ms: int) -> None:
    """Make a device of a node that has just been enrolled."""
    with store.writing():
        store.update(nodes, {"id": node, "source": "device"})
        store.run(store.insert(devices).values(node=node, kind=kind, pace_ms=pace_ms))
        store.count_up("directory")


def route(store: Store, device: Device) -> None:
    """Save its sender, broker and topic."""
    where = {"sender": device.sender, "broker": device.broker, "topic": device.topic}
    with store.writing():
        store.run(update(devices).where(devices.c.node == device.node).values(where))
        store.count_up("directory")


def take_sender(store: Store, device: Device, sender: str) -> bool:
    """Give it that id, unless a device of its kind has it. Return whether it was free."""
    holders = select(devices.c.node).where(devices.c.kind == device.kind, devices.c.sender == sender)
    with store.writing():
        if free := not store.run(holders).first():
            route(store, device._replace(sender=sender))
        return free


def traffic(store: Store, ids: Collection[int], *, revoked: bool = True) -> dict[int, Traffic]:
    query = _TRAFFIC if revoked else _TRAFFIC.where(nodes.c.key.is_not(None))
    rows = (row._asdict() for row in store.run(query, {"nodes": [*ids]}))
    found = ((row.pop("node"), row.pop("memory"), row) for row in rows)
    return {node: Traffic(**cells, memory=_memory(memory)) for node, memory, cells in found}


def _memory(text: str) -> Memory:
    with suppress(msgspec.DecodeError):  # One device's damaged row must not stop the others.
        return _MEMORY.decode(text)
    return Memory()


def save_traffic(store: Store, of_node: dict[int, Traffic]) -> None:
    rows = [
        msgspec.structs.asdict(sent) | {"of_node": node, "memory": msgspec.json.encode(sent.memory).decode()}
        for node, sent in of_node.items()
    ]
    store.run_many(_SAVE_TRAFFIC, rows)


def paces(store: Store, node: int | None = None) -> dict[int, Pace]:
    """Of one device, or all."""
    query = select(*devices.c["node", "kind", "heard_ms", "pace_ms", "broker"])
    if not (rows := store.run(query if node is None else query.where(devices.c.node == node)).all()):
        return {}
    listening_ms = store.get(LISTENING) or 0
    up_ms = {broker.id: FOREVER_MS if broker.problem else broker.since_ms for broker in brokers(store)}
    return {
        row.node: Pace(row.kind, row.heard_ms, row.pace_ms, max(listening_ms, up_ms.get(row.broker, 0)))
        for row in rows
    }


def last_heard_ms(store: Store, broker: int) -> int:
    return store.run(select(func.max(devices.c.heard_ms)).where(devices.c.broker == broker)).scalar() or 0


def kept(store: Store, node: int, *, limit: int) -> list[Kept]:
    """Messages that could not be read, newest first."""
    query = select(*set_aside.c[Kept._fields]).where(set_aside.c.node == node).order_by(set_aside.c.id.desc())
    return store.records(Kept, query.limit(limit))


def trim_kept(store: Store, node: int) -> None:
    own = set_aside.c.node == node
    oldest = select(set_aside.c.id).where(own).order_by(set_aside.c.id.desc()).offset(MAX_KEPT).limit(1)
    store.run(delete(set_aside).where(own, set_aside.c.id <= oldest.scalar_subquery()))


def brokers(store: Store) -> list[OperatorBroker]:
    return store.records(OperatorBroker, select(device_brokers).order_by(device_brokers.c.id))


def save_broker(store: Store, broker: OperatorBroker) -> int:
    """One whose id is 0 is new."""
    values = {name: value for name, value in broker._asdict().items() if name != "id"}
    with store.writing():
        store.count_up("directory")
        if broker.id:
            store.update(device_brokers, broker._asdict())
        return broker.id or store.add(device_brokers, **values)


def report_link(store: Store, broker: int, problem: str, *, now_ms: int) -> None:
    """`since_ms` is when it last came up or went down, whatever the words of the problem since."""
    c = device_brokers.c
    since_ms = case((c.problem != "", c.since_ms), else_=now_ms) if problem else now_ms
    changing = update(device_brokers).where(c.id == broker, c.problem != problem)
    store.run(changing.values(problem=problem, since_ms=since_ms))


def remove_broker(store: Store, broker: int) -> None:
    with store.writing():
        store.run(delete(announced).where(announced.c.broker == broker))
        store.run(delete(device_brokers).where(device_brokers.c.id == broker))
        store.count_up("directory")


def announcements(store: Store) -> list[Announced]:
    return store.records(Announced, select(announced).order_by(*announced.primary_key))


def announce(store: Store, origins: Iterable[tuple[int, str]], sensors: Sequence[Announced]) -> None:
    """These sensors take the place of all that came from the `origins`, each a broker and a topic."""
    same = (announced.c.broker == bindparam("on")) & (announced.c.origin == bindparam("source"))
    with store.writing():
        store.run_many(
            delete(announced).where(same), [{"on": on, "source": source} for on, source in origins]
        )
        room = MAX_ANNOUNCED - store.run(select(func.count()).where(announced.c.field != "")).scalar_one()
        store.upsert(announced, *(sensor._asdict() for sensor in sensors[: max(room, 0)]))


def overhear(store: Store, offer: Announced) -> None:
    """Those that were heard longest ago make room."""
    c = announced.c
    oldest = (
        select(c.heard_ms).where(c.field == "").order_by(c.heard_ms.desc()).offset(MAX_OVERHEARD).limit(1)
    )
    with store.writing():
        store.upsert(announced, offer._asdict())
        store.run(delete(announced).where(c.field == "", c.heard_ms <= oldest.scalar_subquery()))
