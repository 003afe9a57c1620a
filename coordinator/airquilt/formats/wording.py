"""Numbers, units and names as a sentence has them."""

from collections.abc import Sequence

NAMES = {"pm1": "PM1", "pm25": "PM2.5", "pm10": "PM10", "no2": "NO₂", "o3": "ozone", "so2": "SO₂", "co": "CO"}
UNITS = {"ug/m3": "µg/m³", "mg/m3": "mg/m³", "dBA": "dB", "lx": "lux"}


def name_of(quantity: str) -> str:
    return NAMES.get(quantity, quantity.replace("_", " "))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def unit_of(unit: str) -> str:
    return UNITS.get(unit, unit)


def figure(value: float | None, unit: str = "") -> str:
    """As many decimals as a reader has use for. A count has none."""
    if value is None:
        return "–"
    size = abs(value)
    whole = isinstance(value, int) or size >= 100 or not size
    decimals = 0 if whole else 1 if size >= 1 or unit == "°C" else 2 if size >= 0.3 else 3
    return f"{value:z,.{decimals}f}"


def amount(value: float | None, unit: str) -> str:
    return f"{figure(value, unit)}\N{NO-BREAK SPACE}{unit_of(unit)}"


def level(value: float, unit: str) -> str:
    """A limit, as its source writes it."""
    return f"{value:.4g}\N{NO-BREAK SPACE}{unit_of(unit)}"


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str], most: int | None = None) -> str:
    """Those beyond the `most` are only counted."""
    if most and len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
