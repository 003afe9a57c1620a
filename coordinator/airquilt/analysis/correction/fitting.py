"""Fit one sensor model to the references, and judge the fit on references that it has not seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.correction.comparison import Comparison
from airquilt.analysis.correction.response import Response, Weather
from airquilt.analysis.correction.transfer import Transfer
from airquilt.analysis.gaps import mean_of, median
from airquilt.analysis.model import Floats

QUICK_HOURS, SLOW_HOURS = 1.0, 24.0
QUICK_PRIOR, SLOW_PRIOR = 0.1, 0.05  # In references that report in every hour.
MAX_DEPARTURE = 0.7  # The most that one reference's hour counts for, as a log ratio from the others'.
# How far a lone reference is taken to differ from sensors beside it and from those further off, as a share.
SPOT_AND_SITE_SPREAD, SPOT_AND_SITE_KM = (0.04, 0.2), (0.05, 0.5)
FOLDS = 5


@dataclass(frozen=True)
class NetworkFit:
    """A model's `response` over so many `hours`, and the share of it that the references' `agreement` bears out."""

    quantity: str
    response: Response
    agreement: float
    hours: int

    @property
    def gain(self) -> float:
        """The mean corrected value over the mean reading."""
        return 1 + self.agreement * (self.response.gain - 1)

    def transfer(self, compared: Comparison, weather: Weather) -> Transfer:
        """The hourly correction. It follows the references, and falls back on the response while they are silent."""
        response, share = self.response, self.agreement
        known = np.flatnonzero(np.isfinite(compared.knot))
        knot = np.interp(np.arange(len(compared.knot)), known, compared.knot[known])
        gain = np.exp(_log_gain(response, compared, weather))
        value = np.maximum(
            gain * (response(knot[:, None], weather)[:, 0] + response.floor) - response.floor, 0
        )
        slope = gain * response.line(weather)[1][:, 0]
        slope = np.where(knot > response.top, value / np.maximum(knot, response.top), slope)
        below = 1 + share * (slope - 1)
        above = np.maximum(np.minimum(below, self.gain), 1)
        return Transfer(knot, knot + share * (value - knot), below, above)


def fit_network(quantity: str, compared: Comparison, weather: Weather) -> NetworkFit:
    response = Response.fit(compared.seen, compared.reference, weather)
    return NetworkFit(quantity, response, _agreement(compared), compared.hours)


def _smoothed(values: Floats, weights: Floats, hours: float, prior: float) -> Floats:
    """A mean over nearby hours. It fades to 0 where they weigh less than `prior`."""
    total, weight = (
        scipy.ndimage.gaussian_filter1d(each, hours, axis=0, mode="constant")
        for each in (np.nan_to_num(values) * weights, np.isfinite(values) * weights)
    )
    return np.asarray(total / (weight + prior))


def _log_gain(response: Response, compared: Comparison, weather: Weather) -> Floats:
    """What the references say in each hour beyond the response, as when the kind of particle changes."""
    if not len(compared.columns):
        return np.zeros(len(compared.knot))
    ratio = np.log(
        (compared.reference + response.floor) / (response(compared.seen, weather) + response.floor)
    )
    # A station's lasting difference from the rest is taken out, so that its going silent moves nothing.
    lasting = np.nan_to_num(mean_of(ratio, axis=0))
    ratio -= lasting - lasting.mean()
    count = np.isfinite(ratio).sum(axis=1).astype(float)
    centre = np.where(count > 2, median(ratio, axis=-1), 0)[:, None]
    shared = mean_of(ratio.clip(centre - MAX_DEPARTURE, centre + MAX_DEPARTURE))
    slow = _smoothed(shared, count, SLOW_HOURS, SLOW_PRIOR)
    return slow + _smoothed(shared - slow, count, QUICK_HOURS, QUICK_PRIOR)


def _agreement(compared: Comparison) -> float:
    """The share of the gap between references and sensors that is not down to where the references stand.

    One station beside a busy road is no proof that the sensors read low. This is James and Stein's shrinkage.
    """
    both = np.isfinite(compared.seen)
    gap = _smoothed(compared.reference - compared.seen, np.ones(both.shape), QUICK_HOURS, 1e-3)
    gap, count = np.where(both, gap, np.nan), both.sum(axis=1)
    shared = mean_of(gap)
    spread = np.interp(compared.nearest_km, SPOT_AND_SITE_KM, SPOT_AND_SITE_SPREAD)
    scatter = np.nansum((gap - shared[:, None]) ** 2, axis=1) / np.maximum(count - 1, 1)
    own = np.where(count > 1, scatter, mean_of((spread * compared.reference) ** 2))
    return max(float(1 - mean_of(own / np.maximum(count, 1)) / (mean_of(shared**2) + 1e-12)), 0)


class HeldOut(NamedTuple):
    """The sensors' corrected value around each reference, as (hour, reference), from a fit that lacked it.

    Where all references stand on one spot, runs of days are left out instead of stations.
    """

    values: Floats
    by_station: bool

    def beats_raw(self, compared: Comparison) -> bool:
        corrected, raw = (
            np.nansum(np.square(each - compared.reference)) for each in (self.values, compared.seen)
        )
        return bool(corrected < raw)


def hold_out(quantity: str, compared: Comparison, weather: Weather) -> HeldOut:
    def corrected_by(rest: Comparison) -> Floats:
        return fit_network(quantity, rest, weather).transfer(rest, weather)(compared.seen)

    values = np.full(compared.seen.shape, np.nan)
    spots = np.unique(compared.spot, return_inverse=True)[1]
    if by_station := bool(spots.any()):
        for unseen in np.unique(spots % FOLDS)[:, None] == spots % FOLDS:
            values[:, unseen] = corrected_by(compared.of(~unseen))[:, unseen]
    else:
        paired = np.isfinite(compared.seen).any(axis=1)
        for unseen in np.arange(FOLDS)[:, None] == (np.cumsum(paired) - 1) * FOLDS // paired.sum():
            values[unseen] = corrected_by(compared.without(unseen[:, None]))[unseen]
    return HeldOut(values, by_station)
