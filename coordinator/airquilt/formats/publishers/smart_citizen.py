"""Smart Citizen: a kit's SD card, and the platform's export."""

import re
from datetime import UTC

from airquilt.formats.layout import ImportOptions, Layout, Measure, published_label
from airquilt.formats.names import STATION_NAMES
from airquilt.formats.own import timed
from airquilt.formats.table import Table, squashed

_CHIP = re.compile(r"(?i)^(?:MPL|LPS33|PMS|SEN5X|SPS30) (?=PM|Baro)")
_EXPORTED = re.compile(r"(?i)(.+?) in (.*?) \((.*)\)")
_RESISTANCE = re.compile(r"(?i)k ?(?:ohms?|Ω)")
_NAMES = {
    "noisedba": "noise",
    "carbonmonoxideresistance": "co_raw",
    "nitrogendioxideresistance": "no2_raw",
    "vocgasccs811": "voc",
    "ccs811vocgas": "voc",
    "eco2gasccs811": "eco2",
    "ccs811eco2gas": "eco2",
}
_GASES = {"co": "co", "no2": "no2", "carbonmonoxide": "co", "nitrogendioxide": "no2"}
_NO_BATTERY = -1.0


def _measure(column: int, name: str, unit: str, given: ImportOptions) -> Measure:
    name = _NAMES.get(squashed(name), _CHIP.sub("", name))
    if _RESISTANCE.fullmatch(unit):
        name, unit = f"{_GASES[squashed(name)]}_raw" if squashed(name) in _GASES else name, "kΩ"
    elif squashed(name) in ("light", "noise") and unit in ("%", "mV"):  # As the first kits gave them.
        name += "_raw"
    label = published_label(name, "°C" if unit == "C" else unit, given)
    return Measure(column, label, missing=(_NO_BATTERY,) if label.quantity == "battery" else ())


def smart_citizen_card(table: Table, given: ImportOptions) -> Layout | None:
    """Under the short names stand a row of units, one of titles and one of the platform's ids."""
    below = table.peek(3)
    if len(below) < 2 or "iso8601" not in map(squashed, below[0]):
        return None
    layout = timed(table.headings, UTC)
    table.pass_over(2 + (len(below) > 2 and not below[2][layout.time[0]]))
    for column, (heading, unit, title) in enumerate(zip(table.headings, *below[:2], strict=True)):
        if heading and column not in layout.time:
            layout.add(_measure(column, title or heading, unit, given))
    return layout


def smart_citizen_platform(table: Table, given: ImportOptions) -> Layout | None:
    found = {
        at: parts for at, heading in enumerate(table.headings) if (parts := _EXPORTED.fullmatch(heading))
    }
    if table.column("timestamp") is None or 2 * len(found) < sum(map(bool, table.headings)):
        return None
    if table.column(*STATION_NAMES) is not None:
        return None
    layout = timed(table.headings)
    for column, parts in found.items():
        layout.add(_measure(column, parts[1], parts[2], given))
    return layout
