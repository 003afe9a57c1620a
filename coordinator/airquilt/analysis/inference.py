"""Values where there is no sensor: the checks that every method shares, and the choice of method."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from airquilt.analysis import aqinf, idw, kriging
from airquilt.analysis.clusters import clusters, nearest_cluster
from airquilt.analysis.geometry import points_km
from airquilt.analysis.learned import Learned
from airquilt.analysis.local import Surroundings, half_distance_km
from airquilt.analysis.model import Bools, Cube, Estimate, Sites, joined
from airquilt.analysis.stations import stations_of, usable, valid_range
from airquilt_agent.protocol.errors import InputError

REACH_KM = (3.0, 25.0)  # The least and the most that a map reaches from a station by default.

METHODS: dict[str, Callable[..., Estimate]] = {
    "kriging": kriging.estimate,
    "aqinf": partial(aqinf.estimate, fit="entropy"),
    "aqinf-cv": partial(aqinf.estimate, fit="cross-validation"),
    "idw": idw.estimate,
}


def infer(
    cube: Cube,
    quantity: str,
    at: Sites,
    *,
    method: str = "kriging",
    since: np.datetime64 | str | None = None,
    unconfirmed: Bools | None = None,
    smooth: bool = False,
    half_km: float | None = None,
    learned: Learned | None = None,
) -> Estimate:
    """Estimate `quantity` with a 90% interval, each as (hour from `since`, site of `at`).

    The whole cube is used for fitting, but for the values marked `unconfirmed`, which show only around their
    own sites. An hour is finite if any outdoor, located site has a sound reading in it, and NaN otherwise.
    Clusters of stations are each mapped by themselves, and one with only unconfirmed readings is mapped from those.
    A place without a position counts as far from every station.
    With `smooth`, kriging does not meet each sound reading at its own site.
    `half_km` is `fitted_half_km`, for a caller that has it already. Kriging keeps its fits in `learned`.
    """
    if method not in METHODS:
        raise InputError(f"there is no inference method '{method}'; choose from {', '.join(METHODS)}")
    cube = with_features_of(at, cube)
    sound, first_hour = cube if unconfirmed is None else _sound(cube, unconfirmed), cube.hour(since)
    stations = stations_of(cube, quantity)
    half_km = half_km or fitted_half_km(sound, quantity)
    at = _located(at, stations.sites)
    estimator = partial(kriging.estimate, learned=learned) if method == "kriging" else METHODS[method]
    smooth = smooth or method != "kriging"  # The other methods do not smooth their own stations away.
    if len(clusters(stations.sites)) == 1:
        return _infer_in_cluster(cube, sound, quantity, at, estimator, first_hour, smooth, half_km)
    of_site = nearest_cluster(stations.sites, _located(cube.sites, stations.sites))
    of_place, bands = (
        nearest_cluster(stations.sites, at),
        np.empty((3, len(cube.times) - first_hour, len(at))),
    )
    for number in np.unique(of_place):
        own, own_sound = (each.select(sites=of_site == number) for each in (cube, sound))
        # However clean another town is, it says nothing against what all of this one's sensors read.
        doubted = np.isnan(own_sound.series(quantity)[:, usable(own, quantity)]).all(axis=1)
        own_sound.values = np.where(np.reshape(doubted, (-1, 1, 1)), own.values, own_sound.values)
        bands[..., of_place == number] = _infer_in_cluster(
            own, own_sound, quantity, at.select(of_place == number), estimator, first_hour, smooth, half_km
        )
    return Estimate(*bands)


def with_features_of(at: Sites, cube: Cube) -> Cube:
    """The cube without the features that no place has, since those would narrow intervals that they cannot help."""
    known, sites = {name for name, column in at.features.items() if np.isfinite(column).any()}, cube.sites
    if known.issuperset(sites.features):
        return cube
    features = {name: column for name, column in sites.features.items() if name in known}
    sites = Sites(sites.ids, sites.lat, sites.lon, features, reference=sites.reference, indoor=sites.indoor)
    return Cube(cube.times, cube.quantities, sites, cube.values)


def fitted_half_km(sound: Cube, quantity: str) -> float:
    """The distance at which half of a sensor's excess is left, as this cube of sound readings shows it."""
    stations = usable(sound, quantity)
    return half_distance_km(sound.series(quantity)[:, stations], sound.sites.select(stations))


def _infer_in_cluster(
    cube: Cube,
    sound: Cube,
    quantity: str,
    at: Sites,
    estimator: Callable[..., Estimate],
    first_hour: int,
    smooth: bool,
    half_km: float,
) -> Estimate:
    stations = stations_of(sound, quantity)
    silent = np.isnan(stations.series(quantity)[first_hour:]).all(axis=1)
    if silent.all() or not len(at):
        return Estimate(*np.full((3, silent.size, len(at)), np.nan))
    readings = cube.series(quantity)[first_hour:]
    if smooth:
        readings = np.where(np.isnan(sound.series(quantity)[first_hour:]), readings, np.nan)
    anchors = np.flatnonzero(usable(cube, quantity) & np.isfinite(readings).any(axis=0))
    near = Surroundings(cube.sites.select(anchors), at, half_km)
    anchors = anchors[near.stations]
    bands = estimator(
        stations,
        quantity,
        joined([at, cube.sites.select(anchors).with_only(at.features)]),
        first_hour=first_hour,
    )
    estimate = Estimate(*(band[:, : len(at)] for band in bands))
    near.add_back(estimate, readings[:, anchors], Estimate(*(band[:, len(at) :] for band in bands)))
    for part in estimate:
        np.clip(part, *valid_range(quantity), out=part)
        part[silent] = np.nan
    return estimate


def _sound(cube: Cube, unconfirmed: Bools) -> Cube:
    if np.shape(unconfirmed) != cube.values.shape:
        raise InputError(
            f"unconfirmed has shape {np.shape(unconfirmed)}; give the whole cube's, {cube.values.shape}"
        )
    return Cube(cube.times, cube.quantities, cube.sites, np.where(unconfirmed, np.nan, cube.values))


def _located(at: Sites, stations: Sites) -> Sites:
    """`at`, with each place that lacks a position put on the far side of the globe."""
    if at.located.all():
        return at
    lat = np.where(at.located, at.lat, -stations.lat[0])
    lon = np.where(at.located, at.lon, stations.lon[0] % 360 - 180)
    return Sites(at.ids, lat, lon, at.features)


def within_reach(
    cube: Cube, quantity: str, at: Sites, *, recent_hours: int = 24, reach_km: float | None = None
) -> Bools:
    """Which places of `at` are near a station that reported in the cube's last `recent_hours`.

    By default the reach is three times the usual distance between neighbouring stations, within REACH_KM.
    """
    recent = np.isfinite(cube.series(quantity)[-recent_hours:]).any(axis=0)
    sites = cube.sites.select(usable(cube, quantity) & recent)
    near = np.zeros(len(at), dtype=bool)
    if not len(sites):
        return near
    tree = scipy.spatial.KDTree(np.unique(points_km(sites.lat, sites.lon).round(2), axis=0))
    if reach_km is None:
        spacing = np.median(tree.query(tree.data, k=[2])[0]) if tree.n > 1 else 0.0
        reach_km = float(np.clip(3 * spacing, *REACH_KM))
    near[at.located] = tree.query(points_km(at.lat, at.lon)[at.located])[0] <= reach_km
    return near
