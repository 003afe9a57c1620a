"""Linear regressions, one per site, that borrow from a neighbourhood.

Observations enter only as moments: the sums of products of the columns (1, inputs..., value), as
(site, column, column). Pooling observations is adding their moments, so no series is ever copied.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from airquilt.analysis.entity_knn.series import Series
from airquilt.analysis.gaps import ratio
from airquilt.analysis.model import Floats, Times
from airquilt_agent.protocol.errors import InputError

YEAR = np.timedelta64(31_557_600, "s")
CLOCKS = ("global", "entity")
ROUNDING = 1e-11  # A variance this far below its column's mean square is an artefact of the sums.

Augmentation = Callable[[Floats, csr_array], Floats]


class Clock(NamedTuple):
    """When time starts for each site."""

    zeros: Times

    @classmethod
    def of(cls, series: Sequence[Series], name: str) -> "Clock":
        if name not in CLOCKS:
            raise InputError(f"there is no clock '{name}'; choose from {', '.join(CLOCKS)}")
        firsts = np.array([one.times[0] if len(one) else "NaT" for one in series], dtype="datetime64[s]")
        earliest = np.fmin.reduce(firsts)
        return cls(np.where(np.isnat(firsts) | (name == "global"), earliest, firsts))

    def inputs(self, site: int, times: Times, covariates: Floats) -> Floats:
        return np.column_stack([np.ones(len(times)), (times - self.zeros[site]) / YEAR, covariates])

    def moments(self, series: Sequence[Series], part: Callable[[int], slice]) -> Floats:
        """The moments of a part of each series. `part` picks it, given the series' length."""
        width = 3 + max(one.covariates.shape[1] for one in series if len(one))
        result = np.zeros((len(series), width, width))
        for site, one in enumerate(series):
            if len(one):
                rows = part(len(one))
                inputs = self.inputs(site, one.times[rows], one.covariates[rows])
                table = np.column_stack([inputs, one.values[rows]])
                result[site] = table.T @ table
        return result


def solve(moments: Floats) -> Floats:
    """Least squares as (site, intercept and slopes). An input that never varies gets no slope."""
    averages = moments / np.maximum(moments[:, :1, :1], 1)
    means = averages[:, 0, 1:]
    covariance = averages[:, 1:, 1:] - means[:, :, None] * means[:, None]
    variance, mean_square = (np.einsum("sii->si", both)[:, :-1] for both in (covariance, averages[:, 1:, 1:]))
    scale = np.where(variance > ROUNDING * mean_square, variance, np.inf) ** -0.5
    correlation = covariance[:, :-1, :-1] * scale[:, :, None] * scale[:, None]
    steadied = correlation + 1e-9 * np.eye(scale.shape[1])  # Inputs that copy each other share a slope.
    slopes = scale * np.linalg.solve(steadied, (covariance[:, :-1, -1] * scale)[..., None])[..., 0]
    return np.column_stack([means[:, -1] - (slopes * means[:, :-1]).sum(axis=1), slopes])


def pooled(own: Floats, links: csr_array) -> Floats:
    """Each site's entry of `own` (site, ...) plus those of its neighbours."""
    total: Floats = own + (links @ own.reshape(len(own), -1)).reshape(own.shape)
    return total


def augment_data(moments: Floats, links: csr_array) -> Floats:
    """One regression on the observations of a site and its neighbours together."""
    return solve(pooled(moments, links))


def augment_models(moments: Floats, links: csr_array) -> Floats:
    """The mean of the regressions of a site and its neighbours."""
    fitted = np.sign(moments[:, 0, :1])
    return pooled(solve(moments), links) / np.maximum(pooled(fitted, links), 1)


AUGMENTATIONS: dict[str, Augmentation] = {"data": augment_data, "model": augment_models}


def rmse(coefficients: Floats, moments: Floats) -> float:
    """The error of each site's regression on its own observations in `moments`, all sites together."""
    residual = np.column_stack([coefficients, -np.ones(len(coefficients))])
    squares = np.einsum("si,sij,sj->", residual, moments, residual)
    return float(np.sqrt(max(squares, 0) / moments[:, 0, 0].sum()))


def mean_values(moments: Floats) -> Floats:
    """Each site's mean, or NaN without observations."""
    return ratio(moments[:, 0, -1], moments[:, 0, 0])
