"""Times as an operator types them, into a command or a request."""

from typing import TYPE_CHECKING, TypeVar

from airquilt.core.times import parse_time
from airquilt.core.zones import usable_zone

if TYPE_CHECKING:
    from airquilt.store import Store

Default = TypeVar("Default", int, None)


def network_zone(store: "Store") -> str:
    """Read the zone without loading all of the settings, which would slow a short command."""
    return usable_zone(store.get("settings", {}).get("timezone", "UTC"))


def time_ms(store: "Store", text: str | None, default: Default) -> int | Default:
    """Read a time in the network's zone, unless the text states one."""
    return default if text is None else parse_time(text, network_zone(store))
