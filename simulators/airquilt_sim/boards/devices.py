"""The simulator for each driver."""

from airquilt_sim.boards.device import Device
from airquilt_sim.boards.json_lines import JsonDevice

DEVICES: dict[str, type[Device]] = {
    "json": JsonDevice,
}
