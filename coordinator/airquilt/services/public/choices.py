"""What the operator chooses to publish: sensors, and a logo."""

from typing import TypedDict

from pydantic import Field

from airquilt.core.times import now_ms
from airquilt.services.requests import Name, OneNode
from airquilt.store import Store, activity, network, public_sensors, results
from airquilt.store.public_sensors import PublicSensor
from airquilt_agent.protocol.errors import InputError

LOGO = "logo"
LOGO_VERSION = "logo version"
MAX_LOGO_BYTES = 40_000  # Every visitor loads it.
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class Showing(OneNode):
    name: Name | None = Field(default=None, description="What residents see. Default: the name of its site.")


class PublicRow(TypedDict):
    node: str
    name: str
    lat: float
    lon: float


def public_rows(store: Store) -> list[PublicRow]:
    nodes = {node.id: node.name for node in network.nodes(store)}
    return [
        PublicRow(node=nodes[sensor.node], name=sensor.name, lat=sensor.lat, lon=sensor.lon)
        for sensor in public_sensors.load(store, now_ms=now_ms())
    ]


def show_sensor(store: Store, asked: Showing) -> PublicRow:
    """Publish a node's position and readings, for as long as it stays where it is."""
    node, now = network.get_node(store, asked.node), now_ms()
    site = next((d.site for d in network.deployments(store, node.id) if d.start_ms <= now < d.end_ms), None)
    if site is None or site.lat is None or site.lon is None or site.indoor:
        raise InputError(
            f"only a node that stands outdoors at a known position can be public, unlike {node.name}"
        )
    name = network.clean_name(asked.name or site.name)
    with store.writing():
        if any(each.name == name and each.node != node.id for each in public_sensors.load(store, now_ms=now)):
            raise InputError(f"another public sensor is shown as '{name}'; give this one a name of its own")
        public_sensors.mark(store, PublicSensor(node.id, name, site.lat, site.lon))
        activity.note(store, f"Made {node.name} public, as {name}.")
    return PublicRow(node=node.name, name=name, lat=site.lat, lon=site.lon)


def hide_sensor(store: Store, asked: OneNode) -> None:
    """Make a node private again."""
    with store.writing():
        public_sensors.unmark(store, (node := network.get_node(store, asked.node)).id)
        activity.note(store, f"Made {node.name} private.")


def set_logo(store: Store, image: bytes | None) -> None:
    """A PNG, which unlike an SVG cannot hold a script. None removes it."""
    if image is not None and not (image.startswith(PNG_SIGNATURE) and len(image) <= MAX_LOGO_BYTES):
        raise InputError(
            f"the logo must be a PNG of at most {MAX_LOGO_BYTES // 1000} kB; 96 pixels high is enough"
        )
    with store.writing():
        results.save_asset(store, LOGO, image or b"")
        store.count_up(LOGO_VERSION)
        activity.note(store, f"{'Set' if image else 'Removed'} the public site's logo.")
