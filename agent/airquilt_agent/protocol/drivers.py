"""The names of board drivers, so that either end can check one without loading it."""

from airquilt_agent.protocol.errors import InputError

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
    "iio": "iio:Iio",
}


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points  # Costs megabytes that most nodes need not spend.

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def driver_names() -> list[str]:
    """The built-in drivers, then those that installed packages add."""
    return [*_BUILT_IN, *sorted(_plugins().keys() - _BUILT_IN.keys())]


def find_driver(name: str) -> str:
    """Where the driver's class is, as `module:Class`. An unknown name is an `InputError`."""
    if name in _BUILT_IN:
        return f"airquilt_agent.boards.{_BUILT_IN[name]}"
    if target := _plugins().get(name):
        return target
    from difflib import get_close_matches

    names = driver_names()
    choices = " or ".join(get_close_matches(name.lower(), names, 2, 0.7)) or f"one of {', '.join(names)}"
    raise InputError(
        f"there is no driver '{name}'; use {choices}. If it comes from another package, install that here too"
    )
