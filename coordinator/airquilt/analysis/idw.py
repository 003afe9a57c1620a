"""Inverse-distance weighting, the baseline that every other method is measured against."""

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Cube, Estimate, Floats, Sites

NEAREST_KM = 0.01  # Closer than this counts as this close, so that coincident stations share the weight.
REFERENCE_WEIGHT = 4.0
BLOCK_PAIRS = 2_000_000  # Place-station weights held at once.
CALIBRATION_STATIONS = 200


def estimate(cube: Cube, quantity: str, at: Sites, *, first_hour: int = 0) -> Estimate:
    """Σ w·reading / Σ w, with w = 1 / distance² (Shepard, 1968), at a cost of O(hours·places·stations).

    The interval is the 90% quantile of leave-one-out errors.
    """
    series = cube.series(quantity)
    step = max(1, BLOCK_PAIRS // len(cube.sites))
    blocks = (at.select(slice(start, start + step)) for start in range(0, len(at), step))
    mean = np.hstack([_weighted_mean(series[first_hour:], _weights(cube.sites, block)) for block in blocks])
    half_width = _half_width(series, cube.sites)
    return Estimate(mean, mean - half_width, mean + half_width)


def _weights(stations: Sites, at: Sites) -> Floats:
    """As (station, place)."""
    trust = np.where(stations.reference, REFERENCE_WEIGHT, 1.0)
    weights: Floats = trust[:, None] / np.maximum(distances_km(stations, at), NEAREST_KM) ** 2
    return weights


def _weighted_mean(series: Floats, weights: Floats) -> Floats:
    return ratio(np.nan_to_num(series) @ weights, np.isfinite(series) @ weights)


def _half_width(series: Floats, stations: Sites) -> float:
    left_out = np.arange(0, len(stations), 1 + len(stations) // CALIBRATION_STATIONS)
    weights = _weights(stations, stations.select(left_out))
    weights[left_out, np.arange(len(left_out))] = 0
    errors = np.abs(_weighted_mean(series, weights) - series[:, left_out])
    # With one station at a time, its own changes are the only hint of how much the air varies.
    if np.isnan(errors).all():
        errors = np.abs(series - np.nanmean(series))
    return float(np.nanquantile(errors, 0.9))
