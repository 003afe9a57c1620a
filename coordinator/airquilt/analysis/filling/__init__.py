"""Estimates of the hours that a station missed. docs/gaps.md describes the method.

Near a station's own readings, a vector autoregression bridges the gap, and a small neural network corrects
it. The network learns from gaps that are cut on purpose, and also gives the interval. Far from them, a
regression on the neighbours takes over, which keeps a long gap's mean right.

At d hours from a reading, the estimate is (1 − s)·bridged + s·regressed, where s = 1 − 2^−(d / 120)².

Neighbourhoods keep the cost in proportion to hours times stations. The combination is our own, and each part's
module gives its formula or its source.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.ndimage import distance_transform_cdt
from scipy.spatial.distance import cdist

from airquilt.analysis.clusters import compact_groups
from airquilt.analysis.filling.features import describe_gaps, nearest_readings
from airquilt.analysis.filling.regression import Regression
from airquilt.analysis.filling.rehearsal import REHEARSALS, learn
from airquilt.analysis.filling.scale import Reals, RootScale
from airquilt.analysis.model import Bools, Cube, Estimate, Floats, Ints, NotEnoughData
from airquilt.analysis.stations import mappable
from airquilt_agent.protocol.errors import InputError

FEWEST_HOURS = 48
HOME_STATIONS, NEIGHBOURHOOD = 36, 48  # So many are filled together, with the help of the next nearest.
CORRECTED_HOURS = 32  # Few longer gaps can be rehearsed, so the correction fades for those.
MEMORY_HOURS = 120  # This far from a station's own readings, the regression has half the say.


def fill(cube: Cube, quantity: str, *, progress: Callable[[float], None] = lambda _: None) -> Estimate:
    """Every hour of `quantity` with a 90% interval, each as (time, site). A measured value stays as it is.

    A site that never measured the quantity stays NaN. `progress` hears the share of the work that is done.
    """
    if not mappable(quantity):
        raise InputError(f"gaps in {quantity} cannot be filled, since its values do not average")
    series = cube.series(quantity)
    filled = Estimate(series.copy(), series.copy(), series.copy())
    live = np.flatnonzero(np.isfinite(series).any(axis=0))
    if np.isfinite(series).any(axis=1).sum() < FEWEST_HOURS:
        raise NotEnoughData(f"waiting for {FEWEST_HOURS} hours of {quantity}, to learn how it moves")
    if np.isfinite(series[:, live]).all():
        return filled
    regression = Regression(quantity, series[:, live], cube.sites.select(live))
    scale, values = regression.scale, regression.values
    groups = list(_neighbourhoods(regression.points))
    learning = REHEARSALS[1] / (REHEARSALS[1] + len(groups))
    network = learn(values, [members for members, _ in groups], scale, lambda done: progress(learning * done))
    for number, (members, homes) in enumerate(groups):
        progress(learning + (1 - learning) * number / len(groups))
        gaps = np.isnan(values[:, members]) & (np.arange(len(members)) < homes)
        if not gaps.any():
            continue
        features = describe_gaps(values[:, members], gaps)
        bands = np.zeros((3, *gaps.shape), np.float32)
        last, following = nearest_readings(np.isfinite(values[:, members]))
        errors = network.predict(features)
        fading = 1 - 1 / (1 + ((following - last)[gaps] / CORRECTED_HOURS) ** 4)
        bands[:, gaps] = features[:, 0] + errors - fading * errors[0]
        for column in np.flatnonzero(gaps.any(axis=0)):
            station, missing = members[column], gaps[:, column]
            joined = _with_regression(bands[:, :, column], regression.predict(station), missing, scale)
            for band, part in zip(filled, joined, strict=True):
                band[missing, live[station]] = part[missing]
    return filled


def _neighbourhoods(points: Floats) -> Iterator[tuple[Ints, int]]:
    """Yield some stations followed by their helpers, and how many the former are."""
    most = NEIGHBOURHOOD if len(points) <= NEIGHBOURHOOD else HOME_STATIONS
    for home in compact_groups(points, np.arange(len(points)), most):
        away = cdist(points[home], points).min(axis=0)
        away[home] = -1
        yield np.argsort(away, kind="stable")[:NEIGHBOURHOOD], len(home)


def _with_regression(bands: Reals, regressed: Floats, missing: Bools, scale: RootScale) -> Floats:
    """Hand one station's (3, time) standardised bands over to the regression, deep inside a gap."""
    away_hours = np.asarray(distance_transform_cdt(missing))
    share = np.where(np.isfinite(regressed), 1 - np.exp2(-np.square(away_hours / MEMORY_HOURS)), 0)
    return scale.restore(bands + share * np.nan_to_num(scale.standardise(regressed) - bands[0]))
