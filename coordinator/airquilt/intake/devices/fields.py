"""Where names and units belong to the device: what each of its fields is taken to be.

Each field is a channel of its own, and is stored whether or not it is understood. So saying what it is, or
correcting that, only changes the label of readings that are there already.
"""

import re
from contextlib import suppress
from functools import lru_cache

import numpy as np

from airquilt.formats.aliases import is_housekeeping, label_for
from airquilt.formats.plausibility import likelier_unit
from airquilt.intake.devices.kind import GARBLED, Unreadable, Value
from airquilt.store.devices import Field
from airquilt_agent.protocol.quantities import QUANTITIES, Label, LabelError, parse_label, quantity_named

MAX_FIELDS = 64
MAX_NAME = 60
# Devices give these the class of what they are worked out from. Plantower's factory working is among them: it
# would pass for a twin of the atmospheric one, and disagree with it in bad air.
_NOT_THE_AIR = re.compile(
    r"std|standard|cf[\W_]?1|dew|internal|cpu|sea[\W_]?level|index|absolute", re.IGNORECASE
)


def understood(value: Value, fields: dict[str, Field], *, mapped: bool) -> Value | None:
    """With its label. A field that is new is added to `fields`, unless it measures nothing.

    Unless it is `mapped`, a device's fields are its chips, and only their number is checked.
    """
    name = "".join(filter(str.isprintable, value.channel[-MAX_NAME:])).strip()
    field = fields.get(name)
    if value.number == GARBLED:
        if field.label if mapped and field else value.label or _guess(name, 0):
            raise Unreadable(f"a value of '{name}' is not a number")
        return None  # Devices also send text, such as their version.
    if field is None:
        if not name or (not value.label and is_housekeeping(name)):
            return None
        if len(fields) >= MAX_FIELDS:
            raise Unreadable(f"a device may have {MAX_FIELDS} fields, and '{name}' is one more")
        guess = (value.label or _guess(name, value.number)) if mapped else None
        field = fields[name] = Field(_if_free(guess, name, fields))
    elif (
        mapped and value.label and not field.chosen
    ):  # The device has said since what it is, or changed its unit.
        field.label = str(value.label) if field.label else _if_free(value.label, name, fields)
    return value._replace(channel=name, label=label_of(name, field) if mapped else value.label)


def _if_free(label: Label | None, name: str, fields: dict[str, Field]) -> str:
    """A second field of one quantity may be a day's mean or another room's, unless its name is plain."""
    if not label or _NOT_THE_AIR.search(name):
        return ""
    taken = {parse_label(field.label).quantity for field in fields.values() if field.label}
    return str(label) if label.quantity not in taken or quantity_named(name) else ""


def label_of(name: str, field: Field) -> Label:
    return parse_label(field.label) if field.label else _own_label(name)


@lru_cache(maxsize=1024)
def _own_label(name: str) -> Label:
    """One that analysis does not take for a quantity."""
    with suppress(LabelError):
        if (label := parse_label(name)).quantity not in QUANTITIES:
            return label
    return Label("field " + re.sub(r"[][()]", "", name).strip(), "")


def _guess(name: str, number: float) -> Label | None:
    """By the whole name, by its last part, or as Cayenne's `humidity_2` and `humiditySensor.2`."""
    for text in (name, name.rpartition(".")[2], re.sub(r"(Sensor)?[._]\d+$", "", name)):
        try:
            label = label_for(text)
        except LabelError:  # A guess at a gas's unit could be wrong by a factor of 1,000.
            return None
        if label and label.quantity == "pressure":  # Its units lie so far apart that one value tells.
            return label._replace(unit=likelier_unit(label, np.array([number, number + 0.01])) or label.unit)
        if label:
            return label
    return None
