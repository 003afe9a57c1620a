"""What each column of a readings file means."""

import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import NamedTuple

from airquilt.formats.dates import fixed_offset
from airquilt.formats.names import LATITUDES, LONGITUDES, STATION_NAMES
from airquilt.formats.table import bare, find_column, plain
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import (
    Label,
    LabelError,
    MissingUnit,
    make_label,
    parse_label,
    quantity_named,
    units_of,
)

_STAMPS = ("datetime", "timestamp", "dateandtime", "starttime", "start", "createdat", "unixtime", "epoch")
_DATES = ("date", "day", "month")
_CLOCKS = ("time", "hour")
_ZONE = re.compile(r"(?i)(?:utc|gmt)(?: ?[+-]\d[\d:]*)?")
_NOT_MEASURED = {*_STAMPS, *_DATES, *_CLOCKS, *STATION_NAMES, *LATITUDES, *LONGITUDES}
_NOT_MEASURED |= {"year", "minute", "index", "row", "unnamed0", ""}


class Layout(NamedTuple):
    """Column numbers by meaning. The cells under `time`, joined by spaces, make a row's stamp."""

    time: tuple[int, ...]
    zone: tzinfo | None
    station: int | None
    labels: dict[int, Label]


def _bare(heading: str) -> str:
    """A heading without its zone or its remark in brackets."""
    return re.sub("(?i)local", "", bare(_ZONE.sub("", heading)))


def _time_columns(headings: list[str]) -> tuple[int, ...]:
    names = list(map(_bare, headings))
    in_utc = [name if _ZONE.search(heading) else "" for name, heading in zip(names, headings, strict=True)]

    def find(wanted: tuple[str, ...]) -> int | None:
        # Where a file has both local time and UTC, UTC leaves less room for doubt.
        column = find_column(in_utc, wanted)
        return find_column(names, wanted) if column is None else column

    if (stamp := find(_STAMPS)) is not None:
        return (stamp,)
    return tuple(part for part in (find(_DATES), find(_CLOCKS)) if part is not None)


def rate_headings(row: list[str]) -> int:
    """How much a row looks like the headings of a readings file."""
    if sum(map(bool, row)) < 2 or not _time_columns(row):
        return 0
    return 1 + sum(bool(quantity_named(re.split(r"[(\[ _]", cell)[0])) for cell in row)


def stated_units(units: Mapping[str, str]) -> dict[str, Label]:
    """Check what `--unit` gave."""
    labels = {}
    for name, unit in units.items():
        label = make_label(name.strip(), unit.strip())
        labels[quantity_named(name) or name.strip().casefold()] = label
    return labels


def _label(heading: str, stated: Mapping[str, Label]) -> Label:
    try:
        return stated.get(quantity_named(heading) or heading.casefold()) or parse_label(heading)
    except MissingUnit as missing:
        gas = missing.quantity
        raise LabelError(
            f"the column {heading!r} has no unit; pass --unit {gas}=UNIT "
            f"with one of {', '.join(units_of(gas))}, or head it like '{gas} (ppb)'"
        ) from None


def find_layout(headings: list[str], stated: Mapping[str, Label]) -> Layout:
    """The plain layout: a time, perhaps a station, and a column for each label."""
    if None not in (
        find_column(headings, ("quantity", "parameter", "pollutant", "variable")),
        find_column(headings, ("value", "concentration")),
    ):
        raise InputError("the table has a row for each value; give each quantity a column of its own")
    time = _time_columns(headings)
    if not time:
        raise InputError("no column is headed 'time'; add one")
    zone = _ZONE.search(" ".join(headings[column] for column in time))
    station = find_column(headings, STATION_NAMES)
    for key in (*time, *(() if station is None else (station,))):
        if list(map(plain, headings)).count(plain(headings[key])) > 1:
            raise InputError(f"two columns are headed {headings[key]!r}; remove or rename one")
    labels: dict[int, Label] = {}
    for column, heading in enumerate(headings):
        if plain(_bare(heading)).replace(" ", "") in _NOT_MEASURED:
            continue
        label = _label(heading, stated)
        for other, taken in labels.items():
            if taken.quantity == label.quantity:
                raise InputError(
                    f"the columns {headings[other]!r} and {heading!r} both hold {label.quantity}; "
                    "remove or rename one"
                )
        labels[column] = label
    return Layout(time, fixed_offset(zone[0]) if zone else None, station, labels)
