"""How far a map trusts low-cost sensors beside reference stations, learned from references that are left out.

The map of all stations differs from that of the references alone by a lasting part and an hourly part. Each is kept
with its own weight, regressed from the references' leave-one-out errors. Sensors are good at telling what changes from
hour to hour, while their lasting differences are often their own. The interval keeps its shape, and is scaled to cover
those references, so it is the range in which a reference would read.
"""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.kriging.decomposition import Scale
from airquilt.analysis.kriging.model import Bands, Model
from airquilt.analysis.kriging.solving import TINY, Surface
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Z_90, Bools, Floats, Sites

SAME_SPOT_KM = 0.15  # Two references this close foretell each other, which says nothing of other places.
MIN_REACH_KM = 20.0  # The references' say has halved this far from them, or at twice their spacing.
# On the standard scale, where 0.1 is about 15% of a pollutant's mean.
LASTING_ERROR, HOURLY_ERROR = 0.1, 0.3  # A larger difference is a dirty district or an event, and no error.
SITE_SPREAD = 0.24  # How far one reference may differ from the next, beyond what the sensors show.


class Trust(NamedTuple):
    """The shares of the `lasting` and the `hourly` difference that are kept, and the interval's `widening`."""

    lasting: float
    hourly: float
    widening: float


USUAL = Trust(lasting=0.4, hourly=1.0, widening=1.0)
USUAL_WORTH = Trust(lasting=4.0, hourly=1.0, widening=1.0)  # In references that have been left out.


class MixedModel(Model):
    """For `sites` of which some, but not all, are references."""

    def __init__(self, scale: Scale, series: Floats, sites: Sites, learned: Learned | None = None) -> None:
        super().__init__(scale, series, sites, learned)
        self.references, truth = sites.select(sites.reference), series[:, sites.reference]
        self.shared: Bools = np.asarray(np.isfinite(truth).any(axis=1))
        self.alone = Model(scale, truth[self.shared], self.references)
        self.growth = self.level / self.level.mean() if scale.skewed else np.ones(len(series))

        apart_km = distances_km(self.references, self.references)
        beside = apart_km < SAME_SPOT_KM
        spacing_km = np.median(np.where(beside, np.inf, apart_km).min(axis=1))
        self.reach_km = max(2 * float(spacing_km), MIN_REACH_KM) if np.isfinite(spacing_km) else MIN_REACH_KM
        self.margin = Z_90 * SITE_SPREAD / (1 / beside.sum(axis=1)).sum()
        present = np.isfinite(self.alone.errors)
        tested = present & (present.sum(axis=1, keepdims=True) > 1) & (beside.sum(axis=1) == 1)
        self.trust = (
            self._learned(scale.standardise(truth), sites.reference, tested) if tested.any() else USUAL
        )

    def _learned(self, truth: Floats, reference: Bools, tested: Bools) -> Trust:
        """`tested` marks the (shared hour, reference) that can be left out."""
        errors, growth = self.errors[:, reference], tested * self.growth[self.shared, None]
        miss = np.where(tested, self.alone.errors, 0)
        shown = miss - np.where(tested, errors[self.shared], 0)
        lasting = growth * (growth * shown).sum(axis=0) / (np.square(growth).sum(axis=0) + TINY)
        parts = np.array([lasting, shown - lasting])
        fitted = (parts * miss).sum(axis=(1, 2)) / (np.square(parts).sum(axis=(1, 2)) + TINY)
        evidence = tested.sum() / tested.sum(axis=0).max() - 1
        share = evidence / (evidence + np.array(USUAL_WORTH))
        weights = (USUAL[:2] + share[:2] * (fitted.clip(-1, 2) - USUAL[:2])).clip(0, 1)

        low, high = self.intervals.around(truth - errors, self.stations.select(reference), slice(None))
        ratios = np.abs(miss - np.tensordot(weights, parts, 1)) / ((high - low)[self.shared] / 2 + TINY)
        widening = USUAL.widening + share[2] * (np.quantile(ratios[tested], 0.9) - USUAL.widening)
        return Trust._make([*weights.tolist(), float(widening)])

    def _adjusted(self, bands: Bands, places: Sites, hours: slice) -> Bands:
        mean, low, high = bands
        growth, points = self.growth[hours, None], self.alone.frame.points(places)
        together = self._usual(self.surface, self.shared).at(self.stations, self.frame.points(places))
        lasting = together - self._usual(self.alone.surface, slice(None)).at(self.alone.stations, points)
        doubted = (1 - self.trust.lasting) * _within(lasting, LASTING_ERROR) * growth
        if self.trust.hourly < 1 and (shared := self.shared[hours]).any():
            rows = (np.cumsum(self.shared) - 1)[hours][shared]
            alone = Surface(*(part[rows] for part in self.alone.surface)).at(self.alone.stations, points)
            hourly = mean[shared] - alone - lasting * growth[shared]
            doubted[shared] += (1 - self.trust.hourly) * _within(hourly, HOURLY_ERROR)
        below, above = (
            np.sqrt(np.square(self.trust.widening * side) + np.square(self.margin * growth))
            for side in (mean - low, high - mean)
        )
        mean = mean - doubted / (1 + (distances_km(self.references, places).min(axis=0) / self.reach_km) ** 4)
        return mean, mean - below, mean + above

    def _usual(self, surface: Surface, rows: Bools | slice) -> Surface:
        """A surface's mean over the hours that have a reference, for a `growth` of 1."""
        growth = self.growth[self.shared]
        return Surface(*(np.tensordot(growth / (growth @ growth), part[rows], 1)[None] for part in surface))


def _within(difference: Floats, error: float) -> Floats:
    """The part that could be the sensors' own error: all of a small difference, and little of a large one."""
    return np.asarray(difference / (1 + np.square(np.square(difference / error))))
