"""Put every series (one quantity at one site) on the same scale, in a way that faults cannot sway."""

from dataclasses import dataclass

import numpy as np

from airquilt.analysis.faults.series import Singles, filled
from airquilt.analysis.gaps import median, quantiles, spread_between
from airquilt.analysis.model import Bools, Floats
from airquilt_agent.protocol.quantities import POLLUTANTS

HEAVY_TAILED = (*POLLUTANTS, "light", "wind_speed")
LEAST_READINGS = 12  # With fewer, a series has no usual level to depart from.
SUSPECT = 4.0  # A cell this many deviations from one fit takes no part in the next.
LEAST_NOISE = 0.05  # In spreads; rounding alone must not look like a fault.
LARGEST = 1e15  # Beyond any reading, and well within single precision.
FARTHEST = 100.0  # In spreads. Further out is no more unusual, and would overflow once squared.


def normal_size(distances: Singles, axis: int = 0) -> Singles:
    """A standard deviation: three quarters of a normal distribution lie within 1.15 of them."""
    return quantiles(distances, 0.75, axis=axis)[0] / 1.15


def level_and_size(residual: Singles) -> tuple[Singles, Singles]:
    """The median over time, and a standard deviation that only a very long fault can move."""
    level = median(residual)
    size = normal_size(np.abs(residual - level))
    return filled(level), np.maximum(filled(size, 1.0), LEAST_NOISE)


@dataclass(frozen=True)
class Scaling:
    quantities: list[str]
    pivots: list[float]  # By quantity; see `_straighten`.
    centre: Singles  # (quantity, site)
    spread: Singles  # (quantity, site); NaN for a series that is dead, constant or too new.

    @property
    def usable(self) -> Bools:
        return ~np.isnan(self.spread)

    def apply(self, values: Floats) -> Singles:
        """Standardise (time, quantity, site). Series that are not usable become NaN."""
        scaled = np.empty(values.shape, dtype=np.float32)
        for row, (quantity, pivot) in enumerate(zip(self.quantities, self.pivots, strict=True)):
            straight = _straighten(values[:, row], quantity, pivot)
            scaled[:, row] = (straight - self.centre[row]) / self.spread[row]
        return np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)


def fit_scaling(values: Floats, quantities: list[str]) -> Scaling:
    centre, spread = np.empty((2, *values.shape[1:]), dtype=np.float32)
    pivots = [_pivot(values[:, row], quantity) for row, quantity in enumerate(quantities)]
    for row, quantity in enumerate(quantities):
        straight = _straighten(values[:, row], quantity, pivots[row])
        centre[row], spread[row] = _against_network(straight)
    return Scaling(quantities, pivots, centre, spread)


def _pivot(series: Floats, quantity: str) -> float:
    if quantity == "wind_direction":
        return float(np.angle(np.exp(1j * np.radians(series[~np.isnan(series)])).sum(), deg=True))
    positive = series[series > 0] if quantity in HEAVY_TAILED else ()
    return float(np.clip(np.median(positive) / 2, 1e-6, LARGEST)) if len(positive) else 1.0


def _straighten(series: Floats, quantity: str, pivot: float) -> Singles:
    """Heavy tails turn logarithmic above `pivot`; a direction becomes its part along the prevailing one."""
    single = np.clip(series, -LARGEST, LARGEST).astype(np.float32)
    if quantity == "wind_direction":
        return np.asarray(np.cos(np.radians(single - pivot)), dtype=np.float32)
    return np.arcsinh(single / pivot) if quantity in HEAVY_TAILED else single


def _centre_and_spread(series: Singles) -> tuple[Singles, Singles]:
    least, low, lower, upper, high, most = quantiles(series, 0, 0.05, 0.25, 0.75, 0.95, 1)
    usable = ((~np.isnan(series)).sum(axis=0) >= LEAST_READINGS) & (most > least)
    # Quartiles coincide where most values are tied (darkness, clean air), so the other sites set a floor.
    usual = median(np.where(usable, high - low, np.nan))
    spread = np.maximum(spread_between(lower, upper), usual / 10)
    spread = np.where(spread > 0, spread, (most - least) / 10)
    return (lower + upper) / 2, np.where(usable, np.maximum(spread, 1 / LARGEST), np.nan)


def _against_network(series: Singles) -> tuple[Singles, Singles]:
    """Each series' centre and spread, as if it had reported in every hour and had never been faulty."""
    rough_centre, rough_spread = _centre_and_spread(series)
    scaled = (series - rough_centre) / rough_spread
    network = median(scaled, axis=1)
    level, size = level_and_size(scaled - network[:, None])
    sound = np.abs(scaled - network[:, None] - level) < SUSPECT * size
    centre, spread = _centre_and_spread(np.where(sound, series, np.nan))
    # A series that joined in a smog has a high centre of its own, as has the network in those hours.
    whole_lower, whole_upper = quantiles(network, 0.25, 0.75)
    lower, upper = quantiles(np.where(sound, network[:, None], np.nan), 0.25, 0.75)
    spread *= (whole_upper - whole_lower + LEAST_NOISE) / (upper - lower + LEAST_NOISE)
    centre -= spread * (lower + upper - whole_lower - whole_upper) / 2
    return filled(centre, rough_centre), filled(spread, rough_spread)
