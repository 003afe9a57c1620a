"""How a period's map errs at many places together, by conditional simulation.

Neighbouring cells share a part of their error, and the rest averages out over a district. To tell the parts apart,
fields are drawn from kernels that suit the stations' values, each is kriged from its own values at the stations, and
the misses are kept. Fields are sums of random waves (Rahimi and Recht, 2007), so the cost is linear in the places.
"""

import numpy as np
from scipy.special import ndtri, softmax

from airquilt.analysis.clusters import nearest_cluster
from airquilt.analysis.kriging.components import plausible_kernels
from airquilt.analysis.kriging.kernel import BY_RANGE, LINEAR, RANGES, Frame, Points
from airquilt.analysis.kriging.solving import Ensemble, Surface
from airquilt.analysis.model import Floats, Ints, Sites

DRAWS = 390  # The 20th from each end is then exactly at 5% and at 95%.
WAVES = 64  # For each range.
MOST_STATIONS = 200  # Leaving some out makes the errors more alike, and so errs towards wide intervals.


def error_draws(places: Sites, values: Floats, measured: Ints) -> Floats:
    """Standard normal errors as (draw, place), for a map of `values` that has stations at the `measured` places."""
    chance, errors = np.random.default_rng(0), np.empty((DRAWS, len(places)))
    cluster = nearest_cluster(places.select(measured), places)
    for number in np.unique(cluster):
        own = chance.permutation(measured[cluster[measured] == number])[:MOST_STATIONS]
        frame = Frame(stations := places.select(own))
        around = frame.points(places.select(cluster == number))
        errors[:, cluster == number] = _misses(frame.points(stations), values[own], around, chance)
    # The map's own intervals give each place's error its size, so only the order of the draws is kept.
    scores = ndtri((np.arange(DRAWS)[:, None] + 0.5) / DRAWS)
    np.put_along_axis(errors, errors.argsort(axis=0), scores, axis=0)
    return errors


def _misses(stations: Points, values: Floats, places: Points, chance: np.random.Generator) -> Floats:
    kernels = plausible_kernels(stations, np.ones(len(values)))
    ensemble = Ensemble(kernels, stations, (values - values.mean())[None])
    chosen = chance.choice(len(kernels.weights), DRAWS, p=softmax(ensemble.log_likelihood[0]))
    weights, nugget = kernels.weights[chosen], kernels.nugget[chosen, :1]
    # 1 / (1 + 2·d² / r²) is a mixture of Gaussian kernels, whose squared wavenumber is exponentially distributed.
    wavenumbers = np.sqrt(4 * chance.exponential(size=(len(RANGES), WAVES))) / RANGES[:, None]
    frequencies = wavenumbers.ravel() * chance.normal(size=(3, wavenumbers.size))
    of_waves = (weights[:, BY_RANGE] / WAVES).repeat(WAVES, axis=1)
    variances = np.hstack([of_waves, of_waves, weights[:, LINEAR]])
    amplitudes = np.sqrt(variances) * chance.normal(size=variances.shape)

    def field(at: Points) -> Floats:
        phases = at.position @ frequencies
        smooth = amplitudes @ np.hstack([np.cos(phases), np.sin(phases), at.linear]).T
        return np.asarray(smooth + np.sqrt(nugget) * chance.normal(size=smooth.shape))

    readings, solution = field(stations), ensemble.solution
    dual = np.array([row @ solution.precision[kernel] for row, kernel in zip(readings, chosen, strict=True)])
    kriged = Surface(
        weights[:, BY_RANGE, None] * dual[:, None],
        weights[:, LINEAR] * (dual @ stations.linear),
        np.vecdot(readings, solution.mean_weights[chosen]),
    )
    return np.asarray(
        (field(places) - kriged.at(stations, places)) * np.sqrt(ensemble.scale[0, chosen, None])
    )
