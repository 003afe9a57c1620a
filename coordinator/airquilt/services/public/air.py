"""The stored result that the whole public site is served from. Light to import."""

from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from airquilt.analysis.aqi import Standard, standard_named
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Bools, Floats
from airquilt.core.times import now_ms
from airquilt.store import Store, public_sensors, results
from airquilt.store.public_sensors import PublicSensor
from airquilt.store.results import Result

PUBLIC_CELL_M = 500.0
PAST_HOURS = 8 * 24  # Seven whole days before today, at any time of day.
NOW = PAST_HOURS - 1  # The row of the newest measured hour.
HEAT_INDEX = "heat_index"


class District(Struct):
    """`bounds` are south, west, north and east. `worst` is its cell with the highest index now."""

    name: str
    lat: float
    lon: float
    bounds: tuple[float, float, float, float]
    worst: int | None


class Headline(Struct):
    """The index that half of the people, or of the sensors, have or exceed. `counts` are theirs by category."""

    index: int
    weighs: Literal["people", "sensors"]
    counts: list[int]


class Places(Struct):
    """`index` and `unconfirmed` are (hour, place). `dominant` and `values`, by quantity, are of the newest hour."""

    index: NDArray[np.float16]  # Exact for whole numbers up to 2,048.
    unconfirmed: Bools
    dominant: NDArray[np.str_]
    values: dict[str, Floats]

    def select(self, places: NDArray[np.intp]) -> "Places":
        values = {quantity: each[places] for quantity, each in self.values.items()}
        return Places(self.index[:, places], self.unconfirmed[:, places], self.dominant[places], values)


def joined(*parts: Places) -> Places:
    quantities = dict.fromkeys(quantity for part in parts for quantity in part.values)
    values = {
        quantity: np.concatenate([p.values.get(quantity, np.full(len(p.dominant), np.nan)) for p in parts])
        for quantity in quantities
    }
    return Places(
        np.hstack([part.index for part in parts]),
        np.hstack([part.unconfirmed for part in parts]),
        np.hstack([part.dominant for part in parts]),
        values,
    )


class PublicAir(Result):
    """`places` are the grid's cells, then the districts, then the public sensors.

    Their first PAST_HOURS rows end with hour `last`, counted from 1970. The rest are forecast, to tomorrow's end.
    """

    kind = "public air"
    revision: int
    finished: bool  # A young network is analysed within its first hour.
    last: int
    standard_name: str
    grid: Grid
    districts: list[District]
    sensors: list[PublicSensor]
    places: Places
    headline: Headline | None
    uncorrected: bool
    pollutants: list[str]  # Those that the index is made from.

    @property
    def standard(self) -> Standard:
        return standard_named(self.standard_name)

    @property
    def first(self) -> int:
        return self.last + 1 - PAST_HOURS


def load_air(store: Store) -> PublicAir | None:
    """A sensor that has been made private goes at once, without waiting for a cycle."""
    if (air := results.load(store, PublicAir)) is None:
        return None
    still = set(public_sensors.load(store, now_ms=now_ms()))
    kept = [True] * (len(air.grid) + len(air.districts)) + [sensor in still for sensor in air.sensors]
    sensors = [sensor for sensor in air.sensors if sensor in still]
    return replace(air, sensors=sensors, places=air.places.select(np.flatnonzero(kept)))
