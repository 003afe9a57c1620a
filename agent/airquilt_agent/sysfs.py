"""Finds the chips that Linux drives, and keeps one of them read."""

import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from airquilt_agent.boards.base import Sample
from airquilt_agent.boards.iio import Iio
from airquilt_agent.config import BoardConfig
from airquilt_agent.link import Link
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

ROOT_VARIABLE = "AIRQUILT_SYSFS"  # Names a simulated /sys.
FOLDERS = ("bus/iio/devices/iio:device*", "class/hwmon/hwmon*")
FAILURES_TO_BREAK = 3  # A long wire spoils a read now and then.


class Chip(NamedTuple):
    """`bus` and `address` are None for one that is not on I2C."""

    name: str
    bus: int | None
    address: int | None
    folder: Path

    @property
    def ports(self) -> list[str]:
        """What a board's `port` may call it, shortest first. The folder's number changes from boot to boot."""
        if self.address is None:
            return [self.name]
        return [self.name, f"{self.name}@{self.address:#04x}", f"{self.name}@{self.bus}-{self.address:04x}"]


def chips() -> list[Chip]:
    root, found = Path(os.environ.get(ROOT_VARIABLE, "/sys")), []
    for folder in sorted(folder for pattern in FOLDERS for folder in root.glob(pattern)):
        with suppress(OSError):  # It has just gone.
            name, bus, address = _text(folder, "name"), None, None
            if place := re.search(r"/i2c-\d+/(\d+)-([0-9a-f]{4})/(?!i2c-)", f"{folder.resolve()}/"):
                bus, address = int(place[1]), int(place[2], 16)
                if name == place[0].split("/")[2]:  # Some drivers give their place as their name.
                    name = _text(folder.resolve().parent, "name")
            found.append(Chip(name, bus, address, folder))
    return found


def port_of(chip: Chip, among: list[Chip]) -> str:
    others = {port for other in among if other != chip for port in other.ports}
    return next((port for port in chip.ports if port not in others), chip.name)


def find_chip(port: str) -> Chip:
    present = chips()
    fitting = [chip for chip in present if port.lower() in chip.ports]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        ports = " or ".join(port_of(chip, present) for chip in fitting)
        raise InputError(f"several chips are called {port}; write the port as {ports}")
    others = ", ".join(port_of(chip, present) for chip in present if chip.address is not None)
    raise InputError(
        f"Linux has no chip {port}; check its wires, and its dtoverlay line in /boot/firmware/config.txt, and reboot"
        + (others and f". It has {others}")
    )


def _text(folder: Path, name: str) -> str:
    return (folder / name).read_text(encoding="ascii", errors="replace").strip()


class ChipLink(Link):
    def run(self) -> None:
        driver, began_s, failures = Iio(self._board.options), time.monotonic(), 0
        while not self.stopping.is_set():
            driver.tick(time.monotonic() - began_s)
            try:
                chip = find_chip(self._board.port)
                files = {file.name for file in chip.folder.iterdir()}
            except (InputError, OSError) as error:
                self.health.errors += self.health.state != "closed"
                self.health.state, self.health.problem = "closed", str(error)[:300]
                log.warning("%s: %s", self._board.channel, error)
            else:
                if self.health.state in ("opening", "closed"):
                    self.health.state, self.health.problem = "starting", ""
                events = driver.measure(chip.name, files, partial(_text, chip.folder))
                failures = 0 if self._act_on(events, lambda _: None) else failures + 1
                if failures >= FAILURES_TO_BREAK:
                    self.diagnose()
            self.stopping.wait(driver.every_s)

    def diagnose(self) -> None:
        self.health.state = "unreadable"
        self.health.problem = self.health.problem or "the chip does not answer; check its wires"


def link_for(board: BoardConfig, on_sample: Callable[[str, Sample], None]) -> Link:
    return (ChipLink if board.driver is Iio else Link)(board, on_sample)
