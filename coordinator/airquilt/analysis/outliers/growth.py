"""The hours from which a network that has grown can learn what is usual."""

import numpy as np

from airquilt.analysis.model import Cube


def since_growth(cube: Cube) -> Cube:
    """From the first hour with half as many readings as the fullest.

    A few stations with a longer record would otherwise set the limits, and every hour of the rest would pass them.
    """
    readings = np.isfinite(cube.values).sum(axis=(1, 2))
    start = int((2 * readings >= readings.max()).argmax())
    return cube.select(hours=slice(start, None)) if start else cube
