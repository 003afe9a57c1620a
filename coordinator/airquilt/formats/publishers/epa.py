"""The US EPA: AirData's daily and bulk files, the AQS API, and AirNow-Tech."""

import re
from contextlib import suppress
from datetime import UTC
from functools import partial

from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.formats.chunks import Place
from airquilt.formats.layout import Cells, ImportOptions, Layout, Series, published_label
from airquilt.formats.own import offset_ms, timed
from airquilt.formats.positions import degrees
from airquilt.formats.table import Table, plain, squashed
from airquilt_agent.protocol.quantities import LabelError

_PARAMETERS = {
    "88101": "pm25",
    "88502": "pm25",
    "88501": "pm25_raw",
    "81102": "pm10",
    "85101": "pm10",
    "86101": "pm_coarse",
    "42101": "co",
    "42401": "so2",
    "42601": "no",
    "42602": "no2",
    "42603": "nox",
    "44201": "o3",
    "61101": "wind_speed",
    "61102": "wind_direction",
    "61103": "wind_speed",
    "61104": "wind_direction",
    "62101": "temperature",
    "62201": "humidity",
    "64101": "pressure",
}
_SECOND_CODES = (
    "88502",
    "85101",
    "61101",
    "61102",
)  # One instrument may report under both codes of a quantity.
_UNITS = {
    "microgramscubicmeter": "ug/m3",
    "ugm3": "ug/m3",
    "partspermillion": "ppm",
    "partsperbillion": "ppb",
    "degreescentigrade": "°C",
    "degreescompass": "degrees",
    "percentrelativehumidity": "%",
    "millibars": "hPa",
    "meterssecond": "m/s",
    "mileshour": "mph",
}
_ROLES = {
    "name": ("localsitename", "sitename", "site"),
    "id": ("siteid", "siteaqs", "aqssiteid"),
    "state": ("statecode",),
    "county": ("countycode",),
    "number": ("sitenum", "sitenumber"),
    "poc": ("poc",),
    "code": ("parametercode", "aqsparametercode", "paramaqs"),
    "parameter": ("parametername", "parameter", "param", "aqsparameterdescription", "aqsparameterdesc"),
    "unit": ("unitsofmeasure", "units", "unit"),
    "duration": ("sampleduration", "duration"),
    "event": ("eventtype",),
    "standard": ("pollutantstandard",),
    "check": ("qccode",),
}
_DAILY = re.compile(r"daily (?:mean|max (\d+) hour) (.+) concentration")
_UNUSABLE = {"7": "calibration", "8": "invalid", "9": "missing"}  # AirNow's QC codes.


def epa(table: Table, given: ImportOptions) -> Layout | None:
    """Each instrument (POC) is a channel. Local times are standard time all year."""
    roles = {role: table.column(*names) for role, names in _ROLES.items()}
    statistic = next(filter(None, (_DAILY.fullmatch(plain(heading)) for heading in table.headings)), None)
    mean = table.column(squashed(statistic[0]) if statistic else "arithmeticmean")
    value = table.column("samplemeasurement", "value") if mean is None else mean
    if value is None or roles["poc"] is None or roles["id"] is roles["number"] is None:
        return None
    layout = timed(table.headings)
    layout.value, layout.dates, layout.missing = value, "mdy", (-999.0,)
    utc = table.column("dategmt", "dateutc"), table.column("timegmt", "timeutc")
    local = table.column("datelocal", "datelst", "date"), table.column("timelocal", "timelst", "time")
    in_utc = None not in utc
    if time := tuple(column for column in (utc if in_utc else local) if column is not None):
        layout.time, layout.zone = time, UTC if in_utc else None
    if not in_utc and (offset := table.column("offsetlst")) is not None:
        layout.zone, roles["offset"] = UTC, offset
    elif layout.zone is given.zone is None and mean is not None and layout.position:
        layout.zone, roles["lon"] = UTC, layout.position[1]
        layout.notes.append(
            "days start at midnight in the zone nearest each site's longitude; --timezone sets another"
        )
    if statistic and statistic[1]:
        layout.notes.append(
            "it holds each day's maximum, not its mean, so the values keep a name of their own"
        )
    layout.roles = roles
    layout.describe = partial(_series, given, mean is not None, statistic)
    return layout


def _series(given: ImportOptions, daily: bool, statistic: re.Match[str] | None, cells: Cells) -> Series:
    site = (
        cells["id"].zfill(9)
        if cells["id"]
        else f"{cells['state']:0>2}{cells['county']:0>3}{cells['number']:0>4}"
    )
    channel = [f"poc {cells['poc']}", cells["code"] * (cells["code"] in _SECOND_CODES)]
    if "avg" in cells["duration"].casefold():  # Worked out from the same instrument's hours.
        channel += [
            cells["duration"].lower(),
            *re.findall(r"(?i)(?<=8-hour )(?:1997|2008)", cells["standard"]),
        ]
    series = Series(
        cells["name"] or site,
        " ".join(filter(None, channel)),
        identity=site,
        place=Place(reference=True),
        period_ms=DAY_MS if daily else _duration_ms(cells["duration"]),
    )
    if "offset" in cells:
        series = series._replace(offset_ms=offset_ms(cells["offset"]))
    elif "lon" in cells:
        with suppress(ValueError):
            series = series._replace(offset_ms=round(degrees(cells["lon"], "EW") / 15) * HOUR_MS)
    if "exclu" in cells["event"].casefold():
        return series._replace(left_out="rows that repeat a day without its exceptional events")
    if cells["check"] in _UNUSABLE:
        return series._replace(left_out=f"rows whose QC code says {_UNUSABLE[cells['check']]}")
    name = _PARAMETERS.get(cells["code"]) or cells["parameter"] or (statistic[2] if statistic else "")
    if statistic and statistic[1]:
        name += f"_max_{statistic[1]}h"
    unit = next(
        (ours for start, ours in _UNITS.items() if squashed(cells["unit"]).startswith(start)), cells["unit"]
    )
    try:
        return series._replace(label=published_label(name, unit, given))
    except LabelError:
        if not unit:
            raise
        return series._replace(left_out=f"rows of {name} in {unit}")


def _duration_ms(text: str) -> int | None:
    found = re.match(r"(\d+) ?(h|min)", plain(text))
    return int(found[1]) * (HOUR_MS if found[2] == "h" else 60_000) if found else None
