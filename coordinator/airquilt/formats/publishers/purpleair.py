"""PurpleAir: the download tool and API, the older ThingSpeak export, and the SD card."""

import re
from datetime import UTC

from airquilt.formats.chunks import FILE_CHANNEL, Place
from airquilt.formats.layout import ImportOptions, Layout, Measure, published_label
from airquilt.formats.own import timed
from airquilt.formats.table import Table, plain, squashed
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label

# These match headings as `plain` leaves them.
_MASS = re.compile(r"pm ?(1 0|2 5|10 0)(?: (?:cf )?(atm|cf ?1|alt))?(?: ug ?m3)?(?: ([ab]))?")
_WEATHER = re.compile(r"(?:current )?(temp|temperature|humidity|pressure)(?: (f|c|hpa))?(?: ([ab]))?")
_OURS = re.compile(
    r"^pm.* (atm|cf ?1|alt)\b|um count|um dl|^(temperature|humidity|pressure) [ab]$|^uptimeminutes"
)
_UNMEASURED = re.compile(
    r"entryid|macaddress|firmware|hardware|sensor(index|id)|name|uptime|mem|unnamed|lat|lon|$"
)
_WEATHER_LABELS = {
    "t": Label("temperature", "°F"),
    "h": Label("humidity", "%"),
    "p": Label("pressure", "hPa"),
}
# Channels are used in the order of their names.
_KINDS = {"atm": "atm", "cf1": "cf1", "alt": "cf3 alt", "": FILE_CHANNEL}
_OLD_NAME = re.compile(r"(.+?)( B)? \((outside|inside|undefined)\) \((-?\d+\.\d+) (-?\d+\.\d+)\)")


def purpleair(table: Table, given: ImportOptions) -> Layout | None:
    """Each laser counter and each way of working out its mass is a channel."""
    names = list(map(plain, table.headings))
    if not {"time stamp", "created at", "utcdatetime"} & {*names}:
        return None
    station = table.column("name", "sensorindex", "sensorid", "macaddress", "station", "site")
    if not any(map(_OURS.search, names)):
        if (
            station is None
            and {"time_stamp", "temperature"} <= {*table.headings}
            and "temperature" not in given.units
        ):
            raise InputError(
                "this may be a PurpleAir export, whose temperature is in Fahrenheit; "
                "pass --unit temperature=F or --unit temperature=C"
            )
        return None
    # Others log to ThingSpeak too, so there only what a heading or a time states is known.
    thingspeak = "created at" in names
    layout = timed(table.headings, given.zone or (None if thingspeak else UTC))
    layout.roles = {"station": station}
    place, side = None, ""
    if old := _OLD_NAME.match(given.file):
        layout.station, side = old[1], "b" if old[2] else ""
        place = Place(float(old[4]), float(old[5]), indoor=old[3] == "inside")
    elif index := re.match(r"(\d+) \d{4}-\d\d-\d\d ", given.file):
        layout.station = index[1]
    for column, name in enumerate(names):
        if column in (station, *layout.time) or _UNMEASURED.match(squashed(name)):
            continue
        if mass := _MASS.fullmatch(name):
            label = published_label("pm" + mass[1].replace(" ", "."), "", given)
            channel = _KINDS[squashed(mass[2] or "")], mass[3] or side
        elif weather := _WEATHER.fullmatch(name):
            label = _WEATHER_LABELS[weather[1][0]]
            stated = (
                published_label(weather[1], weather[2] or "", given) if weather[2] or thingspeak else None
            )
            label, channel = (
                stated or given.units.get(label.quantity, label),
                (FILE_CHANNEL, weather[3] or side),
            )
        else:
            label, channel = published_label(table.headings[column], "", given), (FILE_CHANNEL, side)
        layout.add(Measure(column, label, " ".join(channel).strip(), place=place))
    return layout
