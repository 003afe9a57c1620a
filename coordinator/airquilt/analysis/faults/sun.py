"""Heat that only the sun on a housing explains."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, NOTHING, Finding, Kind
from airquilt.analysis.faults.parameters import NODES
from airquilt.analysis.faults.series import Singles, blanked, filled
from airquilt.analysis.faults.window import Window
from airquilt.analysis.gaps import median
from airquilt.analysis.model import HOUR, Floats, Sites, Times


def sun_heated(window: Window, values: Singles, consensus: Singles) -> Finding:
    """Temperatures that lead the neighbours' by far more while the sun is up than they do at night."""
    if "temperature" not in window.quantities:
        return NOTHING
    row = window.quantities.index("temperature")
    lead, height = values[:, row] - consensus[:, row], sun_height(window.times + HOUR / 2, window.sites)
    at_night = blanked(lead, ~(height <= 0))
    hours = np.arange(len(lead))[:, None]
    last_night = np.take_along_axis(at_night, np.maximum.accumulate(hours * ~np.isnan(at_night)), axis=0)
    usual = window.learn("lead at night", lambda: median(at_night[window.past]))
    heat = lead - np.fmax(np.fmax(last_night, usual), 0)
    odds = np.full_like(values, -CERTAIN)
    least, most = NODES.sun_heat_c
    odds[:, row] = filled(
        blanked(heat / least - 1, ~((height > 0) & (heat > least) & (heat < most))), -CERTAIN
    )
    return Finding(odds, Kind.SUN)


def sun_height(times: Times, sites: Sites) -> Floats:
    """The sine of the sun's elevation as (time, site), to a few degrees; NaN for a site with no position."""
    days = ((times - times.astype("datetime64[Y]")) / (24 * HOUR))[:, None]
    declination = np.radians(-23.44) * np.cos(2 * np.pi * (days + 10) / 365.25)
    lat, hour_angle = np.radians(sites.lat), 2 * np.pi * (days - 0.5) + np.radians(sites.lon)
    return np.asarray(
        np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.cos(hour_angle)
    )
