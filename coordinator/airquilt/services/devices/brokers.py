"""The operator's own brokers, and the devices that have shown themselves there or on ours."""

from collections import defaultdict
from typing import TypedDict
from urllib.parse import quote

from airquilt.core.times import iso
from airquilt.intake.devices import credentials
from airquilt.services.devices.listeners import listeners
from airquilt.services.devices.requests import NewBroker
from airquilt.store import Store, activity, devices
from airquilt.store.devices import OWN_BROKER, OperatorBroker
from airquilt.store.network import NotFound
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import parse_label

UNTRIED = "it has not been tried yet; is `airquilt serve` running?"


class BrokerRow(TypedDict):
    id: int
    broker: str
    discover: bool
    devices: int
    problem: str
    since: str


class Offer(TypedDict):
    """Enrol it with this `kind`, `device_id` and `broker`."""

    title: str
    kind: str
    device_id: str
    broker: str | None
    measures: list[str]


def address(broker: OperatorBroker) -> str:
    """Without its password. It is enough to name the broker again."""
    return (
        broker.url.replace("//", f"//{quote(broker.username, safe='')}@") if broker.username else broker.url
    )


def remember(store: Store, url: str, ca: str | None, *, discover: bool, now_ms: int) -> int:
    """Its id. A broker that is known already keeps whatever is not given again."""
    given = Broker.parse(url, ca=ca)
    # Before `serve` has run, the usual address may yet be that of a broker of the operator's.
    ours = listeners(store).values() if (main := store.get("broker", {}).get("url")) else ()
    if given.url in ours or (given.url == main and not given.username):
        return OWN_BROKER
    same = (b for b in devices.brokers(store) if b.url == given.url and given.username in (None, b.username))
    known = next(same, None) or OperatorBroker(
        0, given.url, given.username, None, None, False, UNTRIED, now_ms
    )
    known = known._replace(password=given.password or known.password, ca=given.ca or known.ca)
    return devices.save_broker(store, known._replace(discover=known.discover or discover))


def add_broker(store: Store, asked: NewBroker, *, now_ms: int) -> None:
    with store.writing():
        remember(store, asked.broker, asked.broker_ca, discover=True, now_ms=now_ms)
        activity.note(store, f"Added the broker {Broker.parse(asked.broker).url}.")


def remove_broker(store: Store, number: int) -> None:
    """Leave a broker that no node is heard on."""
    with store.writing():
        if not (url := next((broker.url for broker in devices.brokers(store) if broker.id == number), None)):
            raise NotFound(f"there is no broker {number}")
        if names := [device.name for device in devices.listing(store) if device.broker == number]:
            raise InputError(
                f"{names[0]} is heard on that broker; first remove that node, or give it another"
            )
        devices.remove_broker(store, number)
        activity.note(store, f"Left the broker {url}.")


def broker_rows(store: Store) -> list[BrokerRow]:
    """Your own brokers that devices are heard on, without their passwords."""
    used = [device.broker for device in devices.listing(store)]
    return [
        {
            "id": broker.id,
            "broker": address(broker),
            "discover": broker.discover,
            "devices": used.count(broker.id),
            "problem": broker.problem,
            "since": iso(broker.since_ms),
        }
        for broker in devices.brokers(store)
    ]


def offers(store: Store, *, now_ms: int) -> list[Offer]:
    """Devices that have announced themselves or been overheard, and are not enrolled.

    One that has said what it measures is offered only if airquilt knows some of that.
    """
    enrolled = {(device.broker, device.kind, credentials.sender(device)) for device in devices.listing(store)}
    addresses = {broker.id: address(broker) for broker in devices.brokers(store)}
    sensors = defaultdict(list)
    for sensor in devices.announcements(store):
        current = sensor.field or now_ms - sensor.heard_ms < devices.OFFERED_MS
        if current and (key := (sensor.broker, sensor.kind, sensor.sender)) not in enrolled:
            sensors[key].append(sensor)
    found: list[Offer] = []
    for (broker, kind, sender), own in sensors.items():
        described = [sensor for sensor in own if sensor.field]
        measures = sorted({parse_label(sensor.label).quantity for sensor in described if sensor.label})
        if measures or not described:
            title = (described or own)[0].title
            found.append(
                {
                    "title": title,
                    "kind": kind,
                    "device_id": sender,
                    "broker": addresses.get(broker),
                    "measures": measures,
                }
            )
    return sorted(found, key=lambda offer: (-len(offer["measures"]), offer["title"]))
