"""The two layers of a map: what sets each place apart for weeks, and what each hour adds."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri, softmax

from airquilt.analysis.kriging.kernel import (
    BEARINGS,
    BY_FEATURE,
    BY_RANGE,
    BY_SLOPE,
    RANGES,
    Kernel,
    Points,
    part_weights,
)
from airquilt.analysis.kriging.solving import (
    REFERENCE_NOISE,
    TINY,
    Ensemble,
    Surface,
    fill_gaps,
    fit_kernel,
    scatter_of,
    solve,
)
from airquilt.analysis.model import Bools, Floats

# The lasting layer's kernels are drawn evenly between these logarithms.
LOG_RANGE, LOG_SLOPE, LOG_FEATURE, LOG_NOISE = (-1.75, 1.0), (-4.5, 0.3), (-1.5, 1.0), (-3.5, 1.25)
FEATURES_IN_USE = 2.1  # How many a kernel uses on average: few features matter, and nobody knows which.
SETTLED_HOURS = 24  # An offset known from this few readings is twice as noisy.

HOURLY_KERNELS = 32
HOURLY_SPREAD = 1.25  # Their weights scatter around the fitted ones by this much, as a logarithm.
MEMORY_HOURS = 2.5  # Hours this near share their evidence on which kernel holds.

ODD_OFFSET, ODD_READING = 2.5, 2.0  # Standard deviations from what the other stations suggest.


class Layer(NamedTuple):
    """`errors` are leave-one-out, as (hour, station). `kernel` is the typical one, in the values' unit."""

    surface: Surface
    errors: Floats
    kernel: Kernel


@cache
def _draws(count: int, dimensions: int) -> Floats:
    """A fixed Latin hypercube in (0, 1), as (count, dimensions), so that a map can be repeated."""
    steps = np.tile((np.arange(count)[:, None] + 0.5) / count, dimensions)
    return np.random.default_rng(0).permuted(steps, axis=0)


def smoothed(values: Floats, hours: float) -> Floats:
    return np.asarray(gaussian_filter1d(values, hours, axis=0))


def lasting_layer(offsets: Floats, readings: Floats, stations: Points, trusted: Bools) -> Layer:
    """Krige each station's offset, known from so many `readings`.

    One number for each station is too little to fit a kernel to, so many are drawn and averaged.
    """
    noisiness = np.where(trusted, REFERENCE_NOISE, 1) * (1 + SETTLED_HOURS / readings)
    kernels = _plausible_kernels(stations, noisiness / np.median(noisiness))
    first = Ensemble(kernels, stations, offsets[None])
    # A station that the others cannot explain is more likely miscalibrated than a sign of its district.
    sharpness = first.solution.sharpness
    oddness = first.pull[:, 0] ** 2 / (sharpness * first.scale.T * ODD_OFFSET**2)
    excused = ~trusted * (len(offsets) > 1) * np.maximum(oddness - 1, 0) / sharpness
    ensemble = Ensemble(Kernel(kernels.weights, kernels.noise + excused), stations, offsets[None])
    shares = softmax(ensemble.log_likelihood, axis=1)
    typical = Kernel(*((shares * ensemble.scale)[0] @ each for each in ensemble.kernels))
    return Layer(ensemble.surface(shares), ensemble.left_out_errors(shares), typical)


def _plausible_kernels(stations: Points, noisiness: Floats) -> Kernel:
    # More stations cost more for each kernel, and leave less to the choice among them.
    count = 256 if len(noisiness) <= 32 else 128 if len(noisiness) <= 64 else 32
    features = stations.linear.shape[1] - len(BEARINGS)
    draws = _draws(count, 2 + len(BEARINGS) + 2 * features)
    reach, noise, slope, size, chance = np.hsplit(draws, np.cumsum([1, 1, len(BEARINGS), features]))
    weights = np.empty((count, stations.parts))
    weights[:, BY_RANGE] = softmax(-1.4 * (np.log(RANGES) - np.interp(reach, (0, 1), LOG_RANGE)) ** 2, axis=1)
    weights[:, BY_SLOPE] = np.exp(np.interp(slope, (0, 1), LOG_SLOPE))
    in_use = chance < FEATURES_IN_USE / max(features, 3)
    weights[:, BY_FEATURE] = in_use * np.exp(np.interp(size, (0, 1), LOG_FEATURE))
    return Kernel(weights, np.exp(np.interp(noise, (0, 1), LOG_NOISE)) * noisiness)


def hourly_layer(residuals: Floats, stations: Points, trusted: Bools) -> tuple[Layer, Floats]:
    """Krige (hour, station) residuals with gaps. Also gives each gap's variance, which is 0 for a reading.

    One kernel is fitted over all hours, and each hour blends the variants of it that suit the time.
    """
    guess = part_weights(stations, ranges=1 / len(RANGES), slopes=0.1, features=0.05)
    kernel = fit_kernel(scatter_of(residuals), stations, trusted, guess)
    solution = solve(kernel.among(stations))
    filled, doubt = fill_gaps(residuals, solution.precision)

    surprise = filled @ solution.precision / np.sqrt(solution.sharpness)
    limit = ODD_READING * np.sqrt(np.vecdot(surprise, surprise) / np.isfinite(residuals).sum(axis=1))[:, None]
    spikes = ~trusted * (surprise - surprise.clip(-limit, limit)) / np.sqrt(solution.sharpness) / 2

    factors = np.exp(HOURLY_SPREAD * ndtri(_draws(HOURLY_KERNELS, 1 + stations.parts)))
    variants = Kernel(kernel.weights * factors[:, 1:], kernel.noise * factors[:, :1])
    ensemble = Ensemble(variants, stations, filled - spikes)
    shares = softmax(smoothed(ensemble.log_likelihood, MEMORY_HOURS), axis=1)
    layer = Layer(ensemble.surface(shares), ensemble.left_out_errors(shares) + spikes, kernel)
    return _with_adjacent_hours(layer, residuals), doubt


def _with_adjacent_hours(layer: Layer, residuals: Floats) -> Layer:
    """Air takes time to travel, so mix in the hours either side as far as that cuts the left-out errors."""
    estimates = np.nan_to_num(residuals - layer.errors)
    change = (smoothed(estimates, 1) - estimates) * np.isfinite(residuals)
    share = np.clip(np.vdot(change, layer.errors) / (np.vdot(change, change) + TINY), 0, 1)
    surface = Surface(*(part + share * (smoothed(part, 1) - part) for part in layer.surface))
    return Layer(surface, layer.errors - share * change, layer.kernel)
