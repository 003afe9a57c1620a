"""Which quantities can be mapped, and which sites may speak for the outdoor air."""

import numpy as np

from airquilt.analysis.model import Bools, Cube, Floats, NotEnoughData
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS, QUANTITIES

STUCK_READINGS = 48  # No working sensor repeats one value for two days while the others move.

_RANGES = dict.fromkeys((*POLLUTANTS, "light", "wind_speed"), (0.0, np.inf)) | {"humidity": (0.0, 100.0)}


def mappable(quantity: str) -> bool:
    """Directions do not average as numbers do, and raw signals and a board's own numbers share no scale."""
    return quantity in QUANTITIES and quantity != "wind_direction"


def valid_range(quantity: str) -> tuple[float, float]:
    """The least and the most that `quantity` can be."""
    return _RANGES.get(quantity, (-np.inf, np.inf))


def usable(cube: Cube, quantity: str) -> Bools:
    """The sites that are outdoors, located, and alive for `quantity`."""
    series = cube.series(quantity)
    reporting = cube.sites.on_map & np.isfinite(series).any(axis=0)
    alive = reporting & ~_stuck(series)
    return alive if 2 * alive.sum() > reporting.sum() else reporting


def _stuck(series: Floats) -> Bools:
    constant = np.fmax.reduce(series, initial=-np.inf) == np.fmin.reduce(series, initial=np.inf)
    stuck: Bools = constant & (np.isfinite(series).sum(axis=0) >= STUCK_READINGS)
    return stuck


def require_mappable(quantity: str) -> None:
    if not mappable(quantity):
        choices = ", ".join(filter(mappable, QUANTITIES))
        raise InputError(f"{quantity} cannot be mapped; choose from {choices}")


def stations_of(cube: Cube, quantity: str) -> Cube:
    """The part of `cube` that a map of `quantity` rests on."""
    require_mappable(quantity)
    keep = usable(cube, quantity)
    if not keep.any():
        raise NotEnoughData(f"waiting for readings of {quantity} from an outdoor site with a position")
    return cube if keep.all() else cube.select(sites=keep)
