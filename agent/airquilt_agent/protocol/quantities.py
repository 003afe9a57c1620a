"""Quantities, their units, and the one parser for labels such as `no2 (ppb)` and `no2_ppb`."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from airquilt_agent.protocol.errors import InputError

MAX_LABEL_LENGTH = 80  # Well above any column heading; anything longer is line noise.
GAS_CONSTANT = 8.314462618
STANDARD_PRESSURE_KPA = 101.325

MOLAR_MASS = {"co": 28.010, "no2": 46.006, "o3": 47.998, "so2": 64.066}
GASES = tuple(MOLAR_MASS)
PARTICLES = ("pm1", "pm25", "pm10")
POLLUTANTS = PARTICLES + GASES

_MASS = {"ug/m3": (1.0, 0.0), "mg/m3": (1000.0, 0.0)}
_PARTS_PER_BILLION = {"ppb": 1.0, "ppm": 1000.0}

# Per quantity: unit -> (gain, offset) that turn it into the first unit, which analysis works in.
_UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "temperature": {"°C": (1.0, 0.0), "°F": (5 / 9, -160 / 9), "K": (1.0, -273.15)},
    "humidity": {"%": (1.0, 0.0), "fraction": (100.0, 0.0)},
    "light": {"lx": (1.0, 0.0)},
    "noise": {"dBA": (1.0, 0.0)},
    "pressure": {
        "hPa": (1.0, 0.0),
        "Pa": (0.01, 0.0),
        "kPa": (10.0, 0.0),
        "mmHg": (1.33322387, 0.0),
        "inHg": (33.8638866, 0.0),
    },
    "wind_speed": {
        "m/s": (1.0, 0.0),
        "km/h": (1 / 3.6, 0.0),
        "mph": (0.44704, 0.0),
        "kn": (1852 / 3600, 0.0),
    },
    "wind_direction": {"degrees": (1.0, 0.0)},
    **dict.fromkeys(POLLUTANTS, _MASS),
}
QUANTITIES = tuple(_UNITS)

# Other spellings, as `_squash` leaves them.
_QUANTITY_SPELLINGS = {quantity.replace("_", ""): quantity for quantity in QUANTITIES} | {
    "temp": "temperature",
    "airtemperature": "temperature",
    "hum": "humidity",
    "rh": "humidity",
    "relativehumidity": "humidity",
    "illuminance": "light",
    "airpressure": "pressure",
    "barometricpressure": "pressure",
    "atmosphericpressure": "pressure",
    "winddir": "wind_direction",
    "ozone": "o3",
    "carbonmonoxide": "co",
    "nitrogendioxide": "no2",
    "sulfurdioxide": "so2",
    "sulphurdioxide": "so2",
}
_UNIT_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "°C": "°c c degc degreesc oc celsius degreescelsius",
        "°F": "°f f degf degreesf of fahrenheit degreesfahrenheit",
        "K": "k kelvin",
        "%": "% %rh rh% rh pct percent",
        "fraction": "fraction",
        "lx": "lx lux",
        "dBA": "dba db",
        "hPa": "hpa mbar mb",
        "Pa": "pa",
        "kPa": "kpa",
        "mmHg": "mmhg",
        "inHg": "inhg",
        "m/s": "ms ms1 mps",
        "km/h": "kmh kmh1 kph",
        "mph": "mph",
        "kn": "kn kt knots",
        "degrees": "degrees degree deg ° o",
        "ug/m3": "ugm3 μgm3",
        "mg/m3": "mgm3",
        "ppb": "ppb ppbv",
        "ppm": "ppm ppmv",
    }.items()
    for spelling in spellings.split()
}
_PARTICLE_SIZES = {1.0: "pm1", 2.5: "pm25", 10.0: "pm10"}
_BRACKETED = re.compile(r"(.+?)\s*[(\[](.*)[)\]]")


class LabelError(InputError):
    """A label that cannot be read."""


class MissingUnit(LabelError):
    """A gas with no unit. A guess could be wrong by a factor of 1,000."""

    def __init__(self, quantity: str) -> None:
        super().__init__(f"{quantity} has no unit; name it like '{quantity} (ppb)' or '{quantity}_ugm3'")
        self.quantity = quantity


class Label(NamedTuple):
    """What a number is. `unit` is empty for a board's own number that states none."""

    quantity: str
    unit: str

    def __str__(self) -> str:
        return f"{self.quantity} ({self.unit})" if self.unit else self.quantity


def _squash(text: str) -> str:
    return re.sub(r"[^\w%°]|_", "", unicodedata.normalize("NFKC", text).casefold())


def quantity_named(name: str) -> str | None:
    """The known quantity that a name without a unit stands for."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    # Squashing would make PM10 of PM1.0, so a size with a decimal mark is read as a number.
    if size := re.fullmatch(r"[\W_]*p[\W_]*m[\W_]*(\d+)[\W_p]+(\d+)[\W_]*", folded):
        return _PARTICLE_SIZES.get(float(f"{size[1]}.{size[2]}"))
    return _QUANTITY_SPELLINGS.get(_squash(name))


def unit_named(text: str) -> str | None:
    """The known unit that a spelling stands for."""
    return _UNIT_SPELLINGS.get(_squash(text))


def units_of(quantity: str) -> tuple[str, ...]:
    """The units that a known quantity may come in; analysis works in the first."""
    return (*_UNITS[quantity], *(_PARTS_PER_BILLION if quantity in GASES else ()))


def make_label(name: str, unit: str = "") -> Label:
    """Spell a name and a unit our way. A name that we do not know is kept as it is."""
    quantity = quantity_named(name)
    if quantity is None:
        signal = quantity_named(name[:-4]) if name.casefold().endswith(("_raw", " raw")) else None
        return Label(f"{signal}_raw" if signal else name, unit)
    if not unit:
        if quantity in GASES:
            raise MissingUnit(quantity)
        return Label(quantity, units_of(quantity)[0])
    known = unit_named(unit)
    if known is None or known not in units_of(quantity):
        raise LabelError(
            f"{quantity} cannot be in '{unit}'; use {', '.join(units_of(quantity))}, "
            f"or name an uncalibrated signal '{quantity}_raw ({unit})'"
        )
    return Label(quantity, known)


@lru_cache(maxsize=1024)
def parse_label(text: str) -> Label:
    """Read a board's key or a file's heading: `pm25`, `no2_ppb`, `NO₂ [µg/m³]`, `co_raw (kΩ)`, `battery`."""
    text = text.strip()
    if not 0 < len(text) <= MAX_LABEL_LENGTH or not text.replace("\xa0", " ").isprintable():
        raise LabelError(f"{text[:30]!r} is not a name; use 1 to {MAX_LABEL_LENGTH} printable characters")
    for gap in re.finditer(r"[_\s,/(\[°%℃℉-]", text):
        name, unit = text[: gap.start()], text[gap.start() :]
        quantity = quantity_named(name)
        if quantity and unit_named(unit) in units_of(quantity):
            return make_label(name, unit)
    if bracketed := _BRACKETED.fullmatch(text):
        return make_label(bracketed[1], bracketed[2].strip())
    return make_label(text)


def analysis_unit(label: Label) -> str:
    """The unit that `conversion` leads to."""
    return units_of(label.quantity)[0] if label.quantity in _UNITS else label.unit


def conversion(label: Label, reference_c: float = 25.0) -> tuple[float, float]:
    """The gain and offset into the analysis unit. Gases become µg/m³ at `reference_c`."""
    if label.quantity in GASES and label.unit in _PARTS_PER_BILLION:
        litres_per_mole = GAS_CONSTANT * (reference_c + 273.15) / STANDARD_PRESSURE_KPA
        return _PARTS_PER_BILLION[label.unit] * MOLAR_MASS[label.quantity] / litres_per_mole, 0.0
    return _UNITS[label.quantity][label.unit] if label.quantity in _UNITS else (1.0, 0.0)
