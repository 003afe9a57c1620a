"""Pollution roses: what the air is like in the wind from each direction."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.gaps import ratio
from airquilt.analysis.history.averages import additive, network_mean, restored
from airquilt.analysis.model import Floats

SECTORS = ("N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW")
CALM_MS = 0.5  # In less wind than this, a vane points anywhere.
HIGH_QUANTILE = 0.9


class Rose(NamedTuple):
    """Arrays are (sector,), clockwise from north, by where the wind blows from."""

    share: Floats  # Of all `hours`, the calm ones included.
    mean: Floats
    high_share: Floats  # The conditional probability function: how often a sector's hour is in the top tenth.
    calm_share: float
    calm_mean: float
    calm_high_share: float
    hours: int  # Those with both a value and a wind.


def rose(values: Floats, speed: Floats, direction: Floats, quantity: str) -> Rose:
    """All three are (time,); speed is in m/s and direction in degrees. An hour may lack its speed."""
    calm = speed < CALM_MS
    known = np.isfinite(values) & (calm | np.isfinite(direction))
    sector = np.floor(np.nan_to_num(direction) / 360 * len(SECTORS) + 0.5).astype(np.int64) % len(SECTORS)
    slot, values = np.where(calm, len(SECTORS), sector)[known], values[known]
    high = values > (np.quantile(values, HIGH_QUANTILE) if len(values) else 0)
    counts, totals, highs = (
        np.bincount(slot, weights, len(SECTORS) + 1).astype(float)
        for weights in (None, additive(values, quantity), high)
    )
    share, often = counts / max(len(values), 1), ratio(highs, counts)
    mean = restored(ratio(totals, counts), quantity)
    return Rose(share[:-1], mean[:-1], often[:-1], share[-1], mean[-1], often[-1], len(values))


def network_wind(speed: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """From (time, site), each hour's mean speed and the direction of the mean wind."""
    pull = np.where(np.isfinite(speed), speed, 1) * np.exp(1j * np.radians(direction))
    resultant = np.nansum(pull, axis=1)
    mean_direction = np.where(resultant == 0, np.nan, np.angle(resultant, deg=True) % 360)
    return network_mean(speed, "wind_speed"), mean_direction
