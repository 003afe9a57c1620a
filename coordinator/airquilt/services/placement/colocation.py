"""This module weighs one sensor beside a reference station against one more new site.

Low-cost sensors err alike, and each reference tells how far, the better the nearer a sensor stands to it.
What the references leave unknown adds to the map's error everywhere, and no new site removes it.
"""

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.clusters import clusters
from airquilt.analysis.correction.comparison import REACH_KM
from airquilt.analysis.correction.fitting import SPOT_AND_SITE_KM, SPOT_AND_SITE_SPREAD
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.model import Cube, Floats, Ints
from airquilt.analysis.placement.reasons import percent, quantity_name
from airquilt.analysis.stations import usable
from airquilt.formats.wording import listed
from airquilt.services.placement.planning_input import PlanningInput
from airquilt.store.results import AdvisedPlace, AdvisedSite
from airquilt_agent.protocol.quantities import POLLUTANTS

UNCORRECTED_SPREAD = 0.5  # With no reference, a sensor model is taken to read this share too high or low.
FEWEST_SENSORS, NEIGHBOURS, MOST_SAMPLED = 3, 4, 200


def colocation(inputs: PlanningInput, last: AdvisedSite) -> AdvisedPlace | None:
    """Return the reference beside which a sensor would cut the map's error more than at the `last` site."""
    cube = inputs.cube
    by_quantity = {name: _gains(cube, name) for name in cube.quantities if name in POLLUTANTS}
    gains = sum(by_quantity.values(), np.zeros(len(cube.sites))) / len(cube.quantities)
    if gains.max(initial=0) <= last["gain"]:
        return None
    best = int(gains.argmax())
    names = listed([quantity_name(name) for name, each in by_quantity.items() if each[best]])
    reason = (
        f"One sensor beside this reference station would let it correct the others' {names}. That might cut the "
        f"error by {percent(gains[best], 0)}, where site {last['rank']} cuts it by {percent(last['gain'])}. "
        "This is a rough figure, which assumes how far the sensors err alike."
    )
    lat, lon = float(cube.sites.lat[best]), float(cube.sites.lon[best])
    return AdvisedPlace(
        site=cube.sites.ids[best], lat=lat, lon=lon, gain=round(float(gains[best]), 5), reason=reason
    )


def _gains(cube: Cube, quantity: str) -> Floats:
    """Return the share of the map's RMS error that a sensor beside each site would remove by correction."""
    gains, alive = np.zeros(len(cube.sites)), usable(cube, quantity)
    awaited = np.isnan(cube.values).all(axis=(0, 1))
    for cluster in clusters(cube.sites):
        is_reference = cube.sites.reference[cluster]
        references, sensors = cluster[alive[cluster] & is_reference], cluster[alive[cluster] & ~is_reference]
        if not len(references) or len(sensors) < FEWEST_SENSORS:
            continue
        standing = cube.sites.select(cluster[(alive | awaited)[cluster] & ~is_reference])
        nearest_km = distances_km(cube.sites.select(references), standing).min(axis=1)
        precision = (nearest_km <= REACH_KM) / np.interp(
            nearest_km, SPOT_AND_SITE_KM, SPOT_AND_SITE_SPREAD
        ) ** 2
        now = UNCORRECTED_SPREAD**-2 + precision.sum()
        then = now - precision + SPOT_AND_SITE_SPREAD[0] ** -2
        # The map leans on the references too, and they do not share the sensors' error.
        leaning = (len(sensors) / (len(sensors) + len(references))) ** 2
        own = _relative_variance(cube, quantity, sensors)
        cut = 1 - np.sqrt((own + leaning / then) / (own + leaning / now))
        gains[references] = cut * len(cluster) / len(cube.sites)
    return gains


def _relative_variance(cube: Cube, quantity: str, sensors: Ints) -> float:
    """Return the squared error of estimating a sensor from its neighbours, over the readings' mean square."""
    km = cube.sites.km[sensors]
    some = np.arange(0, len(sensors), 1 + len(sensors) // MOST_SAMPLED)
    around = np.asarray(KDTree(km).query(km[some], min(1 + NEIGHBOURS, len(sensors)))[1])
    # Of sensors on one spot, any may come first. That one is then estimated from the rest.
    values = cube.series(quantity)[:, sensors[around]]
    own, others = values[..., 0], values[..., 1:]
    count = np.isfinite(others).sum(axis=2)
    known = np.isfinite(own) & (count > 0)
    errors = own[known] - np.nansum(others, axis=2)[known] / count[known]
    return float(errors @ errors / (own[known] @ own[known] + TINY))
