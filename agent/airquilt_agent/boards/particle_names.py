"""Adafruit's libraries, and their copies, name particles in tenths: `pm10` is PM1.0, and `pm100` is PM10."""

import re
from contextlib import suppress
from functools import lru_cache

from airquilt_agent.boards.base import Fault
from airquilt_agent.protocol.quantities import Label, LabelError, conversion, parse_label

UNCLEAR = Fault(
    "beside pm100, pm10 may mean PM1.0, so it is kept as pm10_raw; send pm25 too, or rename pm100"
)


class ParticleNames:
    """A few sensors truly measure PM100. Their PM10 is above their PM2.5, which PM1.0 never is."""

    def __init__(self) -> None:
        self._in_tenths: bool | None = None  # Unknown until a line has shown it.

    def put_right(self, values: dict[Label, float]) -> tuple[dict[Label, float], list[Fault]]:
        renamed = {label: pm10 for label in values if (pm10 := _pm100_as_pm10(label))}
        if not renamed and not self._in_tenths:
            return values, []
        labels = {label.quantity: label for label in values}
        mass = {name: values[labels[name]] * conversion(labels[name])[0] for name in labels}
        if "pm1" in labels:
            self._in_tenths = False
        elif renamed and "pm25" in labels:
            if min(mass.get("pm10", -1), mass["pm25"]) >= 0 and mass["pm10"] != mass["pm25"]:
                self._in_tenths = mass["pm10"] < mass["pm25"]
            elif self._in_tenths is None:
                self._in_tenths = True
        if self._in_tenths is False:
            return values, []
        doubts = []
        if self._in_tenths is None:
            renamed, doubts = {}, [UNCLEAR] * ("pm10" in labels)
        if "pm10" in labels:
            renamed[labels["pm10"]] = Label("pm10_raw" if doubts else "pm1", labels["pm10"].unit)
        return {renamed.get(label, label): value for label, value in values.items()}, doubts


@lru_cache(maxsize=1024)
def _pm100_as_pm10(label: Label) -> Label | None:
    """For `pm100`, however it is spelt and with any unit."""
    if named := re.fullmatch(r"pm[\W_]*100(\D.*)?", str(label), re.IGNORECASE):
        with suppress(LabelError):
            if (pm10 := parse_label(f"pm10{named[1] or ''}")).quantity == "pm10":
                return pm10
    return None
