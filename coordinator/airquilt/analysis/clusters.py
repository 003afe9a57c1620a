"""Stations fall into clusters, such as separate towns, that are mapped and planned apart."""

import math

import numpy as np
import scipy

from airquilt.analysis.model import Floats, Ints, Sites

FEWEST_STATIONS = 3  # Fewer span no area, so they count with the nearest cluster.
LEAST_GAP_KM = 25.0  # No map reaches further than this from a station.
GAP_SPACINGS = 6.0  # In a sparse network, a gap must also be this many times the distance between neighbours.
SPOT_KM = 2.0  # Stations are gathered into spots of this size, which bounds the pairs to look at.


def gap_km(stations: Sites) -> float:
    """Return the distance without a station that parts two clusters of these located stations."""
    return _gap_km(_spots(stations)[0])


def clusters(stations: Sites) -> list[Ints]:
    """Return the indices of each cluster of located stations, by single linkage. The largest comes first."""
    everyone = [np.arange(len(stations))]
    if len(stations) < 2 * FEWEST_STATIONS:
        return everyone
    spots, spot_of = _spots(stations)
    tree = scipy.spatial.KDTree(spots)
    links = tree.sparse_distance_matrix(tree, _gap_km(spots), output_type="coo_matrix")
    group = scipy.sparse.csgraph.connected_components(links, directed=False)[1][spot_of]
    large = np.bincount(group)[group] >= FEWEST_STATIONS
    if len(np.unique(group[large])) < 2:
        return everyone
    km = spots[spot_of]
    group = group[large][scipy.spatial.KDTree(km[large]).query(km)[1]]
    return sorted((np.flatnonzero(group == each) for each in np.unique(group)), key=len, reverse=True)


def nearest_cluster(stations: Sites, places: Sites) -> Ints:
    """Return the number in `clusters(stations)` of the cluster nearest to each located place."""
    found = clusters(stations)
    if len(found) == 1:
        return np.zeros(len(places), dtype=np.int64)
    number = np.repeat(np.arange(len(found)), list(map(len, found)))
    tree = scipy.spatial.KDTree(stations.km[np.concatenate(found)])
    return np.asarray(number[tree.query(places.km)[1]])


def compact_groups(km: Floats, rows: Ints, most: int) -> list[Ints]:
    """Cut the points `km[rows]` across their longest side until no group has more than `most`."""
    groups = math.ceil(len(rows) / most)
    if groups <= 1:
        return [rows]
    rows = rows[np.argsort(km[rows, np.ptp(km[rows], axis=0).argmax()], kind="stable")]
    cut = len(rows) * (groups // 2) // groups
    return compact_groups(km, rows[:cut], most) + compact_groups(km, rows[cut:], most)


def _spots(stations: Sites) -> tuple[Floats, Ints]:
    cells = np.round(stations.km / SPOT_KM)
    spots, spot_of = np.unique(cells, axis=0, return_inverse=True)
    return spots * SPOT_KM, spot_of


def _gap_km(spots: Floats) -> float:
    if len(spots) < 2 * FEWEST_STATIONS:
        return LEAST_GAP_KM
    spacing = scipy.spatial.KDTree(spots).query(spots, [2])[0]
    return max(LEAST_GAP_KM, GAP_SPACINGS * float(np.quantile(spacing, 0.75, method="lower")))
