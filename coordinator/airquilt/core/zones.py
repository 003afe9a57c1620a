"""The time zones that both Python and browsers know."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path

SYSTEM_ZONES = Path("/usr/share/zoneinfo")


@cache
def zone_names() -> frozenset[str]:
    """IANA's. The system's folder also holds names, such as `localtime`, that mean nothing to a browser."""
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split()) - {"Factory"}


def usable_zone(name: str) -> str:
    """For a stored name: itself, the zone that it stands for on this machine, or else UTC."""
    if name not in zone_names():
        name = re.sub(r".*/zoneinfo/(posix/|right/)?", "", str((SYSTEM_ZONES / name).resolve()))
    return name if name in zone_names() else "UTC"
