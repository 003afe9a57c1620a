"""Devices that run someone else's firmware. They are enrolled by POST /nodes, and post to /in/."""

from airquilt.core.times import now_ms
from airquilt.services.devices import brokers, enrolling, setup, traffic
from airquilt.services.devices.requests import Mapping, NewBroker, Rerouting
from airquilt.services.requests import OneNode
from airquilt.store.compaction import compact_if_possible
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import store

blueprint = Routes("devices", __name__)
blueprint.get("/devices/kinds", role="viewer")(setup.kind_rows)
blueprint.get("/devices/offers", role="admin")(brokers.offers)
blueprint.get("/devices/brokers", role="admin")(brokers.broker_rows)
blueprint.delete("/devices/brokers/<int:number>", role="admin")(brokers.remove_broker)


@blueprint.get("/device", role="viewer")
def get_device(asked: OneNode) -> traffic.DeviceRecord:
    """A device's last message, its fields, and the messages that were refused or could not be read."""
    record = traffic.device_record(store(), asked.node)
    return record if access.may("admin") else traffic.without_messages(record)


@blueprint.patch("/device", role="admin")
def reroute_device(asked: Rerouting) -> traffic.DeviceRecord:
    """Change a device's id, broker or topic."""
    enrolling.reroute(store(), asked, now_ms=now_ms())
    return traffic.device_record(store(), asked.node)


@blueprint.get("/device/setup", role="admin")
def get_device_setup(asked: OneNode) -> setup.Setup:
    """What to type into a device, with its secret."""
    return setup.setup(store(), asked.node)


@blueprint.post("/device/map", role="admin")
def map_device_fields(asked: Mapping) -> traffic.DeviceRecord:
    """Say what a device's fields are. It holds for the readings that have arrived already too."""
    traffic.map_fields(store(), asked)
    compact_if_possible(store())
    return traffic.device_record(store(), asked.node)


@blueprint.post("/devices/brokers", role="admin")
def add_device_broker(asked: NewBroker) -> list[brokers.BrokerRow]:
    """Look for devices on a broker of your own. Nothing is published there."""
    brokers.add_broker(store(), asked, now_ms=now_ms())
    return brokers.broker_rows(store())
