"""The layout of anyone's own table, wide or long, and of airquilt's exports."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import partial

from airquilt.analysis.faults.findings import IN_USE
from airquilt.formats.chunks import AT_SITE, FILE_CHANNEL, UNASSIGNED, UNDATED
from airquilt.formats.dates import fixed_offset
from airquilt.formats.export import unguarded
from airquilt.formats.layout import FILLER, Cells, ImportOptions, Layout, Measure, Series, label_of, one_label
from airquilt.formats.names import LATITUDES, LONGITUDES, STATION_NAMES, clean_id
from airquilt.formats.numbers import is_missing
from airquilt.formats.table import BadCell, Column, Table, bare, find_column, plain, squashed
from airquilt.formats.timeline import MAX_PERIOD_S
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label, parse_label, quantity_named

_STAMPS: tuple[str, ...] = (
    "datetime",
    "timestamp",
    "dateandtime",
    "starttime",
    "start",
    "createdat",
    "unixtime",
    "epoch",
)
_STAMPS += ("startdate", "datetimestart", "datetimebegin", "from", "ts")
_ENDS = ("endtime", "end", "enddate", "datetimeend", "hourending")
_DATES = ("date", "day", "month")
_CLOCKS = ("time", "hour")
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_QUANTITIES = ("quantity", "parameter", "pollutant", "variable", "param", "species", "metric", "measurement")
_VALUES = ("value", "concentration", "measurement", "reading", "result", "raw")
_UNITS = ("unit", "units", "unitofmeasurement")
_CHANNELS = ("channel", "instrument")

_ZONE = re.compile(r"(?i)(?:utc|gmt)(?: ?[+-]\d[\d:]*)?")
_NOT_MEASURED = {*_STAMPS, *_ENDS, *_DATES, *_CLOCKS, *_PARTS, *STATION_NAMES, *LATITUDES, *LONGITUDES}
_NOT_MEASURED |= {*_CHANNELS, "index", "row", "entryid", "unnamed0", ""}
_EXPORTED = {"time", "station", "channel", "period", "quantity", "value", "unit", "flag"}
_EXPORTED_HOURS = {"time", "station", "node", "quantity", "raw", "corrected", "unit", "flag"}


def _bare(heading: str) -> str:
    """A heading without its zone or its remark in brackets."""
    return re.sub("(?i)local", "", bare(_ZONE.sub("", heading)))


def time_columns(headings: Sequence[str]) -> tuple[int, ...]:
    names = ["timestamp" if _ZONE.fullmatch(heading) else _bare(heading) for heading in headings]
    in_utc = [name if _ZONE.search(heading) else "" for name, heading in zip(names, headings, strict=True)]

    def find(wanted: tuple[str, ...]) -> int | None:
        # Where a file has both local time and UTC, UTC leaves less room for doubt.
        column = find_column(in_utc, wanted)
        return find_column(names, wanted) if column is None else column

    if (stamp := find(_STAMPS)) is not None:
        clock = find(("starttime",)) if squashed(names[stamp]) == "startdate" else None
        date = find(("startdate", "date")) if squashed(names[stamp]) == "starttime" else None
        return tuple(part for part in (date, stamp, clock) if part is not None)
    parts = [find((part,)) for part in _PARTS]
    if None in parts[:3] or find(("date",)) is not None:
        parts = [find(_DATES), find(_CLOCKS)]
    return tuple(
        part for part in (parts if any(p is not None for p in parts) else [find(_ENDS)]) if part is not None
    )


def rate_headings(row: list[str]) -> int:
    """How much a row looks like the headings of a readings file."""
    if sum(map(bool, row)) < 2 or not time_columns(row):
        return 0
    return 1 + sum(bool(quantity_named(re.split(r"[(\[ _]", cell)[0])) for cell in row)


def _from_parts(parts: Sequence[str]) -> str:
    year, month, day, *clock = (part.strip().zfill(2) for part in parts)
    return f"{year}-{month}-{day} {':'.join(clock)}"


def timed(headings: Sequence[str], usual_zone: tzinfo | None = None) -> Layout:
    """A layout with the table's time and position. A zone in the headings wins over `usual_zone`."""
    time = time_columns(headings)
    zone = _ZONE.search(" ".join(headings[column] for column in time))
    layout = Layout(time, fixed_offset(zone[0]) if zone else usual_zone)
    layout.ending = squashed(_bare(headings[time[0]])) in _ENDS
    if len(time) > 2:
        layout.stamp = _from_parts
    names = list(map(bare, headings))
    lat, lon = (
        find_column(names, [name for name in sides if len(name) > 1]) for sides in (LATITUDES, LONGITUDES)
    )
    if lat is not None and lon is not None:
        layout.position = lat, lon
    return layout


def offset_ms(cell: str) -> int:
    if (zone := fixed_offset(cell if cell[:1] in "+-" or not cell[:1].isdigit() else f"+{cell}")) is None:
        raise BadCell(cell, "is not an offset from UTC; write it like -05:00")
    return round(offset.total_seconds() * 1000) if (offset := zone.utcoffset(None)) else 0


def own_layout(table: Table, given: ImportOptions) -> Layout:
    headings = [
        heading if is_missing(unit) or f"({unit})" in heading else f"{heading} ({unit})"
        for heading, unit in zip(table.headings, table.take_units(), strict=True)
    ]
    layout, names = timed(headings), list(map(bare, headings))
    roles = {"station": _station_column(table, names), "channel": find_column(names, _CHANNELS)}
    if layout.zone is None and (offset := find_column(headings, ("utcoffset",))) is not None:
        layout.zone, roles["offset"] = UTC, offset
    quantity = find_column(names, _QUANTITIES)
    value = find_column(["" if at == quantity else name for at, name in enumerate(names)], _VALUES)
    unit = ""
    if quantity is not None and value is not None:
        roles |= {"quantity": quantity, "unit": find_column(names, _UNITS)}
        layout.value, unit = value, headings[value].removeprefix(names[value])[1:-1]
    else:
        _add_measures(layout, headings, given, skip=roles.get("offset"))
    layout.roles, layout.describe = roles, partial(_series, given, unit)
    if {*map(squashed, headings)} >= _EXPORTED:
        layout.roles = {role: find_column(headings, (role,)) for role in _EXPORTED - {"time", "value"}}
        layout.describe, layout.any_year = partial(_exported_series, given), True
    elif given.in_use_only and {*map(squashed, headings)} >= _EXPORTED_HOURS:
        layout.roles = roles | {"flag": find_column(headings, ("flag",))}
    for key in (*layout.time, *(at for at in (*roles.values(), layout.value) if at is not None)):
        if list(map(plain, headings)).count(plain(headings[key])) > 1:
            raise InputError(f"two columns are headed {headings[key]!r}; remove or rename one")
    return layout


def _add_measures(layout: Layout, headings: list[str], given: ImportOptions, skip: int | None) -> None:
    if sum(bool(re.fullmatch(r"\d\d?(:00)*", heading)) for heading in headings) >= 24:
        raise InputError("the table has a column for each hour; give each hour a row of its own")
    first: dict[str, str] = {}
    names = [*(squashed(_bare(heading)) for heading in headings), ""]
    outright = {quantity_named(bare(heading)) for heading in headings}
    for column, heading in enumerate(headings):
        if names[column] in _NOT_MEASURED or column == skip or column in layout.also_read:
            continue
        relabel = None
        if names[column + 1] in _UNITS and (quantity := quantity_named(heading)):
            label, relabel = Label(quantity, ""), partial(_label_beside, heading, column + 1, given)
            layout.also_read.append(column + 1)
        elif (label := label_of(heading, given)).quantity in outright and FILLER.search(bare(heading)):
            label = parse_label(heading)  # As `pm25 avg` beside `pm25`.
        if label.quantity in first and quantity_named(label.quantity):
            raise InputError(
                f"the columns {first[label.quantity]!r} and {heading!r} both hold {label.quantity}; "
                "remove or rename one"
            )
        first[label.quantity] = heading
        layout.add(Measure(column, label, relabel=relabel))


def _label_beside(name: str, units: int, given: ImportOptions, columns: list[Column]) -> Label:
    return one_label(
        name, (f"{name} ({unit.strip()})" for unit in columns[units].distinct if not is_missing(unit)), given
    )


def _station_column(table: Table, names: list[str]) -> int | None:
    """An `id` that counts up from row to row is no station's."""
    column = find_column(names, STATION_NAMES)
    if column is not None and squashed(names[column]) == "id":
        ids = [row[column] for row in table.peek(100)]
        times = {tuple(row[at] for at in time_columns(table.headings)) for row in table.peek(100)}
        if all(map(str.isdigit, ids)) and len(set(ids)) == len(ids) > 1 and len(times) > 1:
            return find_column(names, (name for name in STATION_NAMES if name != "id"))
    return column


def _series(given: ImportOptions, usual_unit: str, cells: Cells) -> Series:
    series = Series(
        cells["station"],
        FILE_CHANNEL if is_missing(cells["channel"]) else clean_id(cells["channel"]),
        offset_ms=offset_ms(cells["offset"]) if "offset" in cells else 0,
    )
    if "quantity" not in cells:
        return series
    name, unit = cells["quantity"], usual_unit if is_missing(cells["unit"]) else cells["unit"]
    label = label_of(name if not unit or name != bare(name) else f"{name} ({unit})", given)
    return series._replace(label=label, left_out=_left_out(given, cells))


def _exported_series(given: ImportOptions, cells: Cells) -> Series:
    try:
        period_s = float(cells["period"].replace(",", ".") or "nan")
    except ValueError:
        period_s = -1
    if period_s < 0 or period_s > MAX_PERIOD_S:
        raise BadCell(cells["period"], "is not a period; give seconds, from 0 up to a year")
    name, unit = unguarded(cells["quantity"]), unguarded(cells["unit"])
    return Series(
        cells["station"],
        clean_id(cells["channel"] or FILE_CHANNEL),
        label_of(name, given)
        if quantity_named(name) and not unit
        else parse_label(f"{name} ({unit})" if unit else name),
        period_ms=None if math.isnan(period_s) else round(period_s * 1000),
        standing=flag if (flag := cells["flag"].casefold()) in (UNASSIGNED, UNDATED) else AT_SITE,
        left_out=_left_out(given, cells),
    )


def _left_out(given: ImportOptions, cells: Cells) -> str:
    flag = cells["flag"].casefold()
    return (
        f"rows flagged {flag!r}" if given.in_use_only and flag not in (*IN_USE, UNASSIGNED, UNDATED) else ""
    )
