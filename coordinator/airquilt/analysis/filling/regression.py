"""Long gaps: each station as a ridge regression on its neighbours, shrunk towards a fixed ratio to them.

With full shrinkage this is the annualisation of the UK's local air quality guidance (LAQM TG16).
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from airquilt.analysis.filling.scale import RootScale
from airquilt.analysis.model import Bools, Floats, Ints, Sites

DONORS = 20
DONOR_COVER = 0.7  # A donor has this share of a station's hours and of its gaps, or of what the best one has.
CANDIDATES = 3 * DONORS
RIDGE = 0.15  # As a share of the variance between the donors.
RIDGE_HOURS = 50  # A record this short doubles the ridge, and more.
SWEEPS = 6
PRIOR_DRIFT = 0.06  # How far a station's root is taken to drift from its neighbours', before donors tell.
PRIOR_DONORS = 2
LEAST_SEEN = 0.9  # A mean is estimated only if some station measured in this share of the hours.


class MeanEstimate(NamedTuple):
    """The mean of all hours, measured or not, with a 90% interval."""

    mean: float
    low: float
    high: float


class _Fit(NamedTuple):
    """`drifts` are the errors in the gaps' mean that the donors would have, if each had these gaps."""

    values: Floats
    drifts: Floats


class Regression:
    """Every station of (time, station) `series` must have a reading."""

    def __init__(self, quantity: str, series: Floats, sites: Sites) -> None:
        self.series, self.scale = series, RootScale(quantity, series)
        self.values = self.scale.standardise(series)
        # Sites without a position stand together.
        self.points = np.nan_to_num(sites.km)
        self._outdoor = ~sites.indoor
        self._present = np.ascontiguousarray(np.isfinite(series).T)
        self._packed = np.packbits(self._present, axis=1)
        self._seen = self._present[self._outdoor].any(axis=0)
        self._whole = np.ascontiguousarray(self._completed().T)

    def _completed(self) -> Floats:
        """With each gap as the hour's level and the station's offset, or factor, so that it can be a donor."""
        present = np.isfinite(self.values)
        known = np.where(present, np.log(self.values) if self.scale.skewed else self.values, 0)
        weights, offsets = present.astype(np.float32), np.zeros(present.shape[1], np.float32)
        voters = (self._outdoor | ~self._outdoor.any()).astype(np.float32)
        by_hour, by_station, counts = known @ voters, known.sum(axis=0), weights @ voters
        for _ in range(SWEEPS):
            level = (by_hour - weights @ (offsets * voters)) / np.maximum(counts, 1)
            offsets = (by_station - level @ weights) / weights.sum(axis=0)
        level = np.interp(np.arange(len(level)), np.flatnonzero(counts), level[counts > 0]).astype(np.float32)
        usual = np.outer(np.exp(level), np.exp(offsets)) if self.scale.skewed else level[:, None] + offsets
        return np.where(present, self.values, usual)

    def _donors(self, station: int) -> Ints:
        away = cdist(self.points[[station]], self.points)[0]
        away[station] = away[~self._outdoor] = np.inf
        furthest = np.partition(away, last := min(CANDIDATES, len(away)) - 1)[last]
        near = np.flatnonzero((away <= furthest) & np.isfinite(away))
        near = near[np.argsort(away[near], kind="stable")][:CANDIDATES]
        own, others = self._packed[station], self._packed[near]
        shared, extra = (np.bitwise_count(others & hours).sum(axis=1) for hours in (own, ~own))
        cover = np.minimum(shared / shared.max(initial=1), extra / extra.max(initial=1))
        return np.asarray(near[(cover > 0) & (cover >= DONOR_COVER * cover.max(initial=0))][:DONORS])

    def _fit(self, station: int) -> _Fit | None:
        donors, measured = self._donors(station), self._present[station]
        if not len(donors) or measured.all():
            return None
        weights = measured.astype(np.float32) / measured.sum(dtype=np.float32)
        table = self._whole[[*donors, station]]
        means = table @ weights
        table -= means[:, None]
        if self.scale.skewed:
            table /= means[:, None]
        known = table.compress(measured, axis=1)
        covariance = (known @ known.T).astype(np.float64) / known.shape[1]
        between = covariance[:-1, :-1]
        ridge = (RIDGE + RIDGE_HOURS / known.shape[1]) * (between.diagonal().mean() - between.mean()) + 1e-4
        inverse = np.linalg.inv(between + ridge * np.eye(len(donors)))
        slopes = inverse @ (covariance[:-1, -1] + ridge / len(donors))
        fitted = slopes.astype(np.float32) @ table[:-1] * (means[-1] if self.scale.skewed else 1) + means[-1]
        values = self.scale.restore(fitted)
        own, ours = self.series[measured, station].clip(*self.scale.limits).mean(), values[measured].mean()
        if self.scale.skewed and ours > 0:  # The square of a mean root falls short of the mean.
            values *= own / ours
        return _Fit(values, _drifts(inverse, ridge, _mean_over(table[:-1], ~measured)))

    def predict(self, station: int) -> Floats:
        """All of a station's hours from its neighbours alone. They are NaN if none measured when it did not."""
        fit = self._fit(station)
        return np.full(len(self.series), np.nan) if fit is None else fit.values

    def mean(self, station: int, in_use: Floats | None = None) -> MeanEstimate | None:
        """`in_use` has the station's hours with those that count, but were not to be fitted to."""
        own = self.series[:, station] if in_use is None else in_use
        measured = np.isfinite(own)
        if (self._seen | measured).mean() < LEAST_SEEN or (fit := self._fit(station)) is None:
            return None
        filled = np.where(measured, own, fit.values)
        freedom = len(fit.drifts) + PRIOR_DONORS
        drift = np.sqrt((fit.drifts @ fit.drifts + PRIOR_DONORS * PRIOR_DRIFT**2) / freedom)
        reach, gaps = stdtrit(freedom, 0.95) * drift, ~measured
        if self.scale.skewed:
            ends = np.expm1(2 * reach * np.array([-1, 1])) * filled[gaps].mean()
        else:
            ends = reach * np.array([-1, 1]) * self.scale.unit
        return MeanEstimate(float(filled.mean()), *(filled.mean() + ends * gaps.mean()).tolist())


def _mean_over(table: Floats, hours: Bools) -> Floats:
    return np.asarray(table @ hours.astype(np.float32) / hours.sum())


def _drifts(inverse: Floats, ridge: float, shifts: Floats) -> Floats:
    """Regress each donor on the rest, all from one inverse, and return what each one's shift is missed by."""
    if (count := len(shifts)) < 2:
        return np.zeros(0)
    diagonal, pulled = inverse.diagonal(), inverse @ shifts
    sums = inverse.sum(axis=1)
    prior = ridge / (count - 1) * (sums @ shifts - sums * pulled / diagonal)
    return np.asarray(pulled / diagonal - prior)
