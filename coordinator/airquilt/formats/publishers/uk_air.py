"""UK-AIR: a column for each site and pollutant, with a status and unit beside it."""

import math
import re
from datetime import UTC
from functools import partial

from airquilt.core.times import DAY_MS
from airquilt.formats.chunks import Place
from airquilt.formats.layout import ImportOptions, Layout, Measure, Series, one_label, published_label
from airquilt.formats.own import timed
from airquilt.formats.positions import degrees
from airquilt.formats.table import Column, Table, squashed
from airquilt_agent.protocol.quantities import Label, quantity_named

_NAMES = {"nitricoxide": "no", "nitrogenoxidesasnitrogendioxide": "nox", "ambienttemperature": "temperature"}
_HEADING = re.compile(
    r"(?i)(modelled )?(.+?)(?: particulate matter)?(?: ?\((?:(hourly)|(daily)) measured\))?"
)
_STATUS = re.compile(r"(?:[A-Z]\*?(?: |$))?(\S*).*")  # As in `P ugm-3 (FIDAS)`.


def uk_air(table: Table, given: ImportOptions) -> Layout | None:
    """Times are GMT and mark the ends of hours."""
    names = [*map(squashed, table.headings), "", ""]
    columns = [at for at in range(len(table.headings)) if names[at + 1] == "status" and names[at] != "time"]
    if not columns or table.column("date", "enddate") is None:
        return None
    titled = any(re.search("(?i)uk-air|gmt hour ending", " ".join(row)) for row in table.titles)
    coded = any(re.match(r"[VPNSR] \S", row[at + 1]) for row in table.peek(100) for at in columns)
    if not (titled or coded):
        return None
    layout = timed([re.sub("(?i)^end ?", "", heading) for heading in table.headings], UTC)
    layout.dates, layout.ending = "dmy", len(layout.time) > 1
    layout.describe = lambda _: Series(
        place=Place(reference=True), period_ms=None if layout.ending else DAY_MS
    )
    for column in columns:
        parts = _HEADING.fullmatch(re.sub("(?i)</?sub>", "", table.headings[column]))
        if parts is None:
            continue
        name = _NAMES.get(squashed(parts[2]), parts[2])
        if parts[4] and layout.ending:
            name += " daily"  # A day's mean on an hour's row must not pass for that hour's.
        units = column + 1 + (names[column + 2] in ("unit", "units"))
        layout.also_read += [column + 1, units]
        station, place = _site(table, column)
        label = Label(quantity_named(name) or name, "")
        relabel = partial(_label, name, units, given)
        layout.add(Measure(column, label, "modelled" if parts[1] else "", station, place, relabel=relabel))
    return layout


def _site(table: Table, column: int) -> tuple[str, Place]:
    """The titles name each site above its first column."""
    titles = {squashed(row[0]): row for row in table.titles if any(row[1:])}
    names = titles.get("sitename") or titles.get("") or []
    at = next((at for at in range(min(column, len(names) - 1), 0, -1) if names[at]), 0)
    if not at:
        return "", Place(reference=True)
    lat, lon = (
        degrees("".join(titles.get(name, [])[at : at + 1]), sides)
        for name, sides in (("latitude", "NS"), ("longitude", "EW"))
    )
    return names[at], Place(reference=True) if math.isnan(lat + lon) else Place(lat, lon, reference=True)


def _label(name: str, units: int, given: ImportOptions, columns: list[Column]) -> Label:
    stated = {
        found[1] for cell in columns[units].distinct if (found := _STATUS.match(cell.strip())) and found[1]
    }
    spellings = (
        str(published_label(name, "ug/m3" if unit == "ugm-3" else unit, given)) for unit in stated or [""]
    )
    return one_label(name, spellings, given)
