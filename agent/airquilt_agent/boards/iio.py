"""I2C chips that Linux drives itself, through its `iio` and `hwmon` files. The agent reads those for the driver."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from airquilt_agent.boards.base import Event, Fault
from airquilt_agent.boards.instrument import HUMIDITY, TEMPERATURE, Instrument
from airquilt_agent.boards.options import number, whole
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, parse_label

PRESSURE = Label("pressure", "hPa")
MAX_KPA = 200  # Older kernels give a BME680's pressure in hPa.
_EXAMPLE = 'inputs = [{input = 0, quantity = "no2_raw (mV)"}]'
_FULL_SCALE = {"ads1015": 2**11 - 1, "ads1115": 2**15 - 1}


class Attribute(NamedTuple):
    """The value is the kernel's, times `scale`, plus `offset`."""

    label: Label
    scale: float = 1.0
    offset: float = 0.0


# By the name of the kernel's files, without _input or _raw.
_ATTRIBUTES = {
    "in_temp": Attribute(TEMPERATURE, 1e-3),
    "in_humidityrelative": Attribute(HUMIDITY, 1e-3),
    "in_pressure": Attribute(PRESSURE, 10),
    "in_illuminance": Attribute(Label("light", "lx")),
    "in_concentration_co2": Attribute(Label("co2", "ppm"), 1e4),  # From percent.
    "in_resistance": Attribute(Label("gas_resistance", "Ohm")),
    **{f"in_voltage{n}": Attribute(Label(f"voltage_{n}", "mV")) for n in range(8)},
    "temp1": Attribute(TEMPERATURE, 1e-3),
    "humidity1": Attribute(HUMIDITY, 1e-3),
}
_EXCEPTIONS = {("bme680", "in_humidityrelative"): Attribute(HUMIDITY)}


class Iio(Instrument):
    title = "I2C chip, through Linux"
    baud = 0
    option_names = ("warm_up_s", "every_s", "inputs")
    every_s = 10.0  # Asked more often, a chip warms itself.

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        tables = options.get("inputs", [])
        if not isinstance(tables, list):
            raise InputError(f"inputs must be a list, as in {_EXAMPLE}")
        inputs = dict(map(_input, tables))
        if len({attribute.label.quantity for attribute in inputs.values()}) < len(tables):
            raise InputError("two inputs share a number or a quantity; change one")
        self._inputs = inputs

    def feed(self, chunk: bytes) -> list[Event]:
        return []

    def measure(self, chip: str, files: Collection[str], read: Callable[[str], str]) -> list[Event]:
        """`read` gives the text of one of the chip's `files`, or raises OSError. Each read is a measurement."""
        values, events = {}, list[Event]()
        for stem, usual in (self._inputs or _ATTRIBUTES).items():
            if f"{stem}_input" not in files and f"{stem}_raw" not in files:
                if self._inputs:
                    missing = stem.removeprefix("in_voltage")
                    events.append(
                        Fault(f"the {chip} has no input {missing}; correct `inputs`", decisive=True)
                    )
                continue
            label, scale, offset = _EXCEPTIONS.get((chip, stem), usual)
            try:
                value = _in_kernel_units(chip, stem, files, read)
            except (OSError, ValueError) as error:
                why = f"{error.strerror}; check its wires" if isinstance(error, OSError) else error
                events.append(Fault(f"{label.quantity} cannot be read from the {chip}: {why}", decisive=True))
            else:
                values[label] = value if stem == "in_pressure" and value > MAX_KPA else value * scale + offset
        if not values and not events:
            return [Fault(f"the {chip} has no value that this driver knows", decisive=True)]
        return events + self.report(values)


def _in_kernel_units(chip: str, stem: str, files: Collection[str], read: Callable[[str], str]) -> float:
    if f"{stem}_input" in files:
        return float(read(f"{stem}_input"))

    def factor(name: str, default: float) -> float:
        """Channels of one type may share it."""
        found = [
            file for file in (f"{stem}_{name}", f"{re.sub(r'[0-9]+$', '', stem)}_{name}") if file in files
        ]
        return float(read(found[0])) if found else default

    if (raw := float(read(f"{stem}_raw"))) == _FULL_SCALE.get(chip):
        raise ValueError("it is at full scale; widen the input's range in the overlay")
    # The first SCD4x driver had no scale, and gave ppm.
    return (raw + factor("offset", 0)) * factor("scale", 1e-4 if stem == "in_concentration_co2" else 1)


def _input(table: object) -> tuple[str, Attribute]:
    if not isinstance(table, Mapping) or not isinstance(table.get("quantity"), str):
        raise InputError(f"each input needs a quantity, as in {_EXAMPLE}")
    if unknown := sorted(table.keys() - {"input", "quantity", "scale", "offset"}):
        raise InputError(f"an input has no setting '{unknown[0]}'; it takes input, quantity, scale, offset")
    return f"in_voltage{whole(table, 'input', None, 0, 31)}", Attribute(
        parse_label(table["quantity"]),
        number(table, "scale", 1, -1e9, 1e9),
        number(table, "offset", 0, -1e9, 1e9),
    )
