"""The operator's own levels to be alerted at, as they are typed: `noise above 70, pm10 above 50 over 24 h`."""

import re
from typing import NamedTuple

from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import quantity_named

HEAT_INDEX = "heat_index"
MOST_THRESHOLDS, MOST_HOURS = 20, 24

_RULE = re.compile(
    r"(?P<quantity>[^<>]+?) ?(?P<side>[<>]| above | below ) ?(?P<level>-?\d{1,9}(\.\d{1,6})?)"
    r"( over (?P<hours>\d{1,3}) ?(h|hours?))?",
    re.IGNORECASE | re.ASCII,
)


class Threshold(NamedTuple):
    """On a site's mean over the last `hours`, in the quantity's unit of analysis."""

    quantity: str
    above: bool
    level: float
    hours: int = 1

    @property
    def side(self) -> str:
        return "above" if self.above else "below"

    def __str__(self) -> str:
        level = f"{self.level:f}".rstrip("0").rstrip(".")
        return f"{self.quantity} {self.side} {level}{f' over {self.hours} h' * (self.hours > 1)}"


def read_thresholds(text: str) -> list[Threshold]:
    rules = [" ".join(part.split()) for part in re.split(r"[,;\n]", text) if part.strip()]
    if len(rules) > MOST_THRESHOLDS:
        raise InputError(f"give {MOST_THRESHOLDS} at most")
    return [] if rules == ["off"] else list(dict.fromkeys(map(_read, rules)))


def _read(rule: str) -> Threshold:
    if not (parts := _RULE.fullmatch(rule)):
        raise InputError(
            f"'{rule}' is no threshold; write it like 'noise above 70' or 'pm10 above 50 over 24 h'"
        )
    if not 1 <= (hours := int(parts["hours"] or 1)) <= MOST_HOURS:
        raise InputError(f"'{rule}' must be over 1 to {MOST_HOURS} hours")
    name = parts["quantity"]
    quantity = HEAT_INDEX if name.casefold().replace(" ", "_") == HEAT_INDEX else quantity_named(name) or name
    return Threshold(
        quantity, parts["side"].strip().casefold() in (">", "above"), float(parts["level"]), hours
    )
