"""Simulated boards that speak their real protocols on pseudo-terminals."""

from airquilt_sim.boards.devices import DEVICES
from airquilt_sim.boards.port import FAULTS, VirtualPort

__all__ = ["DEVICES", "FAULTS", "VirtualPort"]
