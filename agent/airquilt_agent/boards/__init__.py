"""Board drivers, found by name. Each is imported only when a node uses it."""

from pkgutil import resolve_name

from airquilt_agent.boards.base import Board, Event, Fault, Sample, Send, WarmingUp
from airquilt_agent.protocol.errors import InputError

__all__ = ["Board", "Event", "Fault", "Sample", "Send", "WarmingUp", "driver_names", "load_driver"]

ENTRY_POINT_GROUP = "airquilt.boards"

_BUILT_IN = {
    "json": "json_lines:JsonBoard",
    "sck2": "smart_citizen_2:Kit2",
    "sck11": "smart_citizen_1:Kit11",
    "pms3003": "plantower:Pms3003",
    "pms5003": "plantower:Pms5003",
    "pms5003t": "plantower:Pms5003T",
    "pms5003st": "plantower:Pms5003ST",
    "sds011": "sds011:Sds011",
    "sps30": "sps30:Sps30",
    "dgs": "spec:Dgs",
    "dgs2": "spec:Dgs2",
    "ze07-co": "winsen:Ze07",
    "zphs01b": "winsen:Zphs01b",
    "modbus": "modbus:Modbus",
    "modbus-noise": "modbus:NoiseMeter",
    "modbus-light": "modbus:LightMeter",
}


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points  # Costs megabytes that most nodes need not spend.

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def driver_names() -> list[str]:
    """The built-in drivers, then those that installed packages add."""
    return [*_BUILT_IN, *sorted(_plugins().keys() - _BUILT_IN.keys())]


def load_driver(name: str) -> type[Board]:
    target = f"{__name__}.{_BUILT_IN[name]}" if name in _BUILT_IN else _plugins().get(name)
    if target is None:
        raise InputError(f"there is no driver '{name}'; use one of {', '.join(driver_names())}")
    try:
        driver = resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the driver '{name}' cannot be loaded ({error}); reinstall its package") from error
    if not (isinstance(driver, type) and issubclass(driver, Board)):
        raise InputError(f"the driver '{name}' is not a Board class; its entry point must name one")
    return driver
