"""sensor.community, OpenAQ, AirGradient and the UCI Air Quality set."""

import re
from datetime import UTC, timedelta, timezone

from airquilt.formats.chunks import FILE_CHANNEL, Place
from airquilt.formats.layout import Cells, ImportOptions, Layout, Measure, Series, published_label
from airquilt.formats.names import clean_id
from airquilt.formats.own import timed
from airquilt.formats.table import Table, squashed
from airquilt_agent.protocol.quantities import Label, LabelError

_COMMUNITY = {
    "p0": Label("pm1", "ug/m3"),
    "p1": Label("pm10", "ug/m3"),
    "p2": Label("pm25", "ug/m3"),
    "p4": Label("pm4", "ug/m3"),
    "pressure": Label("pressure", "Pa"),
    "pressuresealevel": Label("pressure_sealevel", "Pa"),
    "noiselaeq": Label("noise", "dBA"),
}
_UCI = {
    "cogt": Label("co", "mg/m3"),
    "no2gt": Label("no2", "ug/m3"),
    "noxgt": Label("nox", "ppb"),
    "nmhcgt": Label("nmhc", "ug/m3"),
    "c6h6gt": Label("benzene", "ug/m3"),
    "pt08s1co": Label("co_raw", ""),
    "pt08s2nmhc": Label("nmhc_raw", ""),
    "pt08s3nox": Label("nox_raw", ""),
    "pt08s4no2": Label("no2_raw", ""),
    "pt08s5o3": Label("o3_raw", ""),
    "t": Label("temperature", "°C"),
    "rh": Label("humidity", "%"),
    "ah": Label("absolute_humidity", ""),
}
_AIRGRADIENT = re.compile(r"(?i)(.+?) *(?:[(\[](.*)[)\]])? *(raw|corrected)?")
_AIRGRADIENT_OTHERS = (
    "location",
    "sensor",
    "place",
    "local",
    "utc",
    "ofaggregated",
    "serial",
    "latitude",
    "longitude",
)


def sensor_community(table: Table, given: ImportOptions) -> Layout | None:
    """A location is a station, and each of its sensors a channel."""
    roles = {
        "station": table.column("location"),
        "type": table.column("sensortype"),
        "id": table.column("sensorid"),
    }
    if None in (*roles.values(), table.column("timestamp")):
        return None
    layout = timed(table.headings, UTC)
    layout.roles = roles
    layout.describe = lambda cells: Series(cells["station"], clean_id(f"{cells['type']} {cells['id']}"))
    for column, heading in enumerate(table.headings):
        name = squashed(heading)
        if name and column not in (*roles.values(), *layout.time, *(layout.position or ())):
            label = given.units.get(name) or _COMMUNITY.get(name) or published_label(heading, "", given)
            layout.add(Measure(column, label))
    return layout


def openaq(table: Table, given: ImportOptions) -> Layout | None:
    roles = {
        "station": table.column("locationname", "location"),
        "quantity": table.column("parameter"),
        "unit": table.column("unit", "units"),
    }
    value = table.column("value")
    if None in (*roles.values(), value, table.column("datetimeutc", "utc", "dateutc", "sensorsid")):
        return None

    def describe(cells: Cells) -> Series:
        series = Series(
            cells["station"] or cells["id"],
            f"sensor {cells['sensor']}" if cells["sensor"] else FILE_CHANNEL,
            identity=cells["id"],
            place=Place(reference=cells["monitor"].casefold() in ("true", "t", "reference grade")),
        )
        try:
            return series._replace(label=published_label(cells["quantity"], cells["unit"], given))
        except LabelError:
            if not cells["unit"]:
                raise
            return series._replace(left_out=f"rows of {cells['quantity']} in {cells['unit']}")

    layout = timed(table.headings, given.zone)
    layout.roles = roles | {
        "id": table.column("locationid"),
        "sensor": table.column("sensorsid", "sensorid"),
        "monitor": table.column("ismonitor", "sensortype"),
    }
    layout.value, layout.describe, layout.missing = value, describe, (-99.0, -999.0, -9999.0)
    layout.notes.append("times are taken as starts; where a provider's mark ends, pass --stamps end")
    return layout


def airgradient(table: Table, given: ImportOptions) -> Layout | None:
    """What the sensor gave comes first, and AirGradient's corrections have a channel of their own."""
    station = table.column("locationname", "locationid")
    if station is None or table.column("locationtype", "placeopen", "ofaggregatedrecords") is None:
        return None
    if table.column("utcdatetime", "localdatetime") is None:
        return None
    layout = timed(table.headings)
    layout.roles = {
        "station": station,
        "id": table.column("locationid"),
        "type": table.column("locationtype"),
    }
    layout.describe = lambda cells: Series(
        cells["station"] or cells["id"],
        identity=cells["id"],
        place=Place(indoor=cells["type"].casefold() == "indoor"),
    )
    for column, heading in enumerate(table.headings):
        parts = _AIRGRADIENT.fullmatch(heading)
        if parts and squashed(heading) and not squashed(heading).startswith(_AIRGRADIENT_OTHERS):
            channel = f"{FILE_CHANNEL} corrected" if (parts[3] or "").casefold() == "corrected" else ""
            layout.add(Measure(column, published_label(parts[1], parts[2] or "", given), channel))
    return layout


def uci(table: Table, given: ImportOptions) -> Layout | None:
    """Its times are taken as Italy's standard time all year."""
    names = list(map(squashed, table.headings))
    if not any(name in _UCI and len(name) > 2 for name in names):
        return None
    layout = timed(table.headings, given.zone or timezone(timedelta(hours=1)))
    layout.dates, layout.missing = "dmy", (-200.0,)
    for column, name in enumerate(names):
        if name in _UCI:
            layout.add(Measure(column, _UCI[name]))
    return layout
