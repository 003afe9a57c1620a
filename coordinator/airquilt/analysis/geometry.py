"""Distances on the globe, right at any latitude and across the date line."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from airquilt.analysis.model import Floats, Sites

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = float(np.radians(EARTH_RADIUS_KM))


def points_km(lat: "Floats", lon: "Floats") -> "Floats":
    """Positions in space as (place, 3). Within 500 km, chords match arcs to 0.03%."""
    phi, lam = np.radians(lat), np.radians(lon)
    directions: Floats = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], -1)
    return EARTH_RADIUS_KM * directions


def distances_km(a: "Sites", b: "Sites") -> "Floats":
    """Chord lengths as (site of a, site of b)."""
    from scipy.spatial.distance import cdist  # Short commands do without SciPy, which is slow to load.

    return np.asarray(cdist(a.km, b.km), np.float64)
