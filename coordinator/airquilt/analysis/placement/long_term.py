"""Long-term means at the stations, and their estimates elsewhere."""

import numpy as np

from airquilt.analysis.clusters import clusters
from airquilt.analysis.inference import infer
from airquilt.analysis.kriging.decomposition import Scale, decompose
from airquilt.analysis.model import Cube, Estimate, Floats, Sites
from airquilt.analysis.stations import usable


def station_means(cube: Cube, quantity: str) -> Floats:
    """Return each site's mean over all the cube's hours, or NaN if it has no reading.

    A gap is filled from the hour's level and the site's offset, so that a site that began in winter is not
    taken for a polluted one.
    """
    means, read = np.full(len(cube.sites), np.nan), np.flatnonzero(usable(cube, quantity))
    for cluster in clusters(cube.sites.select(read)) if len(read) else ():
        series = cube.series(quantity)[:, read[cluster]]
        series = series[np.isfinite(series).any(axis=1)]
        scale = Scale(quantity, series)
        level, growth, offsets, _ = decompose(scale.standardise(series), skewed=scale.skewed)
        expected = scale.restore(level[:, None] + np.outer(growth, offsets))
        means[read[cluster]] = np.where(np.isnan(series), expected, series).mean(axis=0)
    return means


def estimated_means(stations: Sites, means: Floats, quantity: str, at: Sites) -> Estimate:
    """Krige the stations' long-term means. Each band is (place,)."""
    cube = Cube(np.zeros(1, "datetime64[h]"), [quantity], stations, means[None, None])
    return Estimate(*(band[0] for band in infer(cube, quantity, at)))
