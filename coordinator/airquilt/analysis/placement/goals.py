"""A goal scores a new sensor at each location, and gives a pick's figures in words."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtr, stdtrit

from airquilt.analysis.kriging.solving import TINY
from airquilt.analysis.model import Estimate, Floats, NotEnoughData
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.error_model import ErrorModel
from airquilt.analysis.placement.long_term import estimated_means, station_means
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt.analysis.placement.reasons import percent, quantity_name, with_unit
from airquilt_agent.protocol.errors import InputError


class Outcome(NamedTuple):
    """This is what a pick does. `gain` is a share of today's RMS error, and `chance` that of a find."""

    gain: float
    figures: str
    chance: float | None = None


class Goal:
    """The best map has the least weighted squared error at the targets."""

    by_quantity = True  # Whether a reason may name the quantity whose map gains most.

    def __init__(self, design: Design) -> None:
        self.design = design

    def scores(self) -> Floats:
        return self.design.gains()

    def take(self, index: int) -> Outcome:
        """Add a sensor to the design, and say what it did."""
        gain = self._add(index)
        return Outcome(gain, f"Cuts the map's error by {percent(gain)}")

    def _add(self, index: int) -> float:
        before = self.design.error()
        self.design.add(index)
        return max(before - self.design.error(), 0)


class Exposure(Goal):
    """The targets' weights are people, so the error is that in the air of a resident drawn at random."""

    def take(self, index: int) -> Outcome:
        design, targets = self.design, self.design.targets
        km = targets.sites.km
        nearer = np.linalg.norm(km - design.km[index], axis=1) < KDTree(design.km[design.taken]).query(km)[0]
        people, gain = float(f"{targets.weights[nearer].sum():.2g}"), self._add(index)
        served = f"is the nearest sensor for about {people:,.0f} people"
        return Outcome(gain, f"Cuts the error in people's exposure by {percent(gain)}, and {served}")


class Districts(Goal):
    """Fair cover minimises Σ e² over the districts' mean squared errors e, so the worst served come first."""

    by_quantity = False

    def _by_district(self, model: ErrorModel) -> Floats:
        """Return each district's mean squared error, or 0 for one that kept no target."""
        _, weights, district, names = model.targets
        totals = np.bincount(district, weights, len(names))
        return np.bincount(district, weights * model.squared_errors(), len(names)) / np.maximum(totals, TINY)

    def scores(self) -> Floats:
        for model in self.design.models.values():
            squared = self._by_district(model) / model.mean_today
            model.emphasise(squared[model.targets.district] ** (PARAMETERS.fairness - 1))
        return np.asarray(np.mean([model.reductions() for model in self.design.models.values()], axis=0))

    def _errors(self) -> Floats:
        models = self.design.models.values()
        return np.asarray(np.mean([np.sqrt(self._by_district(m) / m.mean_today) for m in models], axis=0))

    def take(self, index: int) -> Outcome:
        before, gain = self._errors(), self._add(index)
        cuts = before - self._errors()
        helped = int(cuts.argmax())
        name, standing = self.design.targets.district_names[helped], 1 + int((before > before[helped]).sum())
        figures = f"Cuts the error in {name} by {percent(cuts[helped] / max(before[helped], TINY))}"
        served = "the worst served" if standing == 1 else f"number {standing} from the worst served"
        return Outcome(gain, f"{figures}, which was {served} of {len(before)} districts")


class _Exceedance(NamedTuple):
    limit: float
    estimate: Estimate  # It has the long-term mean at each location.
    chance: Floats  # That the location is over the limit.


class OverLimit(Goal):
    """A find is a long-term mean over the limit, away from any other sensor that shows as much."""

    by_quantity = False

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        limits = {name: limit for name, limit in design.terms.limits.items() if name in design.models}
        if not limits:
            raise InputError(
                f"there is no limit for the long-term mean of {' or '.join(design.models)}; give one"
            )
        self._over = {
            name: self._exceedance(name, limit)
            for name, limit in limits.items()
            if design.models[name].reporting.sum() > 1
        }
        if not self._over:
            raise NotEnoughData(
                f"waiting for readings of {' or '.join(limits)} from 2 sites, to tell where a limit is passed"
            )
        self._counted = np.zeros(len(design.locations), dtype=bool)
        self._log_new = {name: np.zeros(len(design.locations)) for name in self._over}

    def _exceedance(self, quantity: str, limit: float) -> _Exceedance:
        design, freedom = self.design, PARAMETERS.tail_freedom
        means, stations = station_means(design.cube, quantity), slice(design.first_candidate)
        found = estimated_means(design.locations.select(stations), means, quantity, design.locations)
        half_width = np.where(limit > found.mean, found.high - found.mean, found.mean - found.low)
        chance = stdtr(freedom, (found.mean - limit) / (half_width + TINY) * stdtrit(freedom, 0.95))
        # What a silent station will show is not known yet, but its place is watched.
        chance[stations] = ~(means <= limit)
        return _Exceedance(limit, found, np.asarray(chance, np.float64))

    def _finds(self) -> dict[str, Floats]:
        """Return the chance of a find at each location. Each sensor's effect is worked out as it comes or goes."""
        design = self.design
        for index in np.flatnonzero(design.taken != self._counted).tolist():
            same_place = np.exp2(-np.square(design.distances_km(index) / PARAMETERS.same_place_km))
            for name, over in self._over.items():
                change = np.log1p(-over.chance[index] * same_place * (1 - 1e-9))
                self._log_new[name] += change if design.taken[index] else -change
        self._counted = design.taken.copy()
        return {name: over.chance * np.exp(self._log_new[name]) for name, over in self._over.items()}

    def scores(self) -> Floats:
        finds, gains = np.sum(list(self._finds().values()), axis=0), self.design.gains()
        return np.asarray(finds * (1 + PARAMETERS.tie_break * gains / (gains.max() + TINY)))

    def take(self, index: int) -> Outcome:
        finds = self._finds()
        quantity = max(finds, key=lambda name: finds[name][index])
        limit, estimate, chances = self._over[quantity]
        mean, low, high = (f"{band[index]:.3g}" for band in estimate)
        chance = float(chances[index].clip(0.01, 0.99))
        figures = (
            f"The chance is {chance:.0%} that {quantity_name(quantity)} averages over {with_unit(limit, quantity)} "
            f"here, where {mean} ({low} to {high}) is expected"
        )
        return Outcome(self._add(index), figures, chance)


GOALS = {"map": Goal, "exposure": Exposure, "limit": OverLimit, "districts": Districts}
