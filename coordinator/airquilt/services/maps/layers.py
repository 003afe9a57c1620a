"""Maps and forecasts as they are stored and shown. Light to import, since the page reads them."""

from typing import Any

import msgspec
import numpy as np
from msgspec import field
from numpy.typing import NDArray

from airquilt.analysis.aqi import Standard, standard_named
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Bools, Floats, NotEnoughData
from airquilt.store import Store, results
from airquilt.store.results import Result

AQI = "aqi"
STREETS = "streets"  # The asset that holds the street map, as gzipped GeoJSON with a `credit`.


class Layer(Result):
    """One quantity, or the AQI. Arrays are (hour, cell), NaN where a cell is too far from any station.

    Row `now` is hour `first + now`, counted from 1970; later rows are forecast. For the AQI at `now`,
    `extra` has `dominant` (cell), `partial` (cell) and `probability` (cell, category). For every hour it has
    `leading` (hour, cell): the place in `pollutants` of the one with the highest index.
    """

    kind = "map"
    name: str
    unit: str
    method: str
    standard_name: str
    grid: Grid
    first: int
    now: int
    mean: Floats
    low: Floats
    high: Floats
    unconfirmed: Bools  # Where the value owes something to an unconfirmed reading.
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)
    stations: dict[str, int] = field(default_factory=dict)  # How many have each basis, from the weakest.

    @property
    def basis(self) -> str:
        return next(iter(self.stations), "")

    @property
    def variant(self) -> str:
        return self.name

    @property
    def standard(self) -> Standard:
        return standard_named(self.standard_name)


class DayAhead(msgspec.Struct):
    """The next local day's mean and its chance of being over `limit`, in µg/m³, each as (site,)."""

    quantity: str
    start_ms: int
    end_ms: int
    limits: str
    limit: float
    mean: Floats
    chance: Floats


class SiteForecasts(Result):
    """From hour `origin`, counted from 1970. Bands are (horizon from 1, quantity, site); the AQI is a quantity.

    `borrowed` is (quantity, site, rank): the places in `sites` that each borrowed from, padded with its own.
    """

    kind = "forecasts"
    origin: int
    sites: list[str]
    nodes: list[str]
    quantities: list[str]
    units: list[str]
    mean: Floats
    low: Floats
    high: Floats
    borrowed: NDArray[np.int32]
    standard: str  # That of its AQI.
    method: str
    tomorrow: tuple[DayAhead, ...] = ()
    with_weather: tuple[str, ...] = ()  # The quantities that a weather forecast went into.
    basis: dict[str, list[str]] = field(
        default_factory=dict
    )  # By quantity: what each site's history rests on.

    @property
    def bands(self) -> tuple[Floats, Floats, Floats]:
        return self.mean, self.low, self.high

    def lenders(self, row: int, column: int) -> list[str]:
        return [self.sites[at] for at in self.borrowed[row, column].tolist() if at != column]


def load_layer(store: Store, name: str) -> Layer:
    if layer := results.load(store, Layer, name):
        return layer
    if names := results.variants(store, Layer):
        raise NotEnoughData(f"waiting for readings to map {name} from; there are maps of {', '.join(names)}")
    raise NotEnoughData(results.waiting_for(store, "maps"))


def load_forecasts(store: Store) -> SiteForecasts:
    if forecasts := results.load(store, SiteForecasts):
        return forecasts
    raise NotEnoughData(results.waiting_for(store, "forecasts"))
