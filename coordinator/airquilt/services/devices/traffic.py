"""What a device has sent: its last message, its fields, and what could not be read."""

import re
from typing import TypedDict

from airquilt.core.times import iso, iso_or_none
from airquilt.formats.aliases import label_for
from airquilt.intake.devices import credentials
from airquilt.intake.devices.fields import label_of
from airquilt.intake.devices.kinds import kind_named
from airquilt.intake.devices.pace import FEWEST_GAPS
from airquilt.services.devices import brokers
from airquilt.services.devices.enrolling import get_device
from airquilt.services.devices.requests import Mapping
from airquilt.store import Store, activity, channels, devices, health, network, revisions
from airquilt.store.devices import Field
from airquilt.store.network import NotFound
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES, Label, units_of

SHOWN_UNREADABLE = 20


class FieldRow(TypedDict):
    """`label` is what it is taken to be, and empty for a number that is stored but not analysed."""

    field: str
    value: float | None
    time: str | None
    label: str
    chosen: bool


class KeptMessage(TypedDict):
    time: str
    problem: str
    body: str


class Refusal(TypedDict):
    reason: str
    times: int
    last: str


class DeviceRecord(TypedDict):
    """`mapped` says whether the operator may say what its fields are, from among `labels`.

    `says_indoors` is true if the device says so, and its site does not. `too_early` is true if even its newest
    reading is dated before the node's start, so that none is analysed.
    """

    node: str
    kind: str
    title: str
    device_id: str | None
    broker: str | None
    broker_problem: str
    pace_s: float
    pace_assumed: bool
    says_indoors: bool
    too_early: bool
    messages: int
    unreadable: int
    last_heard: str | None
    last_message: str | None
    mapped: bool
    fields: list[FieldRow]
    labels: list[str]
    kept: list[KeptMessage]
    refused: list[Refusal]


def device_record(store: Store, name: str) -> DeviceRecord:
    device = get_device(store, name)
    kind, sent = kind_named(device.kind), devices.traffic(store, [device.node])[device.node]
    broker = next((broker for broker in devices.brokers(store) if broker.id == device.broker), None)
    fields: list[FieldRow] = []
    own = channels.of_nodes(store, device.node).get(device.node, ())
    newest_ms = max((channel.latest_ms or 0 for channel in own), default=0)
    deployments = network.deployments(store, device.node)
    for channel in own:
        if field := sent.memory.fields.get(channel.name):
            fields += [
                {
                    "field": channel.name,
                    "value": value,
                    "time": iso_or_none(channel.latest_ms),
                    "label": field.label if kind.mapped else label,
                    "chosen": field.chosen,
                }
                for label, value in channel.values.items() or [("", None)]
            ]
    return {
        "node": device.name,
        "kind": device.kind,
        "title": kind.title,
        "device_id": (kind.topic and kind.secret != "topic" and credentials.sender(device)) or None,
        "broker": brokers.address(broker) if broker else None,
        "broker_problem": broker.problem if broker else "",
        "pace_s": round(sent.pace_ms / 1000),
        "pace_assumed": len(sent.memory.gaps_ms) < FEWEST_GAPS,
        "says_indoors": bool(kind.indoors and re.search(kind.indoors, sent.last_body or b""))
        and not any(deployment.site.indoor for deployment in deployments[-1:]),
        "too_early": any(0 < newest_ms < deployment.start_ms for deployment in deployments[:1]),
        "messages": sent.messages,
        "unreadable": sent.unreadable,
        "last_heard": iso_or_none(sent.heard_ms),
        "last_message": None if sent.last_body is None else _text(sent.last_body),
        "mapped": kind.mapped,
        "fields": fields,
        "labels": [
            str(Label(quantity, unit))
            for quantity in QUANTITIES
            if kind.mapped
            for unit in units_of(quantity)
        ],
        "kept": [
            {"time": iso(kept.heard_ms), "problem": kept.reason, "body": _text(kept.body)}
            for kept in devices.kept(store, device.node, limit=SHOWN_UNREADABLE)
        ],
        "refused": [
            {"reason": refusal.reason, "times": refusal.times, "last": iso(refusal.last_ms)}
            for refusal in health.refusals(store)
            if refusal.node == device.name
        ],
    }


def without_messages(record: DeviceRecord) -> DeviceRecord:
    """A device may put its secret, or its Wi-Fi's, anywhere in what it sends."""
    return {**record, "last_message": None, "kept": [{**kept, "body": ""} for kept in record["kept"]]}


def _text(body: bytes) -> str:
    """Safe for a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "·" for c in body.decode(errors="replace"))


def map_fields(store: Store, asked: Mapping) -> None:
    """For all of the device's readings, those that have arrived already too."""
    device = get_device(store, asked.node)
    if not (kind := kind_named(device.kind)).mapped:
        raise InputError(f"the names of '{kind.title}' are fixed by its firmware, so there is nothing to map")
    wanted = {name: Field(_checked_label(text), chosen=True) for name, text in asked.fields.items()}
    ids = {channel.name: channel.id for channel in channels.of_nodes(store, device.node).get(device.node, ())}
    if unknown := sorted(wanted.keys() - ids.keys()):
        raise NotFound(
            f"{device.name} has sent no field '{unknown[0]}'; it has sent {', '.join(ids) or 'none yet'}"
        )
    with revisions.rewriting(store, {ids[name] for name in wanted}):
        traffic = devices.traffic(store, [device.node])
        for name, field in wanted.items():
            traffic[device.node].memory.fields[name] = field
            revisions.relabel(store, ids[name], label_of(name, field))
            activity.note(
                store, f"Said that the field {name} of {device.name} is {field.label or 'not analysed'}."
            )
        devices.save_traffic(store, traffic)


def _checked_label(text: str) -> str:
    label = label_for(text) if text.strip() else ""
    if label is None:
        raise InputError(
            f"'{text}' is no quantity that is analysed; choose from {', '.join(QUANTITIES)}, as in 'no2 (ppb)'"
        )
    return str(label)
