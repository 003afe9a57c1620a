"""Kriging, the default map."""

import numpy as np

from airquilt.analysis import idw
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Cube, Estimate, Sites


def estimate(cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0) -> Estimate:
    """Ordinary kriging with an exponential kernel; gaps and intervals come from distance weighting."""
    series = cube.series(quantity)[first_hour:]
    series = np.where(
        np.isnan(series), idw.estimate(cube, quantity, cube.sites, first_hour=first_hour).mean, series
    )
    apart = distances_km(cube.sites, cube.sites)
    range_km = max(np.median(apart), 1.0)
    kernel = np.exp(-apart / range_km) + 1e4 + np.diag(np.where(cube.sites.reference, 0.05, 0.2))
    mean = series @ np.linalg.solve(kernel, np.exp(-distances_km(cube.sites, at) / range_km) + 1e4)
    rough = idw.estimate(cube, quantity, at, first_hour=first_hour)
    return Estimate(mean, mean + rough.low - rough.mean, mean + rough.high - rough.mean)
