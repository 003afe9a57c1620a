"""What the sensors of one model say around each reference station, beside what the station says."""

from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.correction.response import FLOOR
from airquilt.analysis.gaps import mean_of, median, quantiles
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Bools, Floats, Ints, Selection, Sites

REACH_KM = 15.0  # A reference that is further from every sensor breathes other air.
BESIDE_KM = 0.15  # Instruments this close stand on one spot.
FLAT_KM = 1.0  # Within this distance of a reference, sensors count much alike, so that no one unit decides.
NEIGHBOURS = 32
SAMPLE = 512  # This many sensors give a network's quantiles as well as all would.
KNOT_QUANTILE = 0.75
STUCK_HOURS = 12  # A reference that repeats one value for this long has stopped.
MIN_HOURS = 72
MIN_CORRELATION = 0.3
MAX_WILDNESS = 4.0  # The most that a lone reference is believed to stray from its usual ratio to the sensors.
MAX_DISSENT = 2.0  # A reference that is this many times off the others' verdict is faulty, or in a plume.
# The sensors around a reference are in a plume that it is not in, if they are this many times further than usual
# above it: by the first while the cleanest of them have not risen, or by the second in any case.
PARTIAL_PLUME, WHOLE_PLUME = 1.35, 3.0


class Comparison(NamedTuple):
    """`reference` and `seen` are (hour, reference), and both are NaN unless both are known.

    `cleanest` is like `seen`, but the lower quartile of those sensors.
    `knot` is the upper quartile of all the model's sensors in each hour.
    `columns` says which of the given references these are, and `spot` numbers the places that they stand at.
    """

    reference: Floats
    seen: Floats
    cleanest: Floats
    knot: Floats
    columns: Ints
    spot: Ints
    nearest_km: Floats

    def of(self, references: Selection) -> "Comparison":
        return self._replace(
            reference=self.reference[:, references],
            seen=self.seen[:, references],
            cleanest=self.cleanest[:, references],
            columns=self.columns[references],
            spot=self.spot[references],
            nearest_km=self.nearest_km[references],
        )

    @property
    def hours(self) -> int:
        """How many have a reference to compare with."""
        return int(np.isfinite(self.seen).any(axis=1).sum())

    def without(self, cells: Bools) -> "Comparison":
        gaps = np.where(cells, np.nan, 0)
        return self._replace(reference=self.reference + gaps, seen=self.seen + gaps)


def sampled(values: Floats) -> Floats:
    return values[:, :: 1 + values.shape[1] // SAMPLE]


def compare(
    raw: Floats, unconfirmed: Bools, sensors: Sites, reference: Floats, references: Sites
) -> Comparison:
    """From (hour, site) values of located, outdoor sites. A reference that shares too few hours is left out."""
    padded = np.hstack([np.nan_to_num(raw, nan=-np.inf), np.full((len(raw), 2), -np.inf)])
    padded.partition(-2, axis=1)
    second, raw = padded[:, -2].copy(), np.where(unconfirmed, np.nan, raw)
    # Among a few sensors the upper quartile reaches towards the highest, which may be a hot spot.
    knot = quantiles(sampled(raw), KNOT_QUANTILE, axis=-1)[0]
    knot = np.where(np.isfinite(raw).sum(axis=1) > 2, np.minimum(knot, second), knot)
    km = distances_km(references, sensors)
    km[:, np.isnan(raw).all(axis=0)] = np.inf
    nearest_km = km.min(axis=1, initial=np.inf)
    columns = np.flatnonzero(nearest_km <= REACH_KM)
    seen, cleanest = np.full((2, len(raw), len(columns)), np.nan)
    for at, column in enumerate(columns):
        seen[:, at], cleanest[:, at] = _around(raw, km[column])
    reference = _unstuck(reference[:, columns]).clip(0)
    gaps = np.where(np.isfinite(reference + seen), 0, np.nan)
    kept = references.select(columns)
    beside = distances_km(kept, kept) <= BESIDE_KM
    spot = np.where(beside, columns, len(references)).min(axis=1, initial=len(references))
    found = Comparison(reference + gaps, seen + gaps, cleanest, knot, columns, spot, nearest_km[columns])
    return found.of(np.isfinite(gaps).sum(axis=0) >= MIN_HOURS)


def _around(raw: Floats, km: Floats) -> tuple[Floats, Floats]:
    """The nearest sensors' inverse-square mean, with the wildest pulled in, and their lower quartile."""
    nearest = np.argsort(km, kind="stable")[:NEIGHBOURS]
    values = raw[:, nearest]
    count = np.isfinite(values).sum(axis=1, keepdims=True)
    cut = np.minimum(count // 10 + 1, np.maximum(count - 1, 0) // 2)
    ordered = np.sort(values, axis=1)
    values = values.clip(*(np.take_along_axis(ordered, rank, axis=1) for rank in (cut, count - 1 - cut)))
    lower_quartile = np.take_along_axis(ordered, (count - 1) // 4, axis=1)[:, 0]
    return mean_of(values, 1 / (km[nearest] ** 2 + FLAT_KM**2)), lower_quartile


def _unstuck(reference: Floats) -> Floats:
    same = np.diff(reference, axis=0, prepend=np.nan) == 0
    stuck = scipy.ndimage.binary_opening(same, np.ones((STUCK_HOURS, 1), np.bool_))
    return np.where(stuck, np.nan, reference)


def credible(found: Comparison) -> Comparison:
    """Keep the references that rise and fall with the sensors, and that roughly agree on how far off those are."""
    # A few wild hours must not decide a correlation.
    tamed = [each.clip(*quantiles(each, 0.02, 0.98)) for each in (found.reference, found.seen)]
    first, second = (each - mean_of(each, axis=0) for each in tamed)
    spread = np.sqrt(mean_of(first**2, axis=0) * mean_of(second**2, axis=0))
    following = mean_of(first * second, axis=0) > MIN_CORRELATION * spread + 1e-9
    found = found.of(following)
    return _without_dissent(_without_plumes(found)) if following.any() else found


def _log_ratio(over: Floats, under: Floats) -> Floats:
    over, under = over.clip(0), under.clip(0)
    return np.asarray(np.log((over + _floor(over)) / (under + _floor(under))))


def _floor(values: Floats) -> float:
    return FLOOR * float(np.median(median(values.T, axis=-1))) + 1e-9


def _without_plumes(found: Comparison) -> Comparison:
    """Smoke that misses the references must not pass for a change in the sensors, and be corrected away."""
    ratios = (_log_ratio(found.seen, each) for each in (found.reference, found.cleanest))
    over_reference, over_cleanest = (np.exp(ratio - median(ratio)) for ratio in ratios)
    partial = np.minimum(over_reference, over_cleanest) > PARTIAL_PLUME
    return found.without(partial | (over_reference > WHOLE_PLUME))


def _without_dissent(found: Comparison) -> Comparison:
    """Drop the hours in which one reference contradicts the others. With no majority, only pull wild ones in."""
    reference, floor = found.reference, _floor(found.reference)
    ratio = _log_ratio(reference, found.seen)
    majority = np.isfinite(ratio).sum(axis=1, keepdims=True) > 2
    dissent = majority & (np.abs(ratio - median(ratio, axis=-1)[:, None]) > np.log(MAX_DISSENT))
    wild = np.abs(departure := ratio - median(ratio)) - np.log(MAX_WILDNESS)
    excess = np.where(majority, 0, np.sign(departure) * wild.clip(0))
    found = found._replace(reference=((reference + floor) * np.exp(-excess) - floor).clip(0))
    found = found.without(dissent)
    return found.of(np.isfinite(found.seen).sum(axis=0) >= np.maximum(dissent.sum(axis=0), MIN_HOURS))
