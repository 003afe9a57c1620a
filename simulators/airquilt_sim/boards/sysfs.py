"""A folder laid out like /sys, with the files that Linux gives for some I2C chips."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import click

from airquilt_agent.protocol.console import stop_on_signals

Air = Mapping[str, float]  # By quantity, in the analysis unit.
STILL_AIR: Air = {"pressure": 1008.4, "co2": 431.0}  # The simulated city has neither.


class Model(NamedTuple):
    address: int
    files: Callable[[Air], Mapping[str, float]]
    hwmon: bool = False


def _bme(air: Air, humidity: float) -> Mapping[str, float]:
    return {
        "in_temp_input": round(1000 * air["temperature"], -1),
        "in_pressure_input": air["pressure"] / 10,
        "in_humidityrelative_input": humidity,
    }


def _scd4x(air: Air) -> Mapping[str, float]:
    return {
        "in_concentration_co2_raw": round(air["co2"]),
        "in_concentration_co2_scale": 0.0001,
        "in_temp_raw": round((air["temperature"] + 45) / 175 * 65536),
        "in_temp_offset": -16852.114286,
        "in_temp_scale": 175_000 / 65536,
        "in_humidityrelative_raw": round(air["humidity"] / 100 * 65536),
        "in_humidityrelative_scale": 100_000 / 65536,
    }


def _sht(air: Air) -> Mapping[str, float]:
    return {"temp1_input": round(1000 * air["temperature"]), "humidity1_input": round(1000 * air["humidity"])}


def _ads1015(air: Air) -> Mapping[str, float]:
    """Input 0 has an NO2 cell, at 200 mV plus 2 mV for each µg/m³. The others are grounded."""
    millivolts = [min(round(200 + 2 * air["no2"]), 2047), 0, 0, 0]
    return {f"in_voltage{n}_raw": raw for n, raw in enumerate(millivolts)} | {
        f"in_voltage{n}_scale": 1 for n in range(4)
    }


CHIPS = {
    "bme280": Model(0x76, lambda air: _bme(air, round(1000 * air["humidity"]))),
    "bme680": Model(0x77, lambda air: {**_bme(air, air["humidity"]), "in_resistance_input": 84_000}),
    "scd4x": Model(0x62, _scd4x),
    "sht3x": Model(0x45, _sht, hwmon=True),
    "sht4x": Model(0x44, _sht, hwmon=True),
    "bh1750": Model(
        0x23, lambda air: {"in_illuminance_raw": round(1.2 * air["light"]), "in_illuminance_scale": 0.833333}
    ),
    "ltr559": Model(0x24, lambda air: {"in_illuminance_input": round(air["light"])}),
    "veml6030": Model(0x10, lambda air: {"in_illuminance_input": air["light"]}),
    "ads1015": Model(0x48, _ads1015),
}


class VirtualChip:
    def __init__(self, root: Path, name: str, number: int = 0, address: int | None = None) -> None:
        self._model = model = CHIPS[name]
        client = root / f"devices/platform/soc/i2c-1/1-{address or model.address:04x}"
        self.folder = client / (f"hwmon/hwmon{number}" if model.hwmon else f"iio:device{number}")
        self.folder.mkdir(parents=True, exist_ok=True)
        (client / "name").write_text(f"{name}\n")
        (self.folder / "name").write_text(f"{client.name if name == 'scd4x' else name}\n")
        self._link = root / ("class/hwmon" if model.hwmon else "bus/iio/devices") / self.folder.name
        self._link.parent.mkdir(parents=True, exist_ok=True)
        self.unplug()

    def breathe(self, air: Air) -> None:
        """The chip appears with its first values."""
        for name, value in self._model.files({**STILL_AIR, **air}).items():
            (self.folder / ".next").write_text(f"{value:.9g}\n")
            (self.folder / ".next").replace(self.folder / name)
        if not self._link.exists():
            self._link.symlink_to(self.folder.absolute())

    def unplug(self) -> None:
        self._link.unlink(missing_ok=True)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--chip", "names", type=click.Choice(list(CHIPS)), multiple=True, help="Default: one of each.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Chooses the city.")
def sysfs(folder: Path, names: tuple[str, ...], seed: int) -> None:
    """Keep simulated I2C chips in FOLDER, for the iio driver."""
    from airquilt_agent.sysfs import ROOT_VARIABLE
    from airquilt_sim.city import City

    stop, city = stop_on_signals(), City(seed)
    sensor = city.sensor(city.sites(1), 0)
    chips = [VirtualChip(folder, name, number) for number, name in enumerate(dict.fromkeys(names or CHIPS))]
    click.echo(f"Run the agent with {ROOT_VARIABLE}={folder.absolute()}. Ctrl-C unplugs the chips.", err=True)
    while not stop.is_set():
        air = {label.quantity: value for label, value in sensor(time.time()).items()}
        for chip in chips:
            chip.breathe(air)
        stop.wait(1)
    for chip in chips:
        chip.unplug()
