"""A map has two components: each place's persistent offset, and what each hour adds to it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri, softmax

from airquilt.analysis.kriging.kernel import (
    BEARINGS,
    BY_DRIFT,
    BY_FEATURE,
    BY_RANGE,
    RANGES,
    Kernel,
    Points,
    part_weights,
)
from airquilt.analysis.kriging.solving import (
    REFERENCE_NUGGET,
    TINY,
    Ensemble,
    Surface,
    fill_gaps,
    fit_kernel,
    scatter_matrix,
    solve,
)
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Bools, Floats

# The persistent component's kernels are drawn evenly between these logarithms.
LOG_RANGE, LOG_DRIFT, LOG_FEATURE, LOG_NUGGET = (-1.75, 1.0), (-4.5, 0.3), (-1.5, 1.0), (-3.5, 1.25)
FEATURES_IN_USE = 2.1  # How many a kernel uses on average: few features matter, and nobody knows which.
OFFSET_PRIOR_HOURS = 24  # An offset known from this few readings has twice the nugget.

HOURLY_KERNELS = 32
HOURLY_SPREAD = 1.25  # Their weights scatter around the fitted ones by this much, as a logarithm.
MEMORY_HOURS = 2.5  # Hours this near share their evidence on which kernel holds.

KEPT_KERNELS = 6  # Of each component, for later hours. In a large tile a few have nearly all of the weight.

OFFSET_Z_LIMIT, READING_Z_LIMIT = 2.5, 2.0  # Standard deviations from what the other stations suggest.


class Component(NamedTuple):
    """A component has a surface, leave-one-out `errors` as (hour, station), and its typical `kernel`."""

    surface: Surface
    errors: Floats
    kernel: Kernel


@cache
def _draws(count: int, dimensions: int) -> Floats:
    """Return a fixed Latin hypercube in (0, 1), as (count, dimensions), so that a map can be repeated."""
    steps = np.tile((np.arange(count)[:, None] + 0.5) / count, dimensions)
    return np.random.default_rng(0).permuted(steps, axis=0)


def smoothed(values: Floats, hours: float) -> Floats:
    return np.asarray(gaussian_filter1d(values, hours, axis=0))


def persistent_component(
    offsets: Floats, readings: Floats, stations: Points, reference: Bools, learned: Learned
) -> Component:
    """Krige the stations' offsets. `readings` counts the readings behind each offset.

    One number for each station is too little to fit a kernel to, so many are drawn and averaged.
    """
    kernels = learned.get("persistent") or _tolerant_kernels(offsets, readings, stations, reference)
    ensemble = Ensemble(kernels, stations, offsets[None])
    shares = softmax(ensemble.log_likelihood, axis=1)
    learned.keep("persistent", _weightiest(kernels, shares))
    typical = Kernel(*((shares * ensemble.scale)[0] @ each for each in ensemble.kernels))
    return Component(ensemble.surface(shares), ensemble.loo_errors(shares), typical)


def _weightiest(kernels: Kernel, shares: Floats) -> Kernel:
    best = np.argsort(-shares.sum(axis=0), kind="stable")[:KEPT_KERNELS]
    return Kernel(*(part[best] for part in kernels))


def _tolerant_kernels(offsets: Floats, readings: Floats, stations: Points, reference: Bools) -> Kernel:
    nugget_factors = np.where(reference, REFERENCE_NUGGET, 1) * (1 + OFFSET_PRIOR_HOURS / readings)
    kernels = plausible_kernels(stations, nugget_factors / np.median(nugget_factors))
    first = Ensemble(kernels, stations, offsets[None])
    # A station that the others cannot explain is more likely miscalibrated than a sign of its district.
    loo_precision = first.solution.loo_precision
    outlier_ratio = first.dual_weights[:, 0] ** 2 / (loo_precision * first.scale.T * OFFSET_Z_LIMIT**2)
    extra_nugget = ~reference * (len(offsets) > 1) * np.maximum(outlier_ratio - 1, 0) / loo_precision
    return Kernel(kernels.weights, kernels.nugget + extra_nugget)


def plausible_kernels(stations: Points, nugget_factors: Floats) -> Kernel:
    # More stations cost more for each kernel, and leave less to the choice among them.
    count = 256 if len(nugget_factors) <= 32 else 128 if len(nugget_factors) <= 64 else 32
    features = stations.linear.shape[1] - len(BEARINGS)
    draws = _draws(count, 2 + len(BEARINGS) + 2 * features)
    length, nugget, drift, size, chance = np.hsplit(draws, np.cumsum([1, 1, len(BEARINGS), features]))
    weights = np.empty((count, stations.parts))
    weights[:, BY_RANGE] = softmax(
        -1.4 * (np.log(RANGES) - np.interp(length, (0, 1), LOG_RANGE)) ** 2, axis=1
    )
    weights[:, BY_DRIFT] = np.exp(np.interp(drift, (0, 1), LOG_DRIFT))
    in_use = chance < FEATURES_IN_USE / max(features, 3)
    weights[:, BY_FEATURE] = in_use * np.exp(np.interp(size, (0, 1), LOG_FEATURE))
    return Kernel(weights, np.exp(np.interp(nugget, (0, 1), LOG_NUGGET)) * nugget_factors)


def hourly_component(
    residuals: Floats, stations: Points, reference: Bools, learned: Learned
) -> tuple[Component, Floats]:
    """Krige (hour, station) residuals with gaps. Also return the gap variance, which is 0 for a reading.

    One kernel is fitted over all hours, and each hour blends the variants of it that suit the time.
    """
    guess = part_weights(stations, ranges=1 / len(RANGES), drift=0.1, features=0.05)
    kernel = learned.once("hourly", lambda: fit_kernel(scatter_matrix(residuals), stations, reference, guess))
    solution = solve(kernel.among(stations))
    filled, gap_variance = fill_gaps(residuals, solution.precision)

    loo_z = filled @ solution.precision / np.sqrt(solution.loo_precision)
    limit = READING_Z_LIMIT * np.sqrt(np.vecdot(loo_z, loo_z) / np.isfinite(residuals).sum(axis=1))[:, None]
    spikes = ~reference * (loo_z - loo_z.clip(-limit, limit)) / np.sqrt(solution.loo_precision) / 2

    factors = np.exp(HOURLY_SPREAD * ndtri(_draws(HOURLY_KERNELS, 1 + stations.parts)))
    variants = Kernel(kernel.weights * factors[:, 1:], kernel.nugget * factors[:, :1])
    ensemble = Ensemble(learned.get("variants") or variants, stations, filled - spikes)
    shares = softmax(smoothed(ensemble.log_likelihood, MEMORY_HOURS), axis=1)
    learned.keep("variants", _weightiest(ensemble.kernels, shares))
    component = Component(ensemble.surface(shares), ensemble.loo_errors(shares) + spikes, kernel)
    return _with_adjacent_hours(component, residuals), gap_variance


def _with_adjacent_hours(component: Component, residuals: Floats) -> Component:
    """Air takes time to travel, so mix in the hours either side as far as that cuts the left-out errors."""
    estimates = np.nan_to_num(residuals - component.errors)
    change = (smoothed(estimates, 1) - estimates) * np.isfinite(residuals)
    share = np.clip(np.vdot(change, component.errors) / (np.vdot(change, change) + TINY), 0, 1)
    surface = Surface(*(part + share * (smoothed(part, 1) - part) for part in component.surface))
    return Component(surface, component.errors - share * change, component.kernel)
