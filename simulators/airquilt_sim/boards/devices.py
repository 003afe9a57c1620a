"""The simulator for each driver."""

from airquilt_sim.boards import json_lines, modbus, plantower, sds011, smart_citizen, spec, sps30, winsen
from airquilt_sim.boards.device import Device

DEVICES: dict[str, type[Device]] = {
    "json": json_lines.JsonDevice,
    "sck2": smart_citizen.Kit2,
    "sck11": smart_citizen.Kit11,
    "pms3003": plantower.Pms3003,
    "pms5003": plantower.Pms5003,
    "pms5003t": plantower.Pms5003T,
    "pms5003st": plantower.Pms5003ST,
    "sds011": sds011.Sds011,
    "sps30": sps30.Sps30,
    "dgs": spec.Dgs,
    "dgs2": spec.Dgs2,
    "ze07-co": winsen.Ze07,
    "zphs01b": winsen.Zphs01b,
    "modbus": modbus.Bus,
    "modbus-noise": modbus.NoiseMeter,
    "modbus-light": modbus.LightMeter,
}
